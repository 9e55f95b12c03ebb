"""Which reading a label, a list of labels or a reply with named fields calls for."""

import re
from dataclasses import replace

import numpy as np

from pinprick.core.labels import is_number, plain, same
from pinprick.core.space import Array
from pinprick.readings import forms
from pinprick.readings.base import (
    Evidence,
    Raw,
    Reading,
    UnclearOutputError,
    are_probabilities,
    as_array,
    quoted,
    unwrapped,
)
from pinprick.readings.decisions import Labels, RankedLabels
from pinprick.readings.scores import NamedScores
from pinprick.readings.settling import rows
from pinprick.readings.settling.thresholds import ROUNDING, adds_up_to_one, threshold_for
from pinprick.readings.suggestions import outline, suggestion
from pinprick.readings.tags import TagNames, TagScores

BOOKKEEPING = re.compile(
    r"(^|[_ -])(id|time|timestamp|latency|ms|elapsed|took|version|code|status|count|size)$", re.I
)
"""Fields that a service adds beside its scores."""
VALUE_KEYS = (*forms.SCORE_KEYS, "output", "result", "value", "prediction", "logit")
"""Names that say nothing of which class a lone number stands for."""
SCORE_IN_TEXT = re.compile(r"\b[01]\.\d\d|\d\.\d+ ?%|^\s*\{.*\d\.\d", re.S)
"""As in "0.93", "cat (93.1%)" or a reply that is JSON written out as text."""


def settle(evidence: Evidence) -> Reading:
    if any(isinstance(label, tuple) for label in evidence.all_labels):
        evidence = replace(evidence, task=evidence.task or "multilabel")
    answers = [raw for raw in evidence.outputs if not _is_refusal(raw, evidence)]
    evidence = replace(evidence, outputs=answers or evidence.outputs)
    telling: Raw = next((raw for raw in evidence.outputs if forms.as_names(raw) != []), [])
    if forms.as_scored(telling) is not None:
        return _scored(evidence)
    if as_array(unwrapped(telling)) is not None:
        return rows.settle(evidence)
    if evidence.threshold is not None:
        raise UnclearOutputError("--threshold has no effect, because the model returns no scores")
    if forms.as_names(telling) is not None:
        return _listed(evidence)
    if (label := forms.as_label(telling)) is None or evidence.task == "multilabel":
        raise UnclearOutputError(
            f"cannot read classes from the model's reply, {outline(telling)}. Name the part that "
            f"holds them with --output, or say what the model does with --task."
            + suggestion(telling)
        )
    if SCORE_IN_TEXT.search(str(label)) and not (evidence.shows_classes or evidence.class_names):
        raise UnclearOutputError(
            f"the model's answer {quoted(label)} seems to hold a score, so any change would count "
            "as another class. Return the label alone, or the score as a number. If it is the "
            "name of a class, give --task classification."
        )
    return Labels(isinstance(label, str), evidence.refusals)


def _is_refusal(raw: object, evidence: Evidence) -> bool:
    said = "None" if raw is None else raw
    return isinstance(said, str) and any(same(given, said) for given in evidence.refusals)


def _listed(evidence: Evidence) -> Reading:
    """A ranking has the same length for every input, however strange; a list of tags has not."""
    lists = map(forms.as_names, [*evidence.outputs, *evidence.far_outputs])
    lengths = {len(names) for names in lists if names is not None}
    if evidence.task == "multilabel" or (evidence.task is None and len(lengths) > 1):
        return TagNames()
    if 0 in lengths or len(lengths) > 1:
        raise UnclearOutputError(
            "the model returns lists that can be empty, so they name no one class. "
            "If they are tags, give --task multilabel."
        )
    return RankedLabels(lengths.pop())


def _scored(evidence: Evidence) -> Reading:
    answers = [found for raw in evidence.outputs if (found := forms.as_scored(raw)) is not None]
    scores = np.concatenate([answer["score"] for answer in answers])
    label_sets = {frozenset(answer["label"].tolist()) for answer in answers}
    text, length = answers[0]["label"].dtype.kind == "U", len(answers[0])
    if is_mapping := _is_mapping(evidence.outputs[0], answers[0]):
        _refuse_bookkeeping(evidence.outputs[0])
    if evidence.task != "multilabel" and len(label_sets) == length == 1:
        name = answers[0]["label"].item()
        if (is_mapping and not _is_one_of_many(name, evidence)) or evidence.threshold is not None:
            return rows.settle(evidence, name=None if name in VALUE_KEYS else str(name))
    lengths = {len(found) for found in answers} | {0 for raw in evidence.outputs if raw in ([], {})}
    exclusive = all(adds_up_to_one(answer["score"]) for answer in answers)
    if evidence.task == "multilabel" or (evidence.threshold is not None and not evidence.task):
        if exclusive and length == 2 and not evidence.task:
            raise UnclearOutputError(
                f"--threshold could be for either of {quoted(answers[0]['label'])}; "
                "pick that one's score with --output"
            )
        if lengths == {1} and not evidence.task:
            raise UnclearOutputError("--threshold has no effect on a label with its confidence")
        return TagScores(None, *threshold_for(scores, evidence.threshold, "reply"), text=text)
    if evidence.threshold is not None:
        raise UnclearOutputError("--threshold has no effect on a choice among named classes")
    if not evidence.shows_classes and _look_like_tags(answers, len(label_sets), lengths):
        raise UnclearOutputError(
            f"the scores in {quoted(evidence.outputs[0])} do not add up to 1, so they could be "
            "tags or rival classes. Say which with --task multilabel or --task classification."
        )
    return NamedScores(text, length)


def _is_mapping(raw: object, answer: Array) -> bool:
    """Whether the reply's keys are the labels, as in {"cat": 0.9}."""
    return isinstance(raw, dict) and answer["label"].tolist() == list(raw)


def _is_one_of_many(name: str | int, evidence: Evidence) -> bool:
    """Whether a reply of one key is the best of many classes, instead of one probability."""
    names = {plain(str(label)) for label in evidence.all_labels}
    return is_number(name) or max(len(names), len(evidence.class_names or ())) > 2


def _refuse_bookkeeping(reply: dict[str, float]) -> None:
    counts = [key for key, value in reply.items() if isinstance(value, int) and abs(value) > 1]
    others = [key for key in reply if BOOKKEEPING.search(str(key))]
    fractions = [value for key, value in reply.items() if key not in (*counts, *others)]
    if len(reply) > 1 and (
        others or (counts and fractions and are_probabilities(np.array(fractions)))
    ):
        raise UnclearOutputError(
            f"not every field of {quoted(reply)} is a class's score. Name the one to read with "
            "--output, or several as in --output '{cat: cat, dog: dog}'."
        )


def _look_like_tags(answers: list[Array], label_sets: int, lengths: set[int]) -> bool:
    """The best few of many classes add up to less than 1 too, but they differ between inputs."""
    scores = np.concatenate([answer["score"] for answer in answers])
    if lengths == {1} or scores.min() < 0 or scores.max() > 100:
        return False
    totals = np.array([answer["score"].sum() for answer in answers]) / (
        1 if scores.max() <= 1 else 100
    )
    if np.allclose(totals, 1, rtol=0, atol=ROUNDING):
        return False
    best_first = all((np.diff(answer["score"]) <= 0).all() for answer in answers)
    same_labels = label_sets == 1 and (len(answers) > 1 or not best_first)
    return len(lengths) > 1 or totals.max() > 1 + ROUNDING or same_labels
