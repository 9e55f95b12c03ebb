"""Readings of a classifier that gives its decision and no scores."""

import numpy as np

from pinprick.core.labels import Label, same
from pinprick.core.space import Space
from pinprick.readings import forms
from pinprick.readings.base import (
    Raw,
    UnclearOutputError,
    numbers,
    quoted,
    unreadable,
)
from pinprick.readings.choices import Choice, ChoiceReading


class Labels(ChoiceReading, frozen=True):
    """A class and nothing more."""

    has_scores = False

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
    def is_provisional(self) -> bool:
        return bool(self.refusals)  # A refusal does not show the type of the other answers.

    @property
    def answers_text(self) -> bool:
        return self.text


class RankedLabels(ChoiceReading, frozen=True):
    has_scores = False
    is_provisional = True
    answers_text = True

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
    def depth(self) -> int:
        return self.length


class OneHot(ChoiceReading, frozen=True):
    has_scores = False
    is_provisional = True
    depth = 1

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
    def class_count(self) -> int:
        return self.count
