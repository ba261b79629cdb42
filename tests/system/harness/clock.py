"""A clock of its own for chosen processes, by libfaketime."""

import time
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

# It is about noon there, so no test meets a midnight that it did not set up.
NOON_ZONE = ZoneInfo(f"Etc/GMT{datetime.now(UTC).hour - 12:+d}")


class Clock:
    """With `monotonic`, a step forward is time that passed: timers that it passes fire at the
    process's next wake-up. Otherwise only the wall clock moves.
    """

    def __init__(self, file: Path, offset: float = 0, monotonic: bool = False) -> None:
        self._monotonic = monotonic
        self._file = file
        self.set_offset(offset)

    @property
    def env(self) -> dict[str, str]:
        libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        assert libraries, "libfaketime is missing: start the tests with tests/system/run"
        return {
            "LD_PRELOAD": str(libraries[0]),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "0" if self._monotonic else "1",
            "TZ": "UTC",
        }

    def time(self) -> float:
        return time.time() + self.offset

    def set_offset(self, seconds: float) -> None:
        """Runs this far ahead of the machine's clock."""
        self.offset = seconds
        self._write(f"{seconds:+.6f}")

    def step(self, seconds: float) -> None:
        self.set_offset(self.offset + seconds)

    def jump_to(self, moment: datetime) -> None:
        """Runs on from `moment`."""
        self.set_offset(moment.timestamp() - time.time())

    def freeze_at(self, moment: datetime) -> None:
        """Stands still at `moment` until the next change."""
        self._write(moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.%f"))

    def _write(self, setting: str) -> None:
        # A rename, because a process that read half a file would see a wild time.
        draft = self._file.with_suffix(".new")
        draft.write_text(setting + "\n")
        draft.replace(self._file)
