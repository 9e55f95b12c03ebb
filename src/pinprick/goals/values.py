"""Goals for quantities: a regression drifts, or a signal degrades."""

from typing import NamedTuple

import numpy as np

from pinprick.core.balls import length
from pinprick.core.errors import InputError, SampleError
from pinprick.core.settings import refuse_unused
from pinprick.core.space import Array
from pinprick.data.dataset import Case
from pinprick.goals.base import (
    DEFAULT_FOOLED_AT,
    Answer,
    Assessment,
    Goal,
    Stop,
    Wishes,
    percent,
)
from pinprick.goals.tolerances import Tolerance
from pinprick.readings.base import Prediction

DEFAULT_TOLERANCE = "10%"
CLASS_OPTIONS = "only_class target abstain top_k ignore"
MOST_VALUES_SHOWN = 6


class Expected(NamedTuple):
    values: Array
    scale: Array | float
    """What a change is divided by."""


class Drift(Goal[Prediction, Expected]):
    sees_scores = True
    measure = "change"

    def __init__(self, wishes: Wishes) -> None:
        refuse_classes(wishes, "threshold reference fooled_at", "a regression")
        self.tolerance = Tolerance.parse(wishes.options.tolerance or DEFAULT_TOLERANCE)

    def describe(self) -> str:
        amount, is_share = self.tolerance
        distance = f"{percent(amount)} of its clean size" if is_share else f"{amount:g}"
        return f"any value moving by more than {distance}"

    def expect(self, case: Case, clean: Prediction) -> Expected:
        values = clean.values.astype(np.float64)
        allowed = self.tolerance.amount * (np.abs(values) if self.tolerance.is_share else 1)
        return Expected(values, np.maximum(allowed, np.finfo(np.float32).tiny))

    def assess(self, expected: Expected, new: Prediction) -> Assessment:
        change = np.abs(difference(new.values, expected.values))
        loss = 1 - float((change / expected.scale).max())
        answer = Answer(loss < 0, _written(new.values), loss, output=new.values)
        return Assessment(answer, loss < 0, float(change.max()))

    def report_arrays(self, expected: Expected, new: Prediction) -> dict[str, Array]:
        return {"values_clean": expected.values, "values": new.values}


class Degrade(Goal[Prediction, Expected]):
    """The score is 1 less the relative change of the whole output."""

    stops = Stop.WORST_CASE
    sees_scores = True
    measure = "fidelity"

    def __init__(self, wishes: Wishes) -> None:
        refuse_classes(wishes, "threshold tolerance reference", "a signal")
        stated = wishes.options.fooled_at
        self.fooled_at = DEFAULT_FOOLED_AT if stated is None else stated

    def describe(self) -> str:
        return f"a change of {percent(1 - self.fooled_at)} of its length"

    def expect(self, case: Case, clean: Prediction) -> Expected:
        values = clean.values.astype(np.float64)
        return Expected(values, length(values))

    def assess(self, expected: Expected, new: Prediction) -> Assessment:
        change = length(difference(new.values, expected.values))
        relative = float(change / expected.scale) if expected.scale else float(change > 0)
        score = max(0.0, 1 - relative)
        failed = score <= self.fooled_at
        return Assessment(Answer(failed, loss=1 - relative, output=new.values), failed, score)


def difference(new: Array, clean: Array) -> Array:
    check_shape(new, clean)
    return np.asarray(new - clean)


def check_shape(new: Array, clean: Array) -> None:
    if new.shape != clean.shape:
        raise SampleError(f"the model's output changed shape, from {clean.shape} to {new.shape}")


def refuse_classes(wishes: Wishes, other_options: str, subject: str) -> None:
    refuse_unused(wishes.options, f"{CLASS_OPTIONS} {other_options}", subject)
    wishes.refuse_targets(subject)
    if wishes.names_given:
        raise InputError(f"--classes has no effect on {subject}")


def _written(values: Array) -> str:
    shown = [f"{value:.6g}" for value in values.flat[:MOST_VALUES_SHOWN].tolist()]
    return " ".join(shown) + " ..." * (values.size > MOST_VALUES_SHOWN)
