"""Most queries go to attacks that fail, so an attack that has little hope is ended early.

The constants were chosen by replaying recorded attacks on three classifiers of tuning pictures.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pinprick.attacks.base import Candidate, Search, Target
from pinprick.goals.base import Answer

FIRST_JUDGED, SLOWING = 12, 0.6
"""With scores: the tries before a verdict on the pace, and the power of them by which it gains."""
FIRST_JUDGED_OUTSIDE, CLOSING = 12, 5
"""With labels: the tries outside the ball before a verdict, and how fast a search may close in."""


def quick(budget: int) -> int:
    """An input that takes more tries than this to fall seldom falls at a smaller size."""
    return min(budget, max(20, budget // 5))


class Prospects:
    """How far an attack on one input has come, and whether the rest of its budget could suffice."""

    def __init__(self, target: Target) -> None:
        self.target, self.margin = target, target.clean.loss
        self.lowest = target.clean.loss or 0.0
        self.nearest, self.tries_outside = target.ball.largest_scale, 0
        """The least distance, in radii, at which a candidate has fooled the model."""

    def learn(self, offer: Any, answer: Answer) -> None:
        if answer.loss is not None:
            self.lowest = min(self.lowest, answer.loss)
            return
        ball, point = self.target.ball, offer.point if isinstance(offer, Candidate) else offer
        scale = ball.distance(point) / ball.radius
        self.tries_outside += scale > 1
        self.nearest = min(self.nearest, scale) if answer.fooled else self.nearest

    @property
    def are_poor(self) -> bool:
        spent, budget = self.target.spent, self.target.budget
        if self.margin:
            gained = 1 - self.lowest / self.margin
            return spent >= FIRST_JUDGED and gained < (spent / budget) ** SLOWING
        judged = self.tries_outside >= FIRST_JUDGED_OUTSIDE
        return judged and (self.nearest - 1) * spent > CLOSING * (budget - spent)


@dataclass(frozen=True)
class Rationed:
    """An attack as an assessment runs it."""

    search: Callable[[Target], Search]
    gives_up: bool
    worst_case: bool
    """As in `run`, so that a map gets the same attack, although it ends at the first failure."""

    def __call__(self, target: Target) -> Search:
        target.worst_case = self.worst_case
        steps, prospects, answer = self.search(target), Prospects(target), None
        while not (self.gives_up and prospects.are_poor):
            try:
                offer = steps.send(answer)  # type: ignore[arg-type]  # None starts a generator.
            except StopIteration:
                return
            answer = yield offer
            prospects.learn(offer, answer)
