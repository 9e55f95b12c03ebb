"""A label for each pixel or voxel, scored by Dice or mean IoU."""

from dataclasses import dataclass

import numpy as np

from pinprick.data.dataset import Sample
from pinprick.errors import InputError, SampleError
from pinprick.settings import Test
from pinprick.space import Array, Space
from pinprick.tasks.base import Answer, Judge, Task, Verdict, checked

VOID = 255


class MaskError(SampleError):
    """A mask does not fit the model."""


@dataclass(frozen=True)
class Segmentation(Task):
    name = "segmentation"

    class_axis: int | None
    classes: int | None
    """Unknown for a map of several labels."""
    threshold: float | None
    """For a single map of scores."""
    only_class: int | None
    ignore: int | None
    fooled_at: float

    @classmethod
    def of(cls, outputs: list[Array], space: Space, test: Test) -> "Segmentation":
        first = outputs[0]
        axis = find_class_axis(first.shape, space)
        planes = 1 if axis is None else first.shape[axis]
        low, high = min(map(np.min, outputs)), max(map(np.max, outputs))
        whole = all((output == np.rint(output * 1.0)).all() for output in outputs)
        classes, threshold = planes, test.threshold
        if planes == 1 and whole and low >= 0 and high > 1 and threshold is None:
            binary = all(np.isin(output, (0, VOID)).all() for output in outputs)
            classes = 2 if binary else 0
        elif planes == 1:
            classes = 2
            if threshold is None and first.dtype.kind == "f":
                threshold = 0.5 if low >= 0 and high <= 1 else 0.0
        if test.only_class is not None and planes > 1 and test.only_class >= planes:
            raise InputError(f"--only-class {test.only_class}: the model has {planes} classes")
        return cls(axis, classes or None, threshold, test.only_class, test.ignore, test.fooled_at)

    @property
    def has_scores(self) -> bool:
        return self.threshold is not None or self.class_axis is not None

    @property
    def binary(self) -> bool:
        return self.classes == 2 or self.only_class is not None

    @property
    def measure(self) -> str:
        return "Dice" if self.binary else "mIoU"

    def judge(self, sample: Sample, clean: Array) -> Judge:
        return _MapJudge(self, sample, clean)

    def labels(self, output: Array, extent: tuple[int, ...]) -> Array:
        """The predicted map on the input's grid: true and false, if one class is scored."""
        planes = (
            output[None] if self.class_axis is None else np.moveaxis(output, self.class_axis, 0)
        )
        if len(planes) > 1:
            found = _first_largest(planes)
        else:
            found = planes[0] if self.threshold is None else planes[0] > self.threshold
        if self.only_class is not None and (len(planes) > 1 or self.classes is None):
            found = found == self.only_class
        found = found.astype(bool if self.binary else np.int32, copy=False)
        for axis, (have, want) in enumerate(zip(found.shape, extent, strict=True)):
            if have != want:
                found = found.take((2 * np.arange(want) + 1) * have // (2 * want), axis)
        return found

    def truth(self, mask: Array) -> tuple[Array, Array]:
        """The mask in the terms of `labels`, and where it is scored."""
        present = set(np.unique(mask).tolist()) - {self.ignore}
        black_and_white = self.classes == 2 and present <= {0, VOID}
        scored = mask != self.ignore if self.ignore is not None else np.ones(mask.shape, bool)
        if black_and_white and self.only_class in (None, 1):
            return mask == VOID, scored
        if self.only_class != VOID and (self.classes or 0) <= VOID:
            scored &= mask != VOID
            present -= {VOID}
        if self.only_class is not None:
            return mask == self.only_class, scored
        if strays := [v for v in present if v < 0 or (self.classes and v >= self.classes)]:
            raise MaskError(
                f"a mask holds the value {max(strays)}, which is none of the model's classes. "
                "Name the value to skip with --ignore, or the one to score with --only-class."
            )
        return (mask == 1 if self.binary else mask), scored

    def overlap(self, found: Array, truth: Array) -> float:
        return dice(found, truth) if self.binary else mean_iou(found, truth)


class _MapJudge:
    def __init__(self, task: Segmentation, sample: Sample, clean: Array) -> None:
        self.task, self.like, self.extent = task, clean, sample.loaded.space.extent
        self.reference = task.labels(checked(clean, clean), self.extent)
        self.truth = None
        if sample.mask is not None:
            truth, self.scored = task.truth(sample.mask)
            self.truth = truth[self.scored]
        self.clean_score = self._score(self.reference, 1.0)
        self.clean = self(clean)

    def __call__(self, output: Array) -> Verdict:
        labels = self.task.labels(checked(output, self.like), self.extent)
        agreement = self.task.overlap(labels, self.reference)
        score = self._score(labels, agreement)
        fooled = self.clean_score > 0 and score <= self.task.fooled_at * self.clean_score
        answer = Answer(agreement <= self.task.fooled_at, None, agreement, labels, output)
        return Verdict(answer, fooled, score)

    def _score(self, labels: Array, agreement: float) -> float:
        return (
            agreement if self.truth is None else self.task.overlap(labels[self.scored], self.truth)
        )


def dice(found: Array, truth: Array) -> float:
    """Two empty masks agree perfectly."""
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return float(2 * np.count_nonzero(found & truth) / total) if total else 1.0


def mean_iou(found: Array, truth: Array) -> float:
    """Over the classes that either map holds."""
    if not truth.size:
        return 1.0
    if found.min() < 0:
        raise SampleError("the model returned a negative class")
    count = int(max(found.max(), truth.max())) + 1
    both = np.bincount(truth[found == truth], minlength=count)
    either = sum(np.bincount(m.ravel(), minlength=count) for m in (found, truth)) - both
    return float((both[either > 0] / either[either > 0]).mean())


def find_class_axis(shape: tuple[int, ...], space: Space) -> int | None:
    """The axis without which the output is most nearly a scaled copy of the input's grid."""
    extent = space.extent
    if len(shape) == len(extent):
        return None
    if len(shape) != len(extent) + 1:
        raise InputError(f"an output of shape {shape} is not a map of an input of {space.shape}")

    def distortion(axis: int) -> tuple[float, float]:
        ratios = np.log(np.delete(shape, axis) / extent)
        return float(np.ptp(ratios).round(1)), float(np.abs(ratios).sum())

    return min((0, len(shape) - 1, *([1] if len(shape) == 4 else [])), key=distortion)


def _first_largest(planes: Array) -> Array:
    """`argmax` over the first axis, which NumPy does slowly when that axis is not contiguous."""
    if planes.strides[0] == planes.itemsize or len(planes) > 255:
        return np.asarray(planes.argmax(axis=0))
    countdown = np.arange(len(planes), 0, -1, dtype=np.uint8).reshape(-1, *[1] * planes[0].ndim)
    return np.asarray(len(planes) - ((planes == planes.max(axis=0)) * countdown).max(axis=0))
