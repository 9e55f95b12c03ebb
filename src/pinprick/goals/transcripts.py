"""The goal for transcribers: the word error rate rises."""

import functools
from typing import Any, NamedTuple

from pinprick.core.labels import Truth
from pinprick.data.dataset import Case
from pinprick.goals.base import Answer, Assessment, Goal, Skip, Wishes, percent
from pinprick.goals.tolerances import Tolerance
from pinprick.goals.values import refuse_classes
from pinprick.readings.text import Transcript

ROUNDING = 1e-9


class Expected(NamedTuple):
    reference: str
    """The true transcript, or else the clean one."""
    clean: str
    clean_error: float


class Mishear(Goal[Transcript, Expected]):
    measure = "word error rate"

    def __init__(self, wishes: Wishes) -> None:
        refuse_classes(wishes, "threshold reference fooled_at", "a transcript")
        self.tolerance = Tolerance.parse(wishes.options.tolerance or "0").amount
        self.labelled = bool(wishes.labels)

    def describe(self) -> str:
        against = "the labels" if self.labelled else "the clean transcript"
        margin = f" by more than {percent(self.tolerance)}" if self.tolerance else " at all"
        return f"the word error rate against {against} rising{margin}, case and punctuation aside"

    def truth(self, label: Truth) -> str:
        return str(label)

    def expect(self, case: Case, clean: Transcript) -> Expected | Skip:
        reference = clean.text if case.label is None else str(case.label)
        if (error := word_error_rate(reference, clean.text)) >= 1:
            return Skip("misclassified", answer=clean.text)
        return Expected(reference, clean.text, error)

    def assess(self, expected: Expected, new: Transcript) -> Assessment:
        error = word_error_rate(expected.reference, new.text)
        failed = error - expected.clean_error > self.tolerance + ROUNDING
        return Assessment(Answer(failed, new.text), failed, error)


def word_error_rate(reference: str, text: str) -> float:
    import jiwer

    return float(jiwer.wer(reference, text, _as_words(), _as_words()))


@functools.cache
def _as_words() -> Any:
    """Made on first use, because listing Unicode's punctuation takes a third of a second."""
    import jiwer

    spaces = jiwer.SubstituteRegexes({r"\s+": " "})
    steps = [jiwer.ToLowerCase(), jiwer.RemovePunctuation(), spaces, jiwer.Strip()]
    return jiwer.Compose([*steps, jiwer.ReduceToListOfListOfWords()])
