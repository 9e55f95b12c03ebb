"""Which reading one number, or one row of numbers, calls for."""

import numpy as np

from pinprick.core.labels import Truth, is_number
from pinprick.core.space import Array
from pinprick.readings import forms
from pinprick.readings.base import (
    Evidence,
    Raw,
    Reading,
    UnclearOutputError,
    are_probabilities,
    as_array,
    unwrapped,
)
from pinprick.readings.decisions import Labels, OneHot
from pinprick.readings.scores import Binary, Scores
from pinprick.readings.settling.thresholds import adds_up_to_one, threshold_for
from pinprick.readings.tags import TagNames, TagScores

FEWEST_IN_A_PATTERN = 4
"""Fewer numbers are sorted, or share a sign, too often by chance for that to mean anything."""
EMBEDDING_MULTIPLE = 16
"""Networks' widths are multiples of this, and numbers of classes seldom are."""
MOST_CLASSES = 100_000
LARGEST_USUAL_CLASS = 22_000
"""The whole of ImageNet has fewer."""


def settle(evidence: Evidence, name: str | None = None) -> Reading:
    """`name` is what the reply calls a lone number."""
    arrays = [array for raw in evidence.outputs if (array := _numbers(raw)) is not None]
    first = arrays[0]
    if np.squeeze(first).ndim > 1:
        raise UnclearOutputError(
            f"an output of shape {first.shape} is not a label or a row of scores"
        )
    varies = len(arrays) < len(evidence.outputs) or len({array.size for array in arrays}) > 1
    if varies and first.dtype.kind in "ui" and not isinstance(evidence.outputs[0], int | dict):
        return TagNames(text=False)
    rows = np.stack([array.ravel() for array in arrays if array.size == first.size])
    if evidence.task == "multilabel":
        return _tags(rows, evidence)
    return _single(rows[:, 0], evidence, name) if first.size == 1 else _several(rows, evidence)


def _numbers(raw: Raw) -> Array | None:
    array = as_array(unwrapped(raw))
    scored = forms.as_scored(raw) if array is None else None
    return array if scored is None else scored["score"]


def _single(values: Array, evidence: Evidence, name: str | None) -> Reading:
    if evidence.threshold is not None:
        if values.dtype == bool:
            raise UnclearOutputError("--threshold has no effect on an answer of true or false")
        return Binary(evidence.threshold, name=name)
    whole = values.dtype.kind != "f" or ((values == values.round()).all() and values.max() > 1)
    if whole and values.max() > LARGEST_USUAL_CLASS and not (name or evidence.shows_classes):
        raise UnclearOutputError(
            f"the model returns a whole number, such as {values.max():.0f}, which could be a class "
            "or a quantity. Say which with --task classification or --task regression."
        )
    if whole and not (name and values.dtype.kind in "ui" and values.max() > 1):
        return Labels(text=False, refusals=evidence.refusals)
    if are_probabilities(values) or np.isnan(values).all():
        return Binary(0.5, assumed_probability=True, name=name)
    if values.min() < 0 and (evidence.task or _signs_agree(values, evidence.labels)):
        return Binary(0.0, name=name)
    raise UnclearOutputError(
        f"the model returns one number, such as {values[0]:g}, which could be a logit, a score or "
        "a quantity. Say where it turns positive with --threshold (0 for a logit), or give "
        "--task regression with a --tolerance."
    )


def _signs_agree(values: Array, labels: list[Truth | None]) -> bool:
    """Whether two labels split the inputs as the numbers' signs do."""
    if len(labels) != len(values) or not all(isinstance(label, int | str) for label in labels):
        return False
    texts = [str(label) for label in labels]
    positive = "1" if all(map(is_number, texts)) else max(texts)
    agreement = np.mean((values > 0) == [text == positive for text in texts])
    return len(set(texts)) == 2 and bool(agreement > 0.75)


def _several(rows: Array, evidence: Evidence) -> Reading:
    count, stated = rows.shape[1], evidence.task == "classification"
    if evidence.threshold is not None:
        return _with_threshold(rows, evidence, evidence.threshold)
    if np.isin(rows, (0, 1)).all() and rows.dtype.kind != "f":
        one_hot = (rows.sum(axis=1) == 1).all() and (rows.dtype != bool or evidence.shows_classes)
        return OneHot(count) if one_hot or stated else _tags(rows, evidence)
    distinct = all(len(set(row)) == count for row in rows.tolist())
    if rows.dtype.kind == "i" and distinct and rows.min() >= 0 and rows.max() < MOST_CLASSES:
        raise UnclearOutputError(
            "the model returns rows of integers, which could be ranked classes or scores. "
            "Return only the top class, or the scores as floats; or give --task regression."
        )
    doubt = (
        None
        if stated or not np.isfinite(rows).all()
        else _against_scores(rows.astype(float), evidence)
    )
    if doubt:
        raise UnclearOutputError(
            f"the model returns {count:,} numbers that {doubt}. If they are the scores of rival "
            "classes, give --task classification."
        )
    shown = evidence.shows_classes or adds_up_to_one(rows) or count < FEWEST_IN_A_PATTERN
    return Scores(count, assumed=not shown)


def _with_threshold(rows: Array, evidence: Evidence, threshold: float) -> Reading:
    pair = rows.shape[1] == 2 and 0 < threshold < 1
    if pair and (adds_up_to_one(rows) or evidence.task):
        return Binary(threshold, columns=2)
    if are_probabilities(rows) and not evidence.task and not adds_up_to_one(rows):
        return _tags(rows, evidence)
    raise UnclearOutputError(
        f"--threshold has no effect on a choice among {rows.shape[1]:,} classes. "
        "If each number is a tag of its own, give --task multilabel."
    )


def _tags(rows: Array, evidence: Evidence) -> Reading:
    decided = rows.dtype.kind != "f" and bool(np.isin(rows, (0, 1)).all())
    threshold, assumed = threshold_for(rows, evidence.threshold, "row of tags")
    return TagScores(rows.shape[1], threshold, assumed, decided)


def _against_scores(rows: Array, evidence: Evidence) -> str | None:
    """What speaks against reading the rows as class scores, and the option that would fit."""
    count, steps = rows.shape[1], np.diff(rows, axis=1)
    patterned = count >= FEWEST_IN_A_PATTERN
    if patterned and (steps < 0).all():
        return (
            "are always in falling order, like the values of a top-k, which do not say whose they "
            "are. Return the classes too, or for a forecast give --task regression"
        )
    normalised = (
        adds_up_to_one(rows)
        or adds_up_to_one(rows / 100)
        or adds_up_to_one(np.exp(rows.clip(max=1)))
    )
    if normalised or evidence.shows_classes:
        return None
    whole = 100 if rows.max() > 50 else 1
    if are_probabilities(rows / whole):
        return (
            f"lie in 0 to {whole} but do not add up to it. For tags or frames, each with its own "
            "probability, give --task multilabel; for quantities, --task regression"
        )
    if evidence.class_names:
        return None
    if np.allclose(np.linalg.norm(rows, axis=1), 1, atol=0.01) or count % EMBEDDING_MULTIPLE == 0:
        return "look like an embedding. If they are one, give --task embedding"
    trending = ((steps > 0).all(axis=1) | (steps < 0).all(axis=1)).all()
    move_together = len(rows) > 2 and rows.mean(axis=1).std() > rows.std(axis=1).mean()
    if patterned and (rows.min() >= 0 or trending or move_together):
        return (
            "share a level or a trend, like a forecast or a measurement. For those give "
            "--task regression, for features --task embedding, and for tags --task multilabel"
        )
    return None
