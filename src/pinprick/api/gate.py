"""`--fail-above`: whether a run passes, fails, or is too weak a test to pass."""

import re

from pinprick.api.results import Run
from pinprick.core.errors import IncompleteError, InputError
from pinprick.numerics.rates import wilson
from pinprick.report.words import count, percent

CLOSE_ENOUGH = 0.1
"""With an interval that reaches no further above it than this, the measured rate decides."""
STORED = "a gate never passes on a stored result; give another --out"


def parse_rate(text: str) -> float:
    """A fooling rate written as 30% or 0.3."""
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*(%?)\s*", text)
    if not match or (rate := float(match[1]) / (100 if match[2] else 1)) > 1:
        raise InputError(f"--fail-above takes a rate such as 30% or 0.3, not {text}")
    if rate == 1 and not match[2]:
        raise InputError(f"--fail-above {text} is ambiguous: write 1% or 100%")
    return rate


def passes(run: Run, limit: float) -> bool:
    """Raises `IncompleteError` if the rate is within the limit but the run cannot vouch for it."""
    summary = run.figures
    if (summary.fooling_rate or 0) > limit:
        return False
    if summary.inconclusive:
        raise IncompleteError("the test is inconclusive, so --fail-above cannot pass")
    if run.already_finished:
        raise IncompleteError(STORED)
    if doubt := why_in_doubt(summary.fooled, summary.unconfirmed, summary.correct, limit):
        raise IncompleteError(f"inconclusive: {doubt}")
    return True


def why_in_doubt(fooled: int, unconfirmed: int, attacked: int, limit: float) -> str | None:
    """Why a rate that is within the limit is still not enough to pass, if it is not."""
    # A failure that did not repeat is not counted as one, but it is no evidence of soundness.
    doubtful = fooled + unconfirmed
    if doubtful > limit * attacked:
        return (
            f"{count(unconfirmed, 'input')} failed once but not when asked again, and counting "
            "them would exceed --fail-above"
        )
    highest = wilson(doubtful, attacked)[1]
    precise = attacked and highest - doubtful / attacked <= CLOSE_ENOUGH
    if highest > limit and not (precise and (not limit or wilson(0, attacked)[1] <= limit)):
        return (
            f"too few inputs were attacked to pass. With {attacked:,}, the true rate could be "
            f"{percent(highest)}; test more"
        )
    return None
