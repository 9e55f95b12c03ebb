"""A reading says what a model's output means: it turns one row's raw output into a prediction."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec
import numpy as np

from pinprick.core.boxes import Boxes
from pinprick.core.errors import InputError, SampleError
from pinprick.core.labels import ClassNames, Label, Truth
from pinprick.core.optics import DetectorHints
from pinprick.core.settings import Task
from pinprick.core.space import Array, Space

type Raw = Any
"""One row's output as plain data: a nest of lists, dicts, text, numbers and arrays."""
LONGEST_QUOTE = 120


class UnclearOutputError(InputError):
    """The output has no one meaning, or not the one that was settled. It names the option."""


@dataclass(frozen=True, slots=True)
class Prediction:
    values: Array
    """What lies behind the answer. Attacks that see scores get it, and repeats must match it."""

    @property
    def classes(self) -> tuple[Label, ...]:
        """The class or tags that it names."""
        return ()


class Reading(msgspec.Struct, frozen=True, tag=True):
    """Settled once, stored with the run, and checked against every answer."""

    task: ClassVar[Task]

    def __call__(self, raw: Raw, space: Space) -> Prediction:
        raise NotImplementedError

    def describe(self) -> str:
        """Completes "The output is read as"."""
        raise NotImplementedError

    @property
    def has_scores(self) -> bool:
        return True

    @property
    def is_provisional(self) -> bool:
        """Whether a few more clean answers could show another reading to be the right one."""
        return False

    @property
    def class_count(self) -> int | None:
        return None

    @property
    def answers_text(self) -> bool:
        """Whether it names its classes, instead of numbering them."""
        return False

    def name_classes(self, labels: set[Truth]) -> ClassNames | None:
        """The classes' names, if the output itself shows them."""
        return None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that may decide a reading."""

    outputs: list[Raw]
    """For a few clean inputs."""
    space: Space
    task: Task | None = None
    """As the user or the model's metadata states it."""
    threshold: float | None = None
    labels: list[Truth | None] = field(default_factory=list)
    """For the same inputs."""
    all_labels: set[Truth] = field(default_factory=set)
    class_names: ClassNames | None = None
    refusals: tuple[Label, ...] = ()
    far_outputs: list[Raw] = field(default_factory=list)
    """For inputs far from the data."""
    detector: DetectorHints = field(default_factory=DetectorHints)
    categories: dict[int, str] = field(default_factory=dict)
    """The ids and names of the true boxes' classes."""
    spaces: list[Space] = field(default_factory=list)
    true_boxes: list[Boxes | None] = field(default_factory=list)
    """These two are for the same inputs as `outputs`."""

    @property
    def shows_classes(self) -> bool:
        """Whether anything says that each input has one class."""
        return self.task == "classification" or bool(self.all_labels)


def as_array(raw: Raw) -> Array | None:
    """The output as an array of numbers, if that is what it is."""
    if isinstance(raw, np.ndarray):
        return raw if raw.dtype.kind in "uifb" else None
    if isinstance(raw, str | dict) or raw is None:
        return None
    try:
        array = np.asarray(raw)
    except ValueError:
        return None
    return array if array.dtype.kind in "uifb" and array.size else None


def numbers(raw: Raw, size: int | None = None) -> Array:
    """The output as finite numbers, from an array or from a reply that holds one thing."""
    array = as_array(unwrapped(raw))
    if array is None or (size is not None and array.size != size):
        raise unreadable(raw)
    # Log-probabilities may be minus infinity, so long as one is not.
    if array.dtype.kind == "f" and not np.isfinite(array.max()):
        raise SampleError("the model returned NaN or infinity")
    return array


def unwrapped(raw: Raw) -> Raw:
    """What a reply such as {"price": 3} holds."""
    return next(iter(raw.values())) if isinstance(raw, dict) and len(raw) == 1 else raw


def are_probabilities(values: Array) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def unreadable(raw: Raw) -> SampleError:
    return SampleError(f"the model's output changed form, to {quoted(raw)}")


def quoted(raw: Raw) -> str:
    if isinstance(raw, np.ndarray) and raw.size > 8:
        return f"an array of shape {raw.shape}"
    return repr(raw.tolist() if isinstance(raw, np.ndarray) else raw)[:LONGEST_QUOTE]
