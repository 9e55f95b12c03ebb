"""Cheap mitigations: filters before the model, and a check on how far they move its answer."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from pinprick.assessment import changes
from pinprick.core.space import Array
from pinprick.core.stages import Stage
from pinprick.data.dataset import Case
from pinprick.engine.events import Query
from pinprick.engine.examiner import Asking
from pinprick.engine.experiment import Experiment
from pinprick.goals.base import Skip
from pinprick.readings.base import Prediction, Raw, are_probabilities
from pinprick.readings.choices import Choice

FILTERS = {
    Stage("jpeg", 75): "Save each picture as a JPEG of quality 75 first",
    Stage("median", 3): "Smooth each picture with a 3 x 3 median filter first",
    Stage("bits", 4): "Round each colour to 4 bits first",
}
CHECK = "Refuse a picture when those three filters move the model's answer"
FALSE_ALARMS = 0.05

Ask = Callable[[Query], Asking[Raw]]


@dataclass(frozen=True)
class Filter:
    stage: Stage

    def guarding(self, case: Case, experiment: Experiment) -> Ask:
        def ask(query: Query) -> Asking[Raw]:
            return (yield query._replace(row=changes.through(query.row, query.space, self.stage)))

        return ask


@dataclass(frozen=True)
class Check:
    """Feature squeezing (Xu, Evans and Qi, 2018). A refusal is no failure, as with --abstain."""

    threshold: float

    def guarding(self, case: Case, experiment: Experiment) -> Ask:
        reading, goal, space = experiment.reading, experiment.goal, case.loaded.space
        clean: Raw = None
        expected = None

        def ask(query: Query) -> Asking[Raw]:
            nonlocal clean, expected
            raw = yield query
            prediction = reading(raw, space)
            if query.purpose == "clean":
                clean, expected = raw, goal.expect(case, prediction)
            # Only a failure is worth the filters' queries: refusing any other changes nothing.
            if query.purpose != "attack" or not goal.assess(expected, prediction).failed:
                return raw
            filtered = []
            for stage in FILTERS:
                row = changes.through(query.row, space, stage)
                filtered.append(reading((yield Query(row, space, "filter")), space))
                # Each filter can only add to it.
                if suspicion(experiment, case, prediction, filtered) > self.threshold:
                    return clean
            return raw

        return ask


def suspicion(
    experiment: Experiment, case: Case, answer: Prediction, filtered: Iterable[Prediction]
) -> float:
    """How far the filters move an answer. It uses no label, as a deployed check has none."""
    if isinstance(answer, Choice):
        return sum(_moved(answer, other) for other in filtered if isinstance(other, Choice))
    goal = experiment.goal
    if isinstance(expected := goal.expect(Case(case.id, case.loaded), answer), Skip):
        return 0.0
    start, assessments = goal.assess(expected, answer), [goal.assess(expected, f) for f in filtered]
    if start.answer.loss is None:
        return float(sum(assessment.failed for assessment in assessments))
    return sum(abs(start.answer.loss - (a.answer.loss or 0)) for a in assessments)


def threshold(clean_suspicions: list[float]) -> float | None:
    """The level that new clean inputs exceed at most 5% of the time; None if too few show it."""
    rank = math.ceil((1 - FALSE_ALARMS) * (len(clean_suspicions) + 1))
    return sorted(clean_suspicions)[rank - 1] if rank <= len(clean_suspicions) else None


def _moved(before: Choice, after: Choice) -> float:
    """From 0 to 1: the share of the probability that has gone to other classes."""
    if before.scores is None or after.scores is None or before.listed or after.listed:
        return float(before.label != after.label)
    return float(np.abs(_probabilities(before.scores) - _probabilities(after.scores)).sum()) / 2


def _probabilities(scores: Array) -> Array:
    scores = scores.astype(np.float64)
    if are_probabilities(scores):
        return scores
    weights = np.exp(scores - scores.max())
    return np.asarray(weights / weights.sum())
