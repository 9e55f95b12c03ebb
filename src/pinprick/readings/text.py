"""The reading of a transcript, from speech or from a picture of text."""

import re
from dataclasses import dataclass

import numpy as np

from pinprick.core.space import Space
from pinprick.readings.base import (
    Evidence,
    Prediction,
    Raw,
    Reading,
    UnclearOutputError,
    quoted,
    unreadable,
)

TEXT_KEYS = ("text", "transcript", "transcription", "generated_text")
SENTENCE = re.compile(r"(\w[\w']* ){3}\w|\w[.?!]\s*$")
"""Four words with no comma between them, or a full stop. Class names seldom have either."""


@dataclass(frozen=True, slots=True)
class Transcript(Prediction):
    text: str


class Text(Reading, frozen=True):
    task = "transcript"
    has_scores = False
    answers_text = True

    def __call__(self, raw: Raw, space: Space) -> Transcript:
        if (text := as_text(raw)) is None:
            raise unreadable(raw)
        return Transcript(np.array([text]), text)

    @classmethod
    def settle(cls, evidence: Evidence) -> Reading:
        if as_text(first := evidence.outputs[0]) is None:
            raise UnclearOutputError(
                f"--task transcript needs text, but the model returned {quoted(first)}. "
                "If it is one part of that, name it with --output."
            )
        if evidence.threshold is not None:
            raise UnclearOutputError("--threshold has no effect on a transcript; see --tolerance")
        return cls()

    def describe(self) -> str:
        return "a transcript"


def as_text(raw: Raw) -> str | None:
    if isinstance(raw, list | tuple) and len(raw) == 1:
        raw = raw[0]
    if isinstance(raw, dict):
        raw = next((raw[key] for key in TEXT_KEYS if key in raw), None)
    return raw if isinstance(raw, str) else None


def is_transcript(evidence: Evidence) -> bool:
    """Whether the reply names its text so. Raises if it only reads like one."""
    texts = [text for raw in evidence.outputs if (text := as_text(raw)) is not None]
    if not texts or evidence.class_names:
        return False
    if not isinstance(first := evidence.outputs[0], str | list | tuple):
        return len(first) == 1 or "label" not in first
    sentences = {text for text in texts if SENTENCE.search(text)}
    if 2 * len(sentences) > len(texts):
        raise UnclearOutputError(
            f"the model returns text such as {quoted(min(sentences))}, which could be a transcript "
            "or the name of a class. Say which with --task transcript or --task classification."
        )
    return False
