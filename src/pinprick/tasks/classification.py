"""One label for each input, from labels, scores, a single sigmoid or a top-k list."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pinprick.data.dataset import Sample
from pinprick.data.labels import Label, same
from pinprick.errors import InputError, SampleError
from pinprick.space import Array
from pinprick.tasks.base import Answer, Judge, Task, Verdict, checked

SMALLEST_PROBABILITY = 1e-38


@dataclass(frozen=True)
class Classification(Task):
    name = "classification"
    dense = False

    form: Literal["label", "one-hot", "single", "scores", "top-k"]
    count: int | None = None
    """How many classes there are, if the output shows it."""
    answers_text: bool = False
    threshold: float = 0.5
    guessed_threshold: bool = False

    @classmethod
    def of(cls, outputs: list[Array], threshold: float | None) -> "Classification":
        first = outputs[0]
        if first.dtype.names:
            return cls("top-k", answers_text=first["label"].dtype.kind == "U")
        if first.dtype.kind == "U":
            return cls("label", answers_text=True)
        values = np.stack([output.ravel() for output in outputs]).astype(float)
        if first.size == 1:
            whole = (values == values.round()).all() and values.min() >= 0 and values.max() > 1
            if threshold is None and (first.dtype.kind != "f" or whole):
                return cls("label")
            guess = 0.5 if values.min() >= 0 and values.max() <= 1 else 0.0
            return cls(
                "single", 2, False, guess if threshold is None else threshold, threshold is None
            )
        if first.dtype.kind != "f" and np.isin(values, (0, 1)).all() and first.size > 2:
            return cls("one-hot", first.size)
        distinct = all(len(set(row)) == len(row) for row in values)
        if first.dtype.kind == "i" and distinct and 1 < values.max() < 1e5 and values.min() >= 0:
            raise InputError(
                "the model returns rows of integers, which could be ranked classes or scores. "
                "Return only the top class, or the scores as floats."
            )
        return cls("scores", first.size)

    @property
    def has_scores(self) -> bool:
        return self.form in ("single", "scores", "top-k")

    @property
    def measure(self) -> str:
        return "accuracy"

    def judge(self, sample: Sample, clean: Array) -> Judge:
        return _LabelJudge(self, sample.label, clean)

    def label(self, output: Array) -> Label:
        checked(output, output)
        if self.count and output.size != (1 if self.form == "single" else self.count):
            raise SampleError(f"the model's output changed shape, to {output.shape}")
        if self.form == "top-k":
            label: Label = output["label"][output["score"].argmax()].item()
            return label
        if self.form == "single":
            return int(self._above_threshold(output) > 0)
        if self.form != "label":
            return int(output.argmax())
        if self.answers_text:
            return str(output.flat[0])
        if output.item() % 1:
            raise SampleError(f"the model returned {output.item()}, where it had given labels")
        return int(output.item())

    def margin(self, output: Array, reference: Label) -> float | None:
        """How far the reference leads the best other class."""
        if not self.has_scores:
            return None
        if self.form == "single":
            return self._above_threshold(output) * (1 if reference else -1)
        if self.form == "top-k":
            scores, own = output["score"], output["label"] == reference
        else:
            scores, own = output.ravel(), np.arange(output.size) == reference
        if not own.any() or own.all():  # A list may hold only one of the two.
            return float(scores.max()) * (1 if own.any() else -1)
        ahead, behind = float(scores[own].max()), float(scores[~own].max())
        if scores.min() >= 0 and scores.max() <= 1:  # Probabilities saturate; their logs do not.
            ahead, behind = np.log(np.maximum([ahead, behind], SMALLEST_PROBABILITY))
        return float(ahead - behind)

    def _above_threshold(self, output: Array) -> float:
        value = float(output.item())
        if self.guessed_threshold and self.threshold == 0.5 and not 0 <= value <= 1:
            raise InputError(
                f"the model's single output looked like a probability, but it returned {value:g}. "
                "If it is a logit, pass --threshold 0; if a label, return it as an integer."
            )
        return value - self.threshold


class _LabelJudge:
    def __init__(self, task: Classification, truth: Label | None, clean: Array) -> None:
        self.task = task
        answered = task.label(clean)
        self.reference = answered if truth is None or same(truth, answered) else truth
        self.clean = self(clean)

    def __call__(self, output: Array) -> Verdict:
        label = self.task.label(output)
        fooled = label != self.reference
        loss = self.task.margin(output, self.reference)
        return Verdict(Answer(fooled, label, loss, output=output), fooled)
