"""Ending an attack on one input before the experiment's budget does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pinprick.attacks.base import Search, Target

FIRST_JUDGED = 20
"""An attack's pace is judged only once it has tried its fresh patterns and begun to refine one."""


@dataclass(frozen=True)
class Rationed:
    """An attack that keeps to a budget for each input, and may give up a hopeless one."""

    search: Callable[[Target], Search]
    allowances: Mapping[str, int]
    """By the input's id."""
    gives_up: bool
    """Stop once the margin falls so slowly that, at its average pace, it would outlast the budget.

    Searches slow down as they go, so an input that is behind that pace seldom catches up.
    """
    worst_case: bool

    def __call__(self, target: Target) -> Search:
        target.worst_case = self.worst_case
        steps, answer, allowance = self.search(target), None, self.allowances[target.id]
        margin = lowest = target.clean.loss or 0
        while target.spent < allowance:
            judged = self.gives_up and margin > 0 and target.spent >= FIRST_JUDGED
            if judged and 1 - lowest / margin < target.spent / target.budget:
                return
            try:
                candidate = steps.send(answer)  # type: ignore[arg-type]  # None starts a generator.
            except StopIteration:
                return
            answer = yield candidate
            lowest = min(lowest, margin if answer.loss is None else answer.loss)
