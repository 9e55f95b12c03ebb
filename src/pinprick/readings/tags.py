"""Readings in which any number of tags can be on at once."""

from dataclasses import dataclass

import numpy as np

from pinprick.core.labels import Label
from pinprick.core.space import Space
from pinprick.readings import forms
from pinprick.readings.base import (
    Prediction,
    Raw,
    Reading,
    UnclearOutputError,
    are_probabilities,
    numbers,
    unreadable,
)

SUREST = 1e-12
"""Keeps the log-odds of 0 and 1 finite."""


@dataclass(frozen=True, slots=True)
class TagSet(Prediction):
    on: frozenset[Label]
    margins: dict[Label, float] | None = None
    """How far each tag that has a score is above its threshold."""

    @property
    def classes(self) -> tuple[Label, ...]:
        return tuple(sorted(self.on))


class TagScores(Reading, frozen=True):
    """A number for each tag: in a row, or beside the tags' names."""

    task = "multilabel"

    count: int | None
    """None if the answer names its tags."""
    threshold: float
    assumed_probability: bool = False
    decided: bool = False
    """The numbers are only 0 and 1."""
    text: bool = False

    def __call__(self, raw: Raw, space: Space) -> TagSet:
        if self.count:
            tags, scores = list(range(self.count)), numbers(raw, self.count).ravel()
        elif forms.as_names(raw) == [] or raw == {}:
            return TagSet(np.zeros(0), frozenset(), {})
        elif (records := forms.as_scored(raw)) is not None:
            records = np.sort(records, order="label")
            tags, scores = records["label"].tolist(), numbers(records["score"])
        else:
            raise unreadable(raw)
        if self.assumed_probability and not are_probabilities(scores):
            raise UnclearOutputError(
                f"the model's tags looked like probabilities, but it returned {scores.min():g} to "
                f"{scores.max():g}. Say where a tag turns on with --threshold, 0 for logits."
            )
        margins = scores.astype(float) - self.threshold
        on = frozenset(tags[index] for index in np.flatnonzero(margins > 0))
        if are_probabilities(scores) and 0 < self.threshold < 1:  # Log-odds do not saturate.
            margins = _log_odds(scores.astype(float)) - _log_odds(np.array(self.threshold))
        return TagSet(scores, on, dict(zip(tags, margins.tolist(), strict=True)))

    def describe(self) -> str:
        tags = f"{self.count:,} tags" if self.count else "named tags"
        return f"{tags}, each on {'or off' if self.decided else f'above {self.threshold:g}'}"

    @property
    def has_scores(self) -> bool:
        return not self.decided

    @property
    def is_provisional(self) -> bool:
        return self.assumed_probability

    @property
    def class_count(self) -> int | None:
        return self.count

    @property
    def answers_text(self) -> bool:
        return self.text


class TagNames(Reading, frozen=True):
    """The tags that are on, by name or by index."""

    task = "multilabel"
    has_scores = False

    text: bool = True

    def __call__(self, raw: Raw, space: Space) -> TagSet:
        tags: list[Label] | None
        if self.text or np.size(raw) == 0:
            tags = forms.as_names([] if isinstance(raw, np.ndarray) else raw)  # type: ignore[assignment]
        else:
            tags = numbers(raw).ravel().tolist()
        if tags is None:
            raise unreadable(raw)
        return TagSet(np.array(sorted(tags)), frozenset(tags))

    def describe(self) -> str:
        return "a list of the tags that are on"

    @property
    def answers_text(self) -> bool:
        return self.text


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(SUREST, 1 - SUREST)
    return np.asarray(np.log(clipped / (1 - clipped)))
