"""Raw output -> answer, and working out which task a model performs."""

import numpy as np

from pinprick.errors import InputError
from pinprick.settings import Test
from pinprick.space import MOST_CHANNELS, Array, Space
from pinprick.tasks.base import Task
from pinprick.tasks.classification import Classification
from pinprick.tasks.segmentation import Segmentation, find_class_axis
from pinprick.tasks.signal import Signal

TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Segmentation, Signal)}


def choose_task(outputs: list[Array], space: Space, test: Test, has_masks: bool) -> Task:
    """The task, from what the model answered for a few clean inputs."""
    first = outputs[0]
    name = test.task or ("segmentation" if has_masks else _infer(first, space))
    if has_masks and name != "segmentation":
        raise InputError(f"--masks is for segmentation, not {name}")
    if name == "classification":
        if np.squeeze(first).ndim > 1:
            raise InputError(f"an output of shape {first.shape} is not a label or a row of scores")
        return Classification.of(outputs, test.threshold)
    if first.dtype.kind not in "uifb":
        raise InputError(f"{name} needs an array of numbers, but the model returns labels")
    return (
        Segmentation.of(outputs, space, test) if name == "segmentation" else Signal(test.fooled_at)
    )


def leaves_doubt(output: Array) -> bool:
    """Whether one output is too little to tell probabilities, logits and labels apart."""
    if output.dtype.kind not in "uif":
        return False
    if output.size == 1:
        return output.dtype.kind == "f" and output.item() >= 0
    return output.ndim > 1 and output.min() >= 0 and output.max() <= 1


def _infer(output: Array, space: Space) -> str:
    if np.squeeze(output).ndim <= 1:
        return "classification"
    if len(space.extent) == 1 or output.ndim - len(space.extent) not in (0, 1):
        return "signal"
    axis = find_class_axis(output.shape, space)
    planes = 1 if axis is None else output.shape[axis]
    if output.dtype.kind != "f":
        segments = planes == 1 and len(np.unique(output)) <= 32
    elif planes == 1:
        decided = np.mean((output < 0.1) | (output > 0.9))
        segments = output.min() >= 0 and output.max() <= 1 and decided > 0.8
    else:
        segments = planes > MOST_CHANNELS or np.allclose(output.sum(axis), 1, atol=1e-3)
    if segments:
        return "segmentation"
    raise InputError(
        f"an output of shape {output.shape} could be class scores or a signal, such as depth or a "
        "restored image. Say which with --task segmentation or --task signal."
    )
