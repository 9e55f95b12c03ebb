"""Asking about one input: each row is counted, read and assessed here."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pinprick.core.space import Array, Space
from pinprick.engine.events import Query
from pinprick.engine.experiment import Experiment
from pinprick.goals.base import Assessment
from pinprick.readings.base import Prediction, Raw
from pinprick.readings.likeness import sketch

type Asking[T] = Generator[Query, Raw, T]


@dataclass
class Steadiness:
    """Shared by all of an engine's inputs."""

    erratic: bool = False
    """Set once the model has given two answers for one row."""


class Observation(NamedTuple):
    row: Array
    prediction: Prediction
    assessment: Assessment


class Examiner:
    def __init__(self, experiment: Experiment, space: Space) -> None:
        self.reading, self.goal, self.space = experiment.reading, experiment.goal, space
        self.spent: dict[str, int] = {}
        self.expected: Any = None
        self._last: tuple[Array, Prediction] | None = None

    def predict(self, row: Array, purpose: str) -> Asking[Prediction]:
        self.spent[purpose] = self.spent.get(purpose, 0) + 1
        raw = yield Query(row, self.space, purpose, alone=purpose == "confirmation")
        prediction = self.reading(raw, self.space)
        if row.dtype == self.space.dtype:
            self._last = row, prediction
        return prediction

    def observe(self, row: Array, purpose: str) -> Asking[Observation]:
        return self.assess(row, (yield from self.predict(row, purpose)))

    def assess(self, row: Array, prediction: Prediction) -> Observation:
        return Observation(row, prediction, self.goal.assess(self.expected, prediction))

    @property
    def probe(self) -> tuple[Array, Array] | None:
        """Of the last valid row that was sent."""
        return self._last and probe_of(*self._last)


def probe_of(row: Array, prediction: Prediction) -> tuple[Array, Array]:
    """A row and enough of its answer for a resumed run to recognise the model."""
    return row, sketch(prediction.values)
