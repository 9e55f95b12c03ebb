"""What an assessment learns of an input beyond the finding that a run would store."""

from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from pinprick.core.errors import SampleError
from pinprick.engine.events import Entry, Outcome, Query
from pinprick.engine.examiner import Asking
from pinprick.readings.base import Raw

CLEAN = "clean"


class Notes(msgspec.Struct, omit_defaults=True):
    failed: dict[str, bool] = {}
    """For each change or filter, by name: whether the model fails once it is applied."""
    right_through: list[str] = []
    """The filters behind which the model gets the input right."""
    suspicion: float | None = None
    """How far the filters move the model's answer."""
    fits: list[tuple[str, str]] = []
    """The norm and size of every ball that its example lies in."""
    out_of_reach: bool = False
    """Whether the attack came so far short that seeing the scores would not help it."""


@dataclass
class Noted(Outcome):
    notes: Notes = field(default_factory=Notes)
    answers: dict[str, Entry] = field(default_factory=dict)
    """For the clean input, as it is and through each filter, so that no later step asks again."""


def relayed(trial: Asking[Outcome], ask: Callable[[Query], Asking[Raw]]) -> Asking[Outcome]:
    """Run a trial with `ask` standing between it and the model."""
    try:
        query = next(trial)
        while True:
            try:
                raw = yield from ask(query)
            except SampleError as error:
                query = trial.throw(error)
            else:
                query = trial.send(raw)
    except StopIteration as finished:
        outcome: Outcome = finished.value
        return outcome
