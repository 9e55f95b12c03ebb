"""Asking a server: what its statuses mean, when to try again, and keeping secrets out of view."""

import base64
import email.utils
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit, urlunsplit

import httpx
import numpy as np
import tenacity

from pinprick.core.errors import IncompleteError, InputError, SampleError
from pinprick.core.redaction import Redactor, query_values
from pinprick.core.settings import ServerOptions
from pinprick.models.served.transport import PassingFaultError, Response, Transport, too_large

TOKEN_VARIABLE = "PINPRICK_TOKEN"
PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
BACK_OFF = tenacity.wait_exponential(0.25, max=30) + tenacity.wait_random(0, 0.1)
LONGEST_WAIT = 300.0
"""A server that asks for a longer pause stops the run, which can be resumed."""
LONGEST_QUOTE, SEARCHED_FOR_QUOTE = 400, 20_000
"""More is searched for secrets than is quoted, so that the cut cannot leave half of one."""
WRONG_REQUEST = (400, 404, 405, 415, 422, 500)
"""From a server that has yet to answer, these suggest that requests have the wrong form."""


class BusyError(PassingFaultError):
    """The server wants fewer requests, so the whole run must slow down."""


class LoginError(IncompleteError):
    """The server wants other credentials."""


Parser = Callable[[Response], Any]
"""Turns a response into a reply. It raises ValueError, KeyError or the like on a bad one."""
Adviser = Callable[[Response], str]
"""Says which options may mend a request that the server refuses."""


class Client:
    """All that a server says leaves through here, with the secrets removed from it."""

    def __init__(
        self,
        url: str,
        options: ServerOptions,
        workers: int,
        other_secrets: Sequence[tuple[str, str]] = (),
    ) -> None:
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
        """The URL without its secrets."""
        self.options = options
        self.headers = _headers(options.header)
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self.headers["authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
        password = ("password", parts.password or parts.username or "")
        self.redact = Redactor(
            [password, *self.headers.items(), *query_values(parts.query), *other_secrets]
        )
        interval = workers / options.rate if options.rate else 0.0
        self.transport = Transport(self.name, parts.query, self.headers, options.timeout, interval)
        self.has_predicted = False

    def fetch(self, url: str, parse: Parser) -> Any:
        """Metadata, or None if the server has none there that we may see and can read."""

        def parse_if_possible(response: Response) -> Any:
            try:
                return parse(response)
            except ValueError:
                return None

        try:
            return self._send("GET", url, parse_if_possible, lambda: None, lambda _: "", {})
        except PassingFaultError as error:
            raise IncompleteError(str(error)) from None
        except SampleError, LoginError:
            return None

    def refusal(self, url: str, **content: Any) -> str:
        """What the server says to a request that it is expected to refuse."""
        try:
            return self.redact(_text(self.transport.exchange("POST", url, content).body))
        except SampleError:
            return ""

    def post(
        self, url: str, parse: Parser, on_retry: Callable[[], None], advise: Adviser, **content: Any
    ) -> Any:
        """Ask for a prediction."""
        reply = self._send("POST", url, parse, on_retry, advise, content)
        self.has_predicted = True
        return reply

    def _send(
        self,
        method: str,
        url: str,
        parse: Parser,
        on_retry: Callable[[], None],
        advise: Adviser,
        content: dict[str, Any],
    ) -> Any:
        response = None

        def looks_wrongly_asked() -> bool:
            refused = response is not None and response.status in WRONG_REQUEST
            return refused and method == "POST" and not self.has_predicted

        def gives_up(state: tenacity.RetryCallState) -> bool:
            return state.attempt_number > min(
                self.options.retries, 1 if looks_wrongly_asked() else math.inf
            )

        retry = tenacity.retry_if_exception_type(PassingFaultError)
        retrying = tenacity.Retrying(retry=retry, stop=gives_up, wait=self._pause, reraise=True)
        try:
            for attempt in retrying:
                if attempt.retry_state.attempt_number > 1:
                    on_retry()
                with attempt:
                    response = self.transport.exchange(method, url, content)
                    return self._redacted(self._reply(response, parse))
        except (SampleError, InputError, IncompleteError) as error:
            kind, message = type(error), self.redact(str(error))
        status = response.status if response else None
        # A 503 from a working server may be about this input, which the caller can find out.
        if kind is BusyError and (status == 429 or not self.has_predicted):
            kind = IncompleteError
        if response and looks_wrongly_asked():
            kind = kind if status == 500 else InputError
            message += f"\n{self.redact(advise(response))}"
        raise kind(message)  # Outside the handler, so that it does not carry the original along.

    def close(self) -> None:
        self.transport.close()

    def _pause(self, attempt: tenacity.RetryCallState) -> float:
        fault: Any = attempt.outcome.exception() if attempt.outcome else None
        wait = fault.wait or BACK_OFF(attempt)
        if wait > LONGEST_WAIT:
            raise IncompleteError(f"{self.name} asks for a pause of {wait:.0f} s")
        if isinstance(fault, BusyError):
            self.transport.hold(wait)
        return float(wait)

    def _reply(self, response: Response, parse: Parser) -> Any:
        status = response.status
        if httpx.codes.is_redirect(status):
            raise InputError(
                f"{self.name} redirects ({status}), which is not followed; use the final URL"
            )
        if status in (401, 403):
            raise LoginError(
                f"{self.name} refused the login ({status}); set {TOKEN_VARIABLE} or pass --header"
            )
        if httpx.codes.is_success(status):
            try:
                return parse(response)
            except ValueError, KeyError, TypeError, IndexError, AttributeError:
                raise PassingFaultError(
                    f"{self.name} sent a bad reply: {self._quote(response)}"
                ) from None
        message = f"{self.name} answered {status}: {self._quote(response)}"
        if status == 413:
            raise SampleError(f"{message} {too_large(response.request_bytes)}")
        # TorchServe says this when its handler has raised an error for one input.
        if status not in PASSING_FAULTS or b"Prediction failed" in response.body:
            raise SampleError(message)
        kind = BusyError if status in (429, 503) else PassingFaultError
        raise kind(message, _retry_after(response))

    def _quote(self, response: Response) -> str:
        """The start and the end, since a server that echoes the input gives its reason last."""
        body, half = response.body, LONGEST_QUOTE // 2
        if len(body) > 2 * SEARCHED_FOR_QUOTE:
            body = body[:SEARCHED_FOR_QUOTE] + body[-SEARCHED_FOR_QUOTE:]
        text = " ".join(self.redact(_text(body)).split())
        return text if len(text) <= LONGEST_QUOTE else f"{text[:half]} ... {text[-half:]}"

    def _redacted(self, reply: Any) -> Any:
        if not self.redact.pattern:
            return reply
        if isinstance(reply, str):
            return self.redact(reply)
        if isinstance(reply, dict):
            return {self._redacted(key): self._redacted(value) for key, value in reply.items()}
        if isinstance(reply, list | tuple):
            return type(reply)(map(self._redacted, reply))
        if isinstance(reply, np.ndarray) and reply.dtype.kind == "U":
            return np.array(self._redacted(reply.tolist()))
        return reply


def _headers(lines: list[str]) -> dict[str, str]:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    headers = {"authorization": f"Bearer {token}"} if token else {}
    for line in lines:
        name, _, value = line.partition(":")
        if not value.strip() or not name.strip() or " " in name.strip():
            raise InputError("--header takes the form 'Name: value'")
        headers[name.strip().lower()] = value.strip()
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise InputError(f"--header and {TOKEN_VARIABLE} may hold printable ASCII only")
    return headers


def _text(body: bytes) -> str:
    return body.decode(errors="replace").replace("\0", "")


def _retry_after(response: Response) -> float | None:
    text = response.headers.get("retry-after", "")
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    date = email.utils.parsedate_tz(text)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None
