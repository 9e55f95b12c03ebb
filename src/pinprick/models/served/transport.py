"""Sending an HTTP request, within a rate, a deadline and a size."""

import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx

from pinprick.core.errors import InputError, SampleError

MOST_REPLY_BYTES = 256 * 2**20
"""Holds a class map of 4K pixels as binary. A larger batch is split until its replies fit."""
LARGE_REQUEST_BYTES = 1_000_000
"""nginx's limit, the lowest in common use. Some servers hang up on a request over theirs."""


class PassingFaultError(SampleError):
    """A request failed in a way that may not happen again."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes
    request_bytes: int


@dataclass
class Transport:
    name: str
    """The URL as it may be shown."""
    query: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    timeout: float
    interval: float
    """The least time between two requests, in seconds."""

    def exchange(self, method: str, url: str, content: dict[str, Any]) -> Response:
        """One request. httpx limits only each silence, so a thread keeps the whole to time."""
        self._pace.wait()
        address = f"{url}?{self.query}" if self.query else url
        request = self._connections.build_request(method, address, **content)
        deadline = time.monotonic() + self.timeout
        response: Future[Response] = Future()

        def download() -> None:
            try:
                response.set_result(self._download(request, deadline))
            except Exception as error:
                response.set_exception(error)

        threading.Thread(target=download, daemon=True).start()
        try:
            return response.result(self.timeout)
        except TimeoutError, httpx.TimeoutException:
            raise PassingFaultError(
                f"{self.name} sent no whole reply within --timeout {self.timeout:g}"
            ) from None
        except httpx.HTTPError as error:
            kind = InputError if "CERTIFICATE_VERIFY_FAILED" in str(error) else PassingFaultError
            message = f"{self.name} cannot be reached: {type(error).__name__} {error}"
            if _size(request) > LARGE_REQUEST_BYTES and not isinstance(error, httpx.ConnectError):
                message += f". {too_large(_size(request))}"
            raise kind(message) from None

    def hold(self, seconds: float) -> None:
        """Keep every thread's next request back."""
        self._pace.hold(seconds)

    def close(self) -> None:
        if connections := vars(self).pop("_connections", None):
            connections.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _connections(self) -> httpx.Client:
        logging.getLogger("httpx").addFilter(_without_query)
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        headers = {"accept-encoding": "identity"} | self.headers
        return httpx.Client(headers=headers, timeout=self.timeout, limits=limits)

    @cached_property
    def _pace(self) -> Pace:
        return Pace(self.interval)

    def _download(self, request: httpx.Request, deadline: float) -> Response:
        response = self._connections.send(request, stream=True)
        try:
            chunks, size = [], 0
            for chunk in response.iter_bytes():
                chunks.append(chunk)
                if (size := size + len(chunk)) > MOST_REPLY_BYTES:
                    chunks.clear()
                    raise SampleError(
                        f"{self.name} sent a reply over the limit of {MOST_REPLY_BYTES >> 20} MiB"
                    )
                if time.monotonic() > deadline:
                    raise TimeoutError
            body = b"".join(chunks)
            return Response(response.status_code, response.headers, body, _size(request))
        finally:
            response.close()


class Pace:
    """Spaces out the requests of all threads."""

    def __init__(self, interval: float) -> None:
        self.interval, self.next, self.lock = interval, 0.0, threading.Lock()

    def wait(self) -> None:
        with self.lock:
            while (delay := self.next - time.monotonic()) > 0:
                time.sleep(delay)
            self.next = max(self.next, time.monotonic() + self.interval)

    def hold(self, seconds: float) -> None:
        self.next = max(self.next, time.monotonic() + seconds)


def _size(request: httpx.Request) -> int:
    return int(request.headers.get("content-length", 0))


def too_large(size: int) -> str:
    return (
        f"The request, of {size / 1e6:.2g} MB, may be over the server's limit, and a perturbed "
        "picture compresses worse than a clean one. Raise that limit, or send less with "
        "--through resize:SIDE or --through jpeg:90."
    )


def _without_query(record: logging.LogRecord) -> bool:
    """httpx logs each URL in full, and a query string may hold a key."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            part.copy_with(query=None) if isinstance(part, httpx.URL) else part
            for part in record.args
        )
    return True
