"""Talking to a server: politely, within bounds, and without letting secrets out."""

import base64
import email.utils
import os
import threading
import time
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit, urlunsplit

import httpx
import tenacity

from pinprick.errors import IncompleteError, InputError, SampleError
from pinprick.models.base import Model
from pinprick.settings import Settings

TOKEN_VARIABLE = "PINPRICK_TOKEN"
PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
BACK_OFF = tenacity.wait_exponential(0.25, max=30) + tenacity.wait_random(0, 0.1)
LONGEST_WAIT = 300.0
LONGEST_QUOTE = 300


class PassingFaultError(SampleError):
    """A request failed in a way that may not happen again."""

    def __init__(self, message: str, wait: float | None = None, busy: bool = False) -> None:
        super().__init__(message)
        self.wait, self.busy = wait, busy


class ServedModel(Model):
    runtime = "HTTP"
    remote = True
    concurrency = 8
    _live = ("client", "pace")

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(settings)
        try:
            parts = urlsplit(url)
            usable = parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:  # What was given is not repeated, since it may hold a password.
            raise InputError(
                "the model's URL has no valid host and port; percent-encode any password"
            )
        host = parts.netloc.rpartition("@")[2]
        self.name = urlunsplit((parts.scheme, host, parts.path.rstrip("/"), "", ""))
        self.url, self.query = self.name, parts.query
        self.headers = _headers(self.execution.header)
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self.headers["authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        # A server may quote any of these back in an error.
        given = [parts.password or parts.username or "", *self.headers.values()]
        given += [pair.rpartition("=")[2] for pair in parts.query.split("&")]
        pieces = {piece for text in given for piece in (*text.split(), unquote(text))}
        self.secrets = sorted((piece for piece in pieces if len(piece) > 3), key=len, reverse=True)

    @cached_property
    def client(self) -> httpx.Client:
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        return httpx.Client(headers=self.headers, timeout=self.execution.timeout, limits=limits)

    @cached_property
    def pace(self) -> "Pace":
        rate = self.execution.rate
        return Pace(self.execution.workers / rate if rate else 0.0)

    def close(self) -> None:
        if client := vars(self).pop("client", None):
            client.close()

    def fetch(self, url: str) -> Any:
        """Metadata, or None if the server has none there."""
        try:
            return self.send("GET", url, 0, httpx.Response.json)
        except PassingFaultError as error:
            raise IncompleteError(str(error)) from None
        except SampleError:
            return None

    def send(self, method: str, url: str, rows: int, read: Any, **content: Any) -> Any:
        """`read` turns a response into a reply, and raises ValueError or KeyError on a bad one."""

        def pause(attempt: tenacity.RetryCallState) -> float:
            fault: Any = attempt.outcome.exception() if attempt.outcome else None
            wait = fault.wait or BACK_OFF(attempt)
            if wait > LONGEST_WAIT:
                raise IncompleteError(f"{self.name} asks for a pause of {wait:.0f} s")
            if fault.busy:  # It is the whole run that must slow down, not this request alone.
                self.pace.hold(wait)
            return float(wait)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingFaultError),
            stop=tenacity.stop_after_attempt(self.execution.retries + 1),
            wait=pause,
            reraise=True,
        )
        try:
            for attempt in retrying:
                if attempt.retry_state.attempt_number > 1 and rows and self.on_retry:
                    self.on_retry(rows)
                with attempt:
                    return self._once(method, url, read, content)
        except PassingFaultError as fault:
            if fault.busy:
                raise IncompleteError(str(fault)) from None
            raise

    def _once(self, method: str, url: str, read: Any, content: dict[str, Any]) -> Any:
        self.pace.wait()
        address = f"{url}?{self.query}" if self.query else url
        try:
            response = self.client.request(method, address, **content)
        except httpx.HTTPError as error:
            message = self._safe(f"cannot reach {self.name}: {type(error).__name__} {error}")
            certificate = "CERTIFICATE_VERIFY_FAILED" in message
            raise (InputError if certificate else PassingFaultError)(message) from None
        status = response.status_code
        if response.is_success:
            try:
                return read(response)
            except (ValueError, KeyError, TypeError, IndexError) as error:
                raise PassingFaultError(
                    self._safe(f"{self.name} sent a bad reply: {error!r}")
                ) from None
        if response.is_redirect:
            raise InputError(
                f"{self.name} redirects ({status}), which is not followed; use the final URL"
            )
        if status in (401, 403):
            raise IncompleteError(
                f"{self.name} refused the login ({status}); set {TOKEN_VARIABLE} or pass --header"
            )
        message = f"{self.name} answered {status}: {self._safe(response.text)[:LONGEST_QUOTE]}"
        if status in PASSING_FAULTS:
            raise PassingFaultError(message, _retry_after(response), busy=status in (429, 503))
        raise SampleError(message)

    def _safe(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text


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


def _headers(lines: list[str]) -> dict[str, str]:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    headers = {"authorization": f"Bearer {token}"} if token else {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon or not name.strip() or " " in name.strip():
            raise InputError("--header takes the form 'Name: value'")
        headers[name.strip().lower()] = value.strip()
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise InputError(f"--header and {TOKEN_VARIABLE} may hold printable ASCII only")
    return headers


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("retry-after", "")
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    date = email.utils.parsedate_tz(text)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
