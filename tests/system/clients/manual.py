"""The manual's code, so that tests run it as it stands."""

import re

from harness import ROOT


def python_under(page: str, heading: str) -> list[str]:
    section = (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```python\n(.*?)```", section, re.DOTALL)
