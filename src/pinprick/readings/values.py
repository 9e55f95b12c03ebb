"""Readings whose numbers are quantities, and not evidence for classes."""

import numpy as np

from pinprick.core.errors import SampleError
from pinprick.core.space import Space
from pinprick.readings.base import (
    Evidence,
    Prediction,
    Raw,
    Reading,
    UnclearOutputError,
    as_array,
    numbers,
    quoted,
    unwrapped,
)


class Quantities(Reading, frozen=True):
    def __call__(self, raw: Raw, space: Space) -> Prediction:
        values = np.atleast_1d(numbers(raw))
        if not np.isfinite(values.min()):
            raise SampleError("the model returned NaN or infinity")
        return Prediction(values)

    @classmethod
    def settle(cls, evidence: Evidence) -> Reading:
        if as_array(unwrapped(first := evidence.outputs[0])) is None:
            raise UnclearOutputError(
                f"--task {cls.task} needs numbers, but the model returned {quoted(first)}. "
                "If they are one part of that, name it with --output."
            )
        return cls()


class Values(Quantities, frozen=True):
    task = "regression"

    def describe(self) -> str:
        return "the values of a regression"


class Embedding(Quantities, frozen=True):
    task = "embedding"

    def describe(self) -> str:
        return "an embedding"


class Signal(Quantities, frozen=True):
    task = "signal"

    def describe(self) -> str:
        return "a signal"
