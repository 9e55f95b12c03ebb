"""A goal says what failure is: it holds each new prediction against what was expected."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import ClassVar, Literal, NamedTuple

from pinprick.core.errors import InputError
from pinprick.core.labels import Classes, ClassNames, Label, Truth
from pinprick.core.scenes import Scene
from pinprick.core.settings import GoalOptions
from pinprick.core.space import Array
from pinprick.data.dataset import Case
from pinprick.readings.base import Prediction, Reading

DEFAULT_FOOLED_AT = 0.5
REFERENCE = "reference"
"""The class under which --reference inputs are filed as donors."""


class Stop(Enum):
    FIRST_FAILURE = "first failure"
    WORST_CASE = "worst case"
    """The whole budget is spent, and the lowest score is kept."""


class Objects(NamedTuple):
    """A detector's objects that are at stake, which are the same in every answer for an input."""

    corners: Array
    strengths: Array
    """0 for one that has given way; otherwise from 1/2 to 1, as it is more firmly held."""


@dataclass(frozen=True, slots=True)
class Answer:
    """What an attack learns from one query."""

    fooled: bool
    label: Label | None = None
    loss: float | None = None
    """Falls as the attack gains: a margin, or the agreement with the clean output."""
    labels: Array | None = None
    """A segmentation, on the input's grid."""
    output: Array | None = None
    """The raw scores."""
    objects: Objects | None = None


@dataclass(frozen=True, slots=True)
class Assessment:
    """What the engine learns from one query. Only `answer` may reach an attack."""

    answer: Answer
    failed: bool
    score: float | None = None
    """For the report, in the goal's `measure`."""
    moved: bool = False
    """The answer is not the clean one, which shows that the model can give another."""
    is_worst: bool = False
    """No answer could score lower, so further queries would be wasted."""
    unscored: Answer | None = None
    """The answer for an attack that sees no scores, if dropping the loss would not make it."""


class Aim(NamedTuple):
    """The classes or tags that an attack should leave, and any that it must reach."""

    away: tuple[Label, ...] = ()
    toward: tuple[Label, ...] = ()


@dataclass(frozen=True)
class Skip:
    """Why an input is not attacked."""

    status: Literal["misclassified", "skipped"]
    reason: str | None = None
    answer: Label | None = None
    label: Label | None = None


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """All that a goal is built from."""

    reading: Reading
    options: GoalOptions
    labels: set[Truth] = field(default_factory=set)
    class_names: ClassNames | None = None
    names_given: bool = False
    """Whether the names are the user's, and not the model's own."""
    has_targets: bool = False
    """Whether the data gives each input a target of its own."""
    has_masks: bool = False
    true_classes: set[Label] | None = None
    """The classes of the true boxes, if there are any boxes."""
    skips_background: bool = False
    references: Array | None = None
    """The model's outputs for --reference, one a row."""

    def classes(self, labels: set[Label]) -> Classes:
        reading = self.reading
        names = self.class_names or reading.name_classes(self.labels)
        return Classes.of(labels, names, reading.class_count, reading.answers_text)

    def refuse_targets(self, subject: str) -> None:
        if self.has_targets:
            raise InputError(
                f"a `target` column has no effect on {subject}; if it is the truth, head it `label`"
            )


class Goal[P: Prediction, Expected](ABC):
    stops: ClassVar[Stop] = Stop.FIRST_FAILURE
    sees_scores: ClassVar[bool] = False
    """Whether attacks see the scores by default, since the output is nothing else."""
    loss_from_labels: ClassVar[bool] = False
    """Whether the loss tells an attack nothing that the labels do not."""
    measures_accuracy: ClassVar[bool] = False
    """Whether each labelled input is simply right or wrong."""

    classes: Classes = Classes()
    measure: str = "accuracy"
    """What the score is called."""

    @abstractmethod
    def describe(self) -> str:
        """Completes "failure is"."""

    @abstractmethod
    def expect(self, case: Case, clean: P) -> Expected | Skip:
        """What the answers for this input are held against, or why it cannot be attacked."""

    @abstractmethod
    def assess(self, expected: Expected, new: P) -> Assessment: ...

    def truth(self, label: Truth) -> Truth | None:
        """One of the data's labels in the model's terms, or None if this goal has no use for it."""
        return None

    def selects(self, truth: Truth | None) -> bool:
        """Whether an input with this label is worth its clean query."""
        return True

    def label(self, expected: Expected, clean: Assessment) -> Label | None:
        """What the answer should be, for the report."""
        return clean.answer.label

    def kind(self, expected: Expected, clean: Assessment) -> str:
        """Inputs of one kind are likely to fail in the same way, so they learn from each other."""
        return "None"

    def aim(self, expected: Expected) -> Aim:
        return Aim()

    def repeats(self, before: Assessment, now: Assessment) -> bool:
        """Whether two answers to one row, which both failed or both did not, are the same."""
        return True

    def by_class(self, expected: Expected, new: P) -> dict[Label, bool]:
        """The classes at stake in this input, and whether each has failed."""
        return {}

    def report_arrays(self, expected: Expected, new: P) -> dict[str, Array]:
        """What the report draws beside an example."""
        return {}

    def scene(self, case: Case, clean: P, new: P) -> Scene | None:
        """The objects in the input and in its example, for a goal that has any."""
        return None

    def shown(self, assessment: Assessment, with_scores: bool) -> Answer:
        answer = assessment.answer
        if with_scores:
            return answer
        answer = assessment.unscored or answer
        return replace(answer, loss=answer.loss if self.loss_from_labels else None, output=None)


def percent(share: float) -> str:
    return f"{share * 100:g}%"
