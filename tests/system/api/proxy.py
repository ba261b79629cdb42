"""A loopback proxy in front of a test's API server that injects faults."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from email.utils import formatdate, parsedate_to_datetime
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from harness import ApiServer, Clock, Reply
from harness.unix_http import exchange

JSON = "application/json"
YEAR = 365 * 86400


class Fault(Enum):
    NONE = "none"
    DROP_REQUEST = "request dropped"
    DROP_REPLY = "reply dropped"
    SILENCE = "no answer"
    DELAY = "delayed"
    THROTTLE = "plain-text 429"
    TIMEOUT_AFTER_COMMIT = "504 after the commit"
    COMMIT_AFTER_TIMEOUT = "commit after the 504"
    FORBIDDEN = "403"
    WRONG_DATE = "a date a year ahead"


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    media: str = JSON
    query: str = ""

    @property
    def writes(self) -> bool:
        return self.method != "GET"

    @property
    def is_for_pulse(self) -> bool:
        return self.path.endswith("-pulse")


class Proxy:
    """`rule` chooses each call's fault, and may block to hold the call back."""

    def __init__(self, upstream: ApiServer, folder: Path) -> None:
        self.upstream = upstream
        self.rule: Callable[[Call], Fault] = lambda _: Fault.NONE
        self.delay = 0.5
        self.date_offset = 0.0
        self.throttle_status = 429
        self.retry_after = "1"
        self.calls: list[tuple[Call, Fault]] = []
        self.healed = threading.Event()
        self._forwarding: list[Call] = []
        self._server = _Server(self)
        port = self._server.server_port
        self._kubeconfig = folder / f"kubeconfig-{port}"
        self._kubeconfig.write_text(kubeconfig({"server": f"http://127.0.0.1:{port}"}, {}))

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.healed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def env(self) -> dict[str, str]:
        return {"KUBECONFIG": str(self._kubeconfig)}

    def fail(self, fault: Fault = Fault.DROP_REQUEST) -> None:
        """Gives every call this fault until `heal`."""
        self.healed.clear()
        self.rule = lambda _: fault

    def heal(self) -> None:
        self.rule = lambda _: Fault.NONE
        self.healed.set()

    def faults(self) -> Counter[Fault]:
        return Counter(fault for _, fault in list(self.calls) if fault is not Fault.NONE)

    def forward(self, call: Call, body: bytes) -> Reply:
        headers = {
            "Authorization": f"Bearer {self.upstream.token}",
            "Content-Type": call.media,
        }
        self._forwarding.append(call)
        try:
            with closing(self.upstream.connect()) as connection:
                target = f"{call.path}?{call.query}".rstrip("?")
                return exchange(connection, call.method, target, body or None, headers)
        finally:
            self._forwarding.remove(call)

    def is_idle(self) -> bool:
        """Whether no call waits for the API server."""
        return not self._forwarding


def kubeconfig(cluster: dict[str, str], user: dict[str, str]) -> str:
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
    )


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, proxy: Proxy) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.proxy = proxy


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        # Clients are killed in the middle of calls.
        with suppress(ConnectionError):
            super().handle()

    def relay(self) -> None:
        proxy = self.server.proxy
        path, _, query = self.path.partition("?")
        call = Call(self.command, path, self.headers.get("Content-Type", JSON), query)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.rule(call)
        proxy.calls.append((call, fault))
        match fault:
            case Fault.NONE:
                self.pass_on(proxy.forward(call, body))
            case Fault.DROP_REQUEST:
                self.close_connection = True
            case Fault.DROP_REPLY:
                proxy.forward(call, body)
                self.close_connection = True
            case Fault.SILENCE:
                proxy.healed.wait()
                self.close_connection = True
            case Fault.DELAY:
                time.sleep(proxy.delay / 2)
                reply = proxy.forward(call, body)
                time.sleep(proxy.delay / 2)
                self.pass_on(reply)
            case Fault.THROTTLE:
                text = b"Too many requests, please try again later.\n"
                self.answer(proxy.throttle_status, "text/plain", text)
            case Fault.TIMEOUT_AFTER_COMMIT:
                proxy.forward(call, body)
                self.refuse(504, "Timeout")
            case Fault.COMMIT_AFTER_TIMEOUT:
                self.refuse(504, "Timeout")
                self.close_connection = True
                threading.Timer(proxy.delay, proxy.forward, (call, body)).start()
            case Fault.FORBIDDEN:
                self.refuse(403, "Forbidden")
            case Fault.WRONG_DATE:
                self.pass_on(proxy.forward(call, body), ahead=YEAR)

    do_GET = do_DELETE = do_PATCH = do_PUT = do_POST = relay

    def pass_on(self, reply: Reply, ahead: float = 0) -> None:
        date = parsedate_to_datetime(reply.headers["Date"]).timestamp() + ahead
        self.answer(reply.status, reply.headers["Content-Type"], reply.body, date)

    def refuse(self, code: int, reason: str) -> None:
        status = {"kind": "Status", "status": "Failure", "reason": reason, "code": code}
        self.answer(code, JSON, json.dumps(status).encode())

    def answer(self, status: int, media: str, body: bytes, date: float | None = None) -> None:
        shifted = (date or time.time()) + Clock.shared_offset() + self.server.proxy.date_offset
        self.send_response_only(status)
        self.send_header("Date", formatdate(shifted, usegmt=True))
        self.send_header("Content-Type", media)
        self.send_header("Content-Length", str(len(body)))
        if status == self.server.proxy.throttle_status:
            self.send_header("Retry-After", self.server.proxy.retry_after)
        self.end_headers()
        self.wfile.write(body)
