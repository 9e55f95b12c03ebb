"""Settling on a reading. It is shown by evidence, or else the user is asked for it."""

from collections.abc import Callable

import numpy as np

from pinprick.core.settings import Task
from pinprick.readings import forms
from pinprick.readings.base import Evidence, Reading, UnclearOutputError, as_array, unwrapped
from pinprick.readings.masks import is_named_masks
from pinprick.readings.settling import boxes, classes, maps
from pinprick.readings.text import Text, is_transcript
from pinprick.readings.values import Embedding, Signal, Values

SETTLERS: dict[Task, Callable[[Evidence], Reading]] = {
    "classification": classes.settle,
    "multilabel": classes.settle,
    "regression": Values.settle,
    "embedding": Embedding.settle,
    "transcript": Text.settle,
    "segmentation": maps.settle,
    "detection": boxes.settle,
    "signal": Signal.settle,
}


def settle(evidence: Evidence) -> Reading:
    """Raises `UnclearOutputError`, which names the option to give, if the evidence falls short."""
    outputs = [*evidence.outputs, *evidence.far_outputs]
    if evidence.task != "detection" and any(boxes.holds_boxes(raw, evidence) for raw in outputs):
        if evidence.task:  # Read as anything else, boxes would seem never to change.
            raise UnclearOutputError(
                f"the model returns boxes, so its task is detection, not {evidence.task}"
            )
        return boxes.settle(evidence)
    return SETTLERS[evidence.task or _usual_task(evidence)](evidence)


def _usual_task(evidence: Evidence) -> Task:
    """What the form of the output suggests. Settling on that task still weighs the values."""
    if any(map(is_named_masks, evidence.outputs)):
        return "segmentation"
    if is_transcript(evidence):
        return "transcript"
    if any(isinstance(label, float) for label in evidence.all_labels):
        return "regression"
    first = evidence.outputs[0]
    array = None if forms.as_scored(first) is not None else as_array(unwrapped(first))
    if array is None or np.squeeze(array).ndim <= 1:
        return "classification"
    return maps.task_of(array, evidence.space)
