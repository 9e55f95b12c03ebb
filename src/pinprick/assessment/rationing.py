"""Most queries go to attacks that fail, so an attack that has little hope is ended early.

The constants were chosen by replaying recorded attacks on three classifiers of tuning pictures.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pinprick.attacks.base import Candidate, Search, Target
from pinprick.goals.base import Answer

FIRST_JUDGED = 12
"""The tries before any judgement: all of them with scores, and those outside the ball without."""
SLOWING = {"linf": 0.5, "l2": 0.5, "l0": 0.7}
"""With scores, an attack that will succeed gains about as its tries raised to this power."""
CLOSING = {"linf": 2.5, "l2": 2.5, "l0": 5}
"""With labels, the most radii by which a search that is half over may yet come nearer."""


def quick(budget: int) -> int:
    """An input that takes more tries than this to fall seldom falls at a smaller size."""
    return min(budget, max(20, budget // 5))


class Prospects:
    """How far an attack on one input has come, and whether the rest of its budget could suffice."""

    def __init__(self, target: Target) -> None:
        self.target, self.margin = target, target.clean.loss
        self.lowest = target.clean.loss or 0.0
        self.nearest = target.ball.largest_scale
        """The least distance, in radii, at which a candidate has fooled the model."""
        self.tries_outside = 0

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
        spent, budget, norm = self.target.spent, self.target.budget, self.target.ball.norm
        if self.margin:
            gained = 1 - self.lowest / self.margin
            return spent >= FIRST_JUDGED and gained < (spent / budget) ** SLOWING[norm]
        judged = self.tries_outside >= FIRST_JUDGED
        return judged and (self.nearest - 1) * spent > CLOSING[norm] * (budget - spent)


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
