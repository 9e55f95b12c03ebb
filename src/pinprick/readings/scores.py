"""Readings of a classifier that gives scores."""

import numpy as np

from pinprick.core.errors import SampleError
from pinprick.core.labels import ClassNames, Truth, plain
from pinprick.core.space import Array, Space
from pinprick.readings import forms
from pinprick.readings.base import (
    Raw,
    UnclearOutputError,
    are_probabilities,
    numbers,
    unreadable,
)
from pinprick.readings.choices import Choice, ChoiceReading


class Scores(ChoiceReading, frozen=True):
    count: int
    assumed: bool = False
    """Nothing shows that the numbers are scores, but nothing speaks against it."""

    def __call__(self, raw: Raw, space: Space) -> Choice:
        values = numbers(raw, self.count)
        return Choice(values, int(values.argmax()), values.ravel())

    def describe(self) -> str:
        return f"scores for {self.count:,} classes"

    @property
    def is_provisional(self) -> bool:
        return self.assumed

    @property
    def class_count(self) -> int:
        return self.count


class NamedScores(ChoiceReading, frozen=True):
    """Labels with scores: every class's, or the best few."""

    is_provisional = True

    text: bool
    length: int

    def __call__(self, raw: Raw, space: Space) -> Choice:
        records = forms.as_scored(raw)
        if records is None or (records["label"].dtype.kind == "U") != self.text:
            raise unreadable(raw)
        if isinstance(raw, dict) and len(records) != self.length:  # Such as {"code": 503}.
            raise unreadable(raw)
        if not np.isfinite(records["score"].max()):
            raise SampleError("the model returned NaN or infinity")
        listed = records["label"].tolist()
        return Choice(records, listed[records["score"].argmax()], records["score"], listed)

    def describe(self) -> str:
        return "labels with scores" if self.length > 1 else "a label with its score"

    @property
    def answers_text(self) -> bool:
        return self.text

    @property
    def depth(self) -> int:
        return self.length


class Binary(ChoiceReading, frozen=True):
    """One number that means class 1 above a threshold."""

    class_count = 2

    threshold: float
    assumed_probability: bool = False
    name: str | None = None
    """What the reply calls the number, as in {"unsafe": 0.93}."""
    columns: int = 1
    """With two, the number is the second one's probability."""

    def __call__(self, raw: Raw, space: Space) -> Choice:
        values = self._named(raw) if self.name else numbers(raw, self.columns)
        value = float(values.flat[-1])
        if self.columns == 2 and not (are_probabilities(values) and abs(values.sum() - 1) < 0.05):
            value = float(np.exp(value - np.logaddexp(*values.flat)))
        if self.assumed_probability and not 0 <= value <= 1:
            raise UnclearOutputError(
                f"the model's single output looked like a probability, but it returned {value:g}. "
                "If it is a logit, give --threshold 0; if a quantity, --task regression."
            )
        margin = value - self.threshold
        return Choice(values, int(margin > 0), np.array([-margin / 2, margin / 2]))

    def _named(self, raw: Raw) -> Array:
        records = forms.as_scored(raw)
        if records is None or records["label"].tolist() != [self.name]:
            raise unreadable(raw)
        return numbers(records["score"])

    def describe(self) -> str:
        kind = "probability" if self.assumed_probability or self.columns == 2 else "score"
        subject = self.name or "class 1"
        return f"one {kind}, which means {subject} above {self.threshold:g}"

    @property
    def is_provisional(self) -> bool:
        return self.assumed_probability or self.name is not None

    def name_classes(self, labels: set[Truth]) -> ClassNames | None:
        if self.name is None:
            return None
        names = {str(label) for label in labels if isinstance(label, str) and not label.isdecimal()}
        others = [name for name in names if plain(name) != plain(self.name)]
        return [others if len(others) == 1 else [f"not {self.name}"], [self.name]]
