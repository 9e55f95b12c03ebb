"""Most queries go to attacks that fail, so an attack that has little hope is ended early.

The constants were chosen by replaying recorded attacks on three classifiers of tuning pictures.
"""

from collections import defaultdict
from typing import Any

from pinprick.attacks.auto.search import LEAD
from pinprick.attacks.auto.transfer import SURROGATE
from pinprick.attacks.base import Candidate, Search, Target
from pinprick.attacks.sources import Gene, Source
from pinprick.data.dataset import Case
from pinprick.engine.events import Query
from pinprick.engine.examiner import Asking
from pinprick.engine.experiment import Experiment
from pinprick.goals.base import Answer, Skip
from pinprick.readings.base import Raw

FIRST_JUDGED = 12
"""The tries before any judgement: all of them with scores, and those outside the ball without."""
SLOWING = {"linf": 0.5, "l2": 0.5, "l0": 0.7}
"""With scores, an attack that will succeed gains about as its tries raised to this power."""
CLOSING = {"linf": 2.5, "l2": 2.5, "l0": 5}
"""With labels, the most radii by which a search that is half over may yet come nearer."""
ROUNDS_AT_PACE = 8
"""An ascent on surrogates gains no more in all than in so many rounds like its last."""
SPURT = 2
"""Nor does any one round gain more than this many times what the last did."""
WITHIN_REACH, PATTERNS_JUDGED = 0.5, 8
"""A search seldom more than doubles what the best of so many patterns took of the margin."""


def quick(budget: int) -> int:
    """An input that takes more tries than this to fall seldom falls at a smaller size."""
    return min(budget, max(20, budget // 5))


class Prospects:
    """How far an attack on one input has come, and whether the rest of its budget could suffice.

    It reads the model's scores even where the attack may not. That can only end an attack sooner,
    so whatever is found is still found without them.
    """

    def __init__(self, target: Target, margin: float | None) -> None:
        self.target, self.margin = target, margin
        self.gained = 0.0
        """The largest share of the margin that a candidate inside the ball has taken."""
        self.patterns: list[float] = []
        """The same share for each candidate that owes nothing to gradients or to a lead."""
        self.nearest = target.ball.largest_scale
        """The least distance, in radii, at which a candidate has fooled the model."""
        self.tries_outside = 0
        self.ascents: dict[tuple[Source, ...], list[float]] = defaultdict(list)
        """For each rival class, the share of the margin that each round of gradients took."""

    def learn(self, offer: Any, answer: Answer, margin: float | None) -> None:
        candidate = offer if isinstance(offer, Candidate) else Candidate(offer)
        ball, source = self.target.ball, next(iter(candidate.sources), None)
        scale = 1.0 if answer.loss is not None else ball.distance(candidate.point) / ball.radius
        self.tries_outside += scale > 1
        self.nearest = min(self.nearest, scale) if answer.fooled else self.nearest
        if self.margin and margin is not None and not self.tries_outside:
            self.gained = max(self.gained, gained := 1 - margin / self.margin)
            if isinstance(source, Gene) and source.trait == SURROGATE:
                self.ascents[candidate.sources[1:]].append(gained)
            elif source != LEAD:
                self.patterns.append(gained)

    @property
    def are_poor_by_gradients(self) -> bool:
        rounds = self.ascents.values()
        if sum(map(len, rounds)) < max(2, 2 * len(rounds)):
            return False
        paces = ((gains[-1], gains[-1] - [0, *gains][-2]) for gains in rounds)
        to_come = min(ROUNDS_AT_PACE, SPURT * (self.target.budget - self.target.spent))
        return all(gained + to_come * max(0, pace) < 1 for gained, pace in paces)

    @property
    def are_out_of_reach(self) -> bool:
        """Of a search by queries alone, whether or not it sees the scores."""
        is_judged = bool(self.target.access.scouts) and len(self.patterns) >= PATTERNS_JUDGED
        return is_judged and max(self.patterns) < WITHIN_REACH

    @property
    def are_poor(self) -> bool:
        spent, budget, norm = self.target.spent, self.target.budget, self.target.ball.norm
        if self.target.clean.loss:
            return spent >= FIRST_JUDGED and self.gained < (spent / budget) ** SLOWING[norm]
        judged = self.tries_outside >= FIRST_JUDGED
        return judged and (self.nearest - 1) * spent > CLOSING[norm] * (budget - spent)


class Rationed:
    """An attack on one input that gives up. `ask` must stand between its trial and the model."""

    def __init__(self, experiment: Experiment, case: Case) -> None:
        self.experiment, self.case = experiment, case
        self.expected: Any = None
        self.margin: float | None = None
        """Of the last answer."""
        self.is_out_of_reach = False

    def ask(self, query: Query) -> Asking[Raw]:
        raw = yield query
        goal, prediction = self.experiment.goal, self.experiment.reading(raw, query.space)
        if self.expected is None:
            self.expected = goal.expect(self.case, prediction)
        if not isinstance(self.expected, Skip):
            self.margin = goal.assess(self.expected, prediction).answer.loss
        return raw

    def __call__(self, target: Target) -> Search:
        prospects = Prospects(target, self.margin)
        steps, answer = self.experiment.search(target), None
        while not (prospects.are_poor or self.is_out_of_reach):
            if prospects.are_poor_by_gradients:
                if target.access.surrogates:
                    return  # What follows them was tried with weaker access.
                target.gradients_are_futile = True
            try:
                offer = steps.send(answer)  # type: ignore[arg-type]  # None starts a generator.
            except StopIteration:
                return
            answer = yield offer
            prospects.learn(offer, answer, self.margin)
            self.is_out_of_reach = prospects.are_out_of_reach
