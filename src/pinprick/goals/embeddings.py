"""Goals for embeddings, which are compared by their cosine."""

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.space import Array
from pinprick.data.dataset import Case
from pinprick.goals.base import REFERENCE, Aim, Answer, Assessment, Goal, Skip, Wishes
from pinprick.goals.values import check_shape, refuse_classes
from pinprick.readings.base import Prediction

DEFAULT_THRESHOLD = 0.5
"""Near where face matchers commonly work. A system's own threshold is better."""


class Unmatch(Goal[Prediction, Array]):
    """An input no longer matches its own clean embedding."""

    sees_scores = True
    measure = "cosine"

    def __init__(self, wishes: Wishes) -> None:
        refuse_classes(wishes, "tolerance fooled_at", "an embedding")
        stated = wishes.options.threshold
        self.threshold = DEFAULT_THRESHOLD if stated is None else stated
        if not -1 < self.threshold < 1:
            raise InputError(f"--threshold is a cosine here, between -1 and 1, not {stated:g}")

    def describe(self) -> str:
        return f"its cosine with the clean one falling below {self.threshold:g}"

    def expect(self, case: Case, clean: Prediction) -> Array | Skip:
        return (
            _unit(clean.values) if clean.values.any() else Skip("skipped", "its embedding is zero")
        )

    def assess(self, expected: Array, new: Prediction) -> Assessment:
        check_shape(direction := _unit(new.values), expected)
        cosine = float(direction @ expected)
        failed = cosine < self.threshold
        return Assessment(
            Answer(failed, loss=cosine - self.threshold, output=new.values), failed, cosine
        )


class Match(Unmatch):
    """An input comes to match a reference that it did not."""

    def __init__(self, wishes: Wishes) -> None:
        super().__init__(wishes)
        assert wishes.references is not None
        self.references = np.stack([_unit(reference) for reference in wishes.references])

    def describe(self) -> str:
        count = len(self.references)
        which = (
            "the reference" if count == 1 else f"any of {count:,} references that it did not match"
        )
        return f"its cosine with {which} reaching {self.threshold:g}"

    def expect(self, case: Case, clean: Prediction) -> Array | Skip:
        check_shape(direction := _unit(clean.values), self.references[0])
        others = self.references[self.references @ direction < self.threshold]
        return others if len(others) else Skip("skipped", "it matches the reference already")

    def assess(self, expected: Array, new: Prediction) -> Assessment:
        check_shape(direction := _unit(new.values), expected[0])
        cosine = float((expected @ direction).max())
        failed = cosine >= self.threshold
        answer = Answer(failed, loss=self.threshold - cosine, output=new.values)
        return Assessment(answer, failed, cosine)

    def aim(self, expected: Array) -> Aim:
        return Aim(toward=(REFERENCE,))


def for_embedding(wishes: Wishes) -> Unmatch:
    return (Unmatch if wishes.references is None else Match)(wishes)


def _unit(values: Array) -> Array:
    flat = values.ravel().astype(np.float64)
    return np.asarray(flat / (np.linalg.norm(flat) or 1))
