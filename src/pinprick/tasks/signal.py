"""Any array out. The damage is its relative change."""

from dataclasses import dataclass

import numpy as np

from pinprick.data.dataset import Sample
from pinprick.errors import SampleError
from pinprick.norms import length
from pinprick.space import Array
from pinprick.tasks.base import Answer, Judge, Task, Verdict


@dataclass(frozen=True)
class Signal(Task):
    name = "signal"

    fooled_at: float

    @property
    def has_scores(self) -> bool:
        return True

    @property
    def measure(self) -> str:
        return "fidelity"

    def judge(self, sample: Sample, clean: Array) -> Judge:
        return _ChangeJudge(self.fooled_at, clean)


class _ChangeJudge:
    def __init__(self, fooled_at: float, clean: Array) -> None:
        self.fooled_at, self.reference = fooled_at, np.atleast_1d(clean).astype(np.float64)
        self.size = length(self.reference)
        self.clean = self(clean)

    def __call__(self, output: Array) -> Verdict:
        output = np.atleast_1d(output)
        if output.shape != self.reference.shape or not np.isfinite(output).all():
            raise SampleError("the model returned NaN or infinity, or an output of another shape")
        change = length(output - self.reference)
        relative = change / self.size if self.size else float(change > 0)
        score = max(0.0, 1 - relative)
        fooled = score <= self.fooled_at
        return Verdict(Answer(fooled, loss=1 - relative, output=output), fooled, score)
