"""Readings that give one class for each input."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pinprick.core.errors import SampleError
from pinprick.core.labels import ClassNames, Label, Truth, plain, same
from pinprick.core.space import Array, Space
from pinprick.readings import forms
from pinprick.readings.base import (
    Prediction,
    Raw,
    Reading,
    UnclearOutputError,
    are_probabilities,
    numbers,
    quoted,
    unreadable,
)

SMALLEST_PROBABILITY = 1e-38
"""Stands in for 0, which has no logarithm."""


@dataclass(frozen=True, slots=True)
class Choice(Prediction):
    label: Label
    scores: Array | None = None
    listed: Sequence[Label] | None = None
    """The classes that the answer lists, if it names them; best first, if it has no scores."""

    @property
    def classes(self) -> tuple[Label, ...]:
        return (self.label,)

    def ranks(self, classes: Collection[Label], top: int = 1) -> bool:
        """Whether any of `classes` is among the `top` best."""
        best: Sequence[Label] = [self.label]
        if top > 1 and self.scores is not None:
            order = np.argsort(-self.scores.astype(float), kind="stable")[:top].tolist()
            best = order if self.listed is None else [self.listed[index] for index in order]
        elif top > 1 and self.listed:
            best = self.listed[:top]
        return any(same(wanted, answer) for wanted in classes for answer in best)

    def lead(self, classes: Collection[Label], top: int = 1) -> float | None:
        """How far the best of `classes` is from dropping out of the `top` best."""
        if (scores := self.scores) is None:
            return None
        if self.listed is None:
            own = np.zeros(len(scores), bool)
            own[[index for index in classes if isinstance(index, int)]] = True
        else:
            own = np.array([any(same(c, answer) for c in classes) for answer in self.listed])
        others = scores[~own]
        if not own.any() or len(others) < top:  # A short list may hold only one of the two.
            return float(scores.max()) * (1 if own.any() else -1)
        ahead = float(scores[own].max())
        behind = float(others.max() if top == 1 else np.partition(others, -top)[-top])
        if are_probabilities(scores):  # Probabilities saturate; their logarithms do not.
            ahead, behind = (math.log(max(p, SMALLEST_PROBABILITY)) for p in (ahead, behind))
        return ahead - behind


class ChoiceReading(Reading, frozen=True):
    task = "classification"

    @property
    def depth(self) -> int:
        """How many classes an answer ranks."""
        return self.class_count or 1


class Labels(ChoiceReading, frozen=True):
    """A class and nothing more."""

    text: bool
    refusals: tuple[Label, ...] = ()
    """Answers that may come in another type than the classes, such as "unsure" among numbers."""

    def __call__(self, raw: Raw, space: Space) -> Choice:
        label = forms.as_label("None" if raw is None else raw)
        if label is None and isinstance(value := numbers(raw, 1).item(), float):
            raise UnclearOutputError(
                f"the model's output looked like a label, but it returned {value:g}. For a "
                "score give --threshold, and for a quantity --task regression."
            )
        refused = label is not None and any(same(given, label) for given in self.refusals)
        if label is None or not (
            refused or (raw is not None and isinstance(label, str) == self.text)
        ):
            raise unreadable(raw)
        return Choice(np.array([label]), label)

    def describe(self) -> str:
        return "a label"

    @property
    def has_scores(self) -> bool:
        return False

    @property
    def is_provisional(self) -> bool:
        return bool(self.refusals)  # A refusal does not show the type of the other answers.

    @property
    def answers_text(self) -> bool:
        return self.text


class RankedLabels(ChoiceReading, frozen=True):
    length: int

    def __call__(self, raw: Raw, space: Space) -> Choice:
        if (names := forms.as_names(raw)) is None:
            raise unreadable(raw)
        if len(names) != self.length:
            raise UnclearOutputError(
                f"the model's output looked like its {self.length} best classes, but it returned "
                f"{quoted(raw)}. If those are tags, give --task multilabel."
            )
        return Choice(np.array(names[:1]), names[0], listed=names)

    def describe(self) -> str:
        return f"the {self.length} best classes, best first" if self.length > 1 else "a label"

    @property
    def has_scores(self) -> bool:
        return False

    @property
    def is_provisional(self) -> bool:
        return True

    @property
    def answers_text(self) -> bool:
        return True

    @property
    def depth(self) -> int:
        return self.length


class OneHot(ChoiceReading, frozen=True):
    count: int

    def __call__(self, raw: Raw, space: Space) -> Choice:
        values = numbers(raw, self.count)
        if np.count_nonzero(values) != 1 or values.max() != 1:
            raise UnclearOutputError(
                f"the model's output looked one-hot, but it returned {quoted(values)}. "
                "If those are tags, give --task multilabel."
            )
        return Choice(values, int(values.argmax()))

    def describe(self) -> str:
        return f"one of {self.count} classes, one-hot"

    @property
    def has_scores(self) -> bool:
        return False

    @property
    def is_provisional(self) -> bool:
        return True

    @property
    def class_count(self) -> int:
        return self.count

    @property
    def depth(self) -> int:
        return 1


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
    def is_provisional(self) -> bool:
        return True

    @property
    def answers_text(self) -> bool:
        return self.text

    @property
    def depth(self) -> int:
        return self.length


class Binary(ChoiceReading, frozen=True):
    """One number that means class 1 above a threshold."""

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

    @property
    def class_count(self) -> int:
        return 2

    def name_classes(self, labels: set[Truth]) -> ClassNames | None:
        if self.name is None:
            return None
        names = {str(label) for label in labels if isinstance(label, str) and not label.isdecimal()}
        others = [name for name in names if plain(name) != plain(self.name)]
        return [others if len(others) == 1 else [f"not {self.name}"], [self.name]]
