"""What every reading of a classifier gives: one class for an input, and how far it leads."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pinprick.core.labels import Label, same
from pinprick.core.space import Array
from pinprick.readings.base import (
    Prediction,
    Reading,
    are_probabilities,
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
