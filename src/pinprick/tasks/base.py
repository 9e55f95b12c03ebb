"""What a task is: a way to read a model's raw output as an answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from pinprick.data.dataset import Sample
from pinprick.data.labels import Label
from pinprick.errors import SampleError
from pinprick.space import Array


@dataclass(frozen=True, slots=True)
class Answer:
    """What an attack learns from one query."""

    fooled: bool
    label: Label | None = None
    loss: float | None = None
    """Falls as the attack gains: the margin, or a dense output's agreement with the clean one."""
    labels: Array | None = None
    """A segmentation, on the input's grid."""
    output: Array | None = None
    """The raw scores."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the engine learns from one query. Only `answer` may reach an attack."""

    answer: Answer
    fooled: bool
    score: float | None = None

    def shown(self, scores: bool) -> Answer:
        if scores:
            return self.answer
        loss = None if self.answer.labels is None else self.answer.loss
        return replace(self.answer, loss=loss, output=None)


class Judge(Protocol):
    """Judges the outputs for one input."""

    clean: Verdict

    def __call__(self, output: Array) -> Verdict: ...


class Task(ABC):
    name: ClassVar[str]
    dense: ClassVar[bool] = True

    @property
    @abstractmethod
    def has_scores(self) -> bool: ...

    @property
    @abstractmethod
    def measure(self) -> str:
        """What the score is called."""

    @abstractmethod
    def judge(self, sample: Sample, clean: Array) -> Judge: ...


def checked(output: Array, like: Array) -> Array:
    if output.shape != like.shape and not output.dtype.names:
        raise SampleError(f"the model's output changed shape, from {like.shape} to {output.shape}")
    values = output["score"] if output.dtype.names else output
    # Log-probabilities may be minus infinity, so long as one is not.
    if values.dtype.kind == "f" and not np.isfinite(values.max()):
        raise SampleError("the model returned NaN or infinity")
    return output
