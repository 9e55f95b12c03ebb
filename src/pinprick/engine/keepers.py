"""Which of an input's candidates is its example, and how that is confirmed."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pinprick.core.errors import SampleError
from pinprick.engine.examiner import Asking, Examiner, Observation, Steadiness
from pinprick.goals.base import Assessment, Stop
from pinprick.readings.likeness import alike

MARGIN_DRIFT = 0.1
"""A margin that moves by this share of itself between repeats is at the mercy of noise."""


class Repeats(NamedTuple):
    """How often an example, and then the clean input, must repeat their answers."""

    example: int
    clean: int


STEADY, WATCHED, ERRATIC = Repeats(1, 0), Repeats(4, 2), Repeats(20, 5)
"""A coin passes twenty repeats once in a million tries."""


class Example(NamedTuple):
    seen: Observation
    distance: float
    query: int


class Keeper(ABC):
    def __init__(
        self, examiner: Examiner, clean: Observation, steadiness: Steadiness, watched: bool
    ) -> None:
        self.examiner, self.clean, self.steadiness = examiner, clean, steadiness
        self.watched = watched
        """Whether to look hard for randomness that the model has not shown yet."""
        self.best: Example | None = None
        self.score: float | None = None
        self.first_success: int | None = None
        self.trace: list[tuple[int, float]] = []
        self.unconfirmed = False

    @abstractmethod
    def wants(self, assessment: Assessment) -> bool:
        """Whether a candidate is worth offering, if it turns out to lie in the ball."""

    @abstractmethod
    def offer(self, example: Example) -> Asking[bool]:
        """Keep it if it is the best so far. False means that its failure did not hold."""

    def finish(self) -> Asking[None]:
        yield from ()

    @property
    def reported(self) -> Observation:
        """The answer that the result describes."""
        return self.best.seen if self.best else self.clean

    def _again(self, seen: Observation) -> Asking[Observation]:
        again = yield from self.examiner.observe(seen.row, "confirmation")
        self.steadiness.erratic |= not alike(again.prediction.values, seen.prediction.values)
        return again


class NearestFailure(Keeper):
    """Each failure is confirmed before it counts, and a nearer one replaces it."""

    def wants(self, assessment: Assessment) -> bool:
        return assessment.failed

    def offer(self, example: Example) -> Asking[bool]:
        if self.best and example.distance >= self.best.distance:
            return True
        if not (yield from self._confirm(example.seen)):
            self.unconfirmed = self.steadiness.erratic = True
            return False
        self.best, self.score = example, example.seen.assessment.score
        self.first_success = self.first_success or example.query
        self.trace.append((example.query, example.distance))
        return True

    def _confirm(self, example: Observation) -> Asking[bool]:
        """Ask again, one row at a time, and more often the less the model can be trusted."""
        repeats = WATCHED if self.watched and not self.best else STEADY
        for side, seen in enumerate((example, self.clean)):
            asked, before = 0, seen.assessment
            while asked < (ERRATIC if self.steadiness.erratic else repeats)[side]:
                now, asked = (yield from self._again(seen)).assessment, asked + 1
                if now.failed != before.failed or not self.examiner.goal.repeats(before, now):
                    return False
                loss = before.answer.loss
                if loss and abs((now.answer.loss or 0) / loss - 1) > MARGIN_DRIFT:
                    repeats = ERRATIC
        return True


class WorstCase(Keeper):
    """The lowest score is kept, failure or not, and is confirmed once the attack has ended."""

    def wants(self, assessment: Assessment) -> bool:
        return _score(assessment) < _score(self.reported.assessment)

    def offer(self, example: Example) -> Asking[bool]:
        self.best, self.score = example, _score(example.seen.assessment)
        self.trace.append((example.query, self.score))
        if example.seen.assessment.failed:
            self.first_success = self.first_success or example.query
        yield from ()
        return True

    def finish(self) -> Asking[None]:
        """Report the least damage that the example does when it is asked about again."""
        self.score = _score(self.clean.assessment)
        if self.best is None:
            return
        repeats = [self.best.seen, (yield from self._again(self.best.seen))]
        for _ in range(ERRATIC.clean * self.steadiness.erratic):
            repeats.append((yield from self._again(self.best.seen)))
            if (yield from self._again(self.clean)).assessment.failed:
                raise SampleError("the model's own randomness is enough to count as a failure")
        self.best = self.best._replace(seen=max(repeats, key=lambda seen: _score(seen.assessment)))
        mildest = self.best.seen.assessment
        self.score = min(_score(mildest), self.score)
        self.trace = [(query, max(score, self.score)) for query, score in self.trace]
        if self.first_success and not mildest.failed:
            self.first_success, self.unconfirmed = None, True


KEEPERS: dict[Stop, type[Keeper]] = {Stop.FIRST_FAILURE: NearestFailure, Stop.WORST_CASE: WorstCase}


def _score(assessment: Assessment) -> float:
    assert assessment.score is not None, "a goal that seeks the worst case gives a score"
    return assessment.score
