"""The ways in which a run can go wrong."""

from typing import Any

USER_CODE_ERRORS = (Exception, SystemExit)
"""What to catch around the user's own code, whose `sys.exit()` must not end a run as a success."""


class PinprickError(Exception):
    """A failure whose message is written for the user."""

    run: Any = None
    """The `Run` with the results so far, if this error stopped one that had begun."""


class InputError(PinprickError, ValueError):
    """The settings, the data or the model's form are wrong. Exit status 2."""


class SampleError(PinprickError):
    """One input cannot be read or judged. It gets an `error` row and the run goes on."""


class IncompleteError(PinprickError):
    """The run stopped early and can be resumed. Exit status 3."""


class InconclusiveError(IncompleteError, InputError):
    """The run stopped because, as it was set up, it could show nothing. Exit status 3."""


def describe(error: BaseException) -> str:
    """One message for the user, naming the kind of error only when it is not ours."""
    return str(error) if isinstance(error, PinprickError) else f"{type(error).__name__}: {error}"
