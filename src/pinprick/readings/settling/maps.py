"""Which reading a map of the input calls for."""

from typing import Literal

import numpy as np

from pinprick.core.settings import Task
from pinprick.core.space import MOST_CHANNELS, Array, Space
from pinprick.readings.base import (
    Evidence,
    Reading,
    UnclearOutputError,
    are_probabilities,
    as_array,
    quoted,
    unwrapped,
)
from pinprick.readings.masks import WHITE, ClassMaps, LabelMap, NamedMasks, ScoreMap, is_named_masks
from pinprick.readings.settling.thresholds import adds_up_to_one, threshold_for

MOST_LABELS_IN_VIEW = 32
"""A map of whole numbers with more values than this is more likely a picture."""
DECIDED = 0.8
"""A segmenter is sure of at least this share of the pixels; a depth map or a picture is not."""


def task_of(output: Array, space: Space) -> Task:
    if len(space.extent) == 1 or output.ndim - len(space.extent) not in (0, 1):
        return "signal"
    axis = class_axis(output.shape, space)
    planes = 1 if axis is None else output.shape[axis]
    decided = are_probabilities(output) and np.mean((output < 0.1) | (output > 0.9)) > DECIDED
    if output.dtype.kind != "f":
        segments = output.dtype == bool or (
            planes == 1 and len(np.unique(output)) <= MOST_LABELS_IN_VIEW
        )
    elif planes == 1:
        segments = decided
    else:
        sums_to_one = adds_up_to_one(output, axis)
        overlapping = decided and output.shape != space.shape and planes != space.channels
        segments = planes > MOST_CHANNELS or sums_to_one or overlapping or _is_labelled_pair(output)
    if segments:
        return "segmentation"
    raise UnclearOutputError(
        f"an output of shape {output.shape} could be class scores or a signal, such as depth or a "
        "restored image. Say which with --task segmentation or --task signal."
    )


def settle(evidence: Evidence) -> Reading:
    if any(map(is_named_masks, evidence.outputs)):
        _refuse_threshold(evidence, "named masks")
        return NamedMasks(tuple(aliases[0] for aliases in evidence.class_names or ()))
    arrays = [as_array(unwrapped(raw)) for raw in evidence.outputs]
    if (first := arrays[0]) is None:
        raise UnclearOutputError(
            f"segmentation needs a map, but the model returned {quoted(evidence.outputs[0])}"
        )
    outputs = [array for array in arrays if array is not None and array.ndim == first.ndim]
    axis = class_axis(first.shape, evidence.space)
    if all(map(_is_labelled_pair, outputs)) and axis == first.ndim - 1:
        _refuse_threshold(evidence, "a map of labels")
        return _label_map([output[..., 0] for output in outputs], "last", evidence)
    if axis is not None and first.shape[axis] > 1:
        return _class_maps(outputs, axis, evidence)
    if axis not in (None, 0, first.ndim - 1):
        raise UnclearOutputError(f"drop the axis of length one from the output of {first.shape}")
    plane: Literal["first", "last"] | None = None if axis is None else "last" if axis else "first"
    whole = all(output.min() >= 0 and (output == np.rint(output * 1.0)).all() for output in outputs)
    if whole and evidence.threshold is None:
        return _label_map(outputs, plane, evidence)
    extremes = np.array([bound(output) for output in outputs for bound in (np.min, np.max)], float)
    return ScoreMap(plane, *threshold_for(extremes, evidence.threshold, "map"))


def class_axis(shape: tuple[int, ...], space: Space) -> int | None:
    """The axis without which the output is most nearly a scaled copy of the input's grid."""
    extent = space.extent
    if len(shape) == len(extent):
        return None
    if len(shape) != len(extent) + 1:
        raise UnclearOutputError(
            f"an output of shape {shape} is not a map of an input of {space.shape}"
        )

    def distortion(axis: int) -> tuple[float, float]:
        ratios = np.log(np.delete(shape, axis) / extent)
        return float(np.ptp(ratios).round(1)), float(np.abs(ratios).sum())

    return min((0, len(shape) - 1, *([1] if len(shape) == 4 else [])), key=distortion)


def _label_map(
    outputs: list[Array], plane: Literal["first", "last"] | None, evidence: Evidence
) -> Reading:
    two_values = any(all(np.isin(output, (0, on)).all() for output in outputs) for on in (1, WHITE))
    return LabelMap(plane, binary=two_values and len(evidence.class_names or ()) <= 2)


def _class_maps(outputs: list[Array], axis: int, evidence: Evidence) -> Reading:
    """Probabilities that do not add up to one are each a map of their own."""
    count = outputs[0].shape[axis]
    probabilities = all(map(are_probabilities, outputs))
    exclusive = all(adds_up_to_one(output, axis) for output in outputs)
    if evidence.threshold is not None:
        return ClassMaps(axis, count, evidence.threshold)
    if probabilities and not exclusive:
        return ClassMaps(axis, count, 0.5, assumed_probability=True)
    return ClassMaps(axis, count)


def _is_labelled_pair(output: Array) -> bool:
    """TorchServe gives each pixel its class, and then that class's probability."""
    if output.shape[-1] != 2 or output.dtype.kind != "f":
        return False
    labels, probabilities = output[..., 0], output[..., 1]
    whole = labels.min() >= 0 and (labels == np.rint(labels)).all()
    return bool(whole and probabilities.min() > 0 and probabilities.max() <= 1)


def _refuse_threshold(evidence: Evidence, subject: str) -> None:
    if evidence.threshold is not None:
        raise UnclearOutputError(f"--threshold has no effect on {subject}")
