"""The few queries before a run, which show what the model's output means."""

import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pinprick.core.errors import IncompleteError, InputError, describe
from pinprick.data.dataset import Case
from pinprick.engine.control import far_rows, ignoring_refusals
from pinprick.engine.events import Query
from pinprick.engine.oracle import Oracle
from pinprick.readings import forms
from pinprick.readings.base import Evidence, Raw, Reading, UnclearOutputError, as_array
from pinprick.readings.box_lists import is_empty
from pinprick.readings.settling import settle

MOST_PROBES, MOST_FAILURES = 6, 4
MOST_EMPTY = 60
"""A detector shows the form of its boxes only on a picture in which it finds something."""
FAR_PROBES = 4
"""Only for lists of names, whose length shows whether they are a ranking or tags."""


def survey(
    oracle: Oracle, cases: Iterable[Case], known: Evidence, reading: Reading | None = None
) -> tuple[Reading, Case, Raw]:
    """The reading, unless one is given, and a clean input that the model answered, with its output.

    Probing stops as soon as further answers could not change the reading.
    """
    answered: list[tuple[Case, Raw]] = []
    failures: list[Exception] = []
    for case in itertools.islice(cases, MOST_EMPTY):
        if len(failures) + sum(not is_empty(raw) for _, raw in answered) == MOST_PROBES:
            break
        try:
            answered.append((case, oracle.ask([clean_query(case)])[0]))
        except IncompleteError:
            raise
        except Exception as error:
            failures.append(error)
            if len(failures) == MOST_FAILURES:
                break
        else:
            if reading or _is_settled(_evidence(known, answered)):
                break
    if not answered:
        if isinstance(failures[0], InputError):
            raise failures[0]
        raise IncompleteError(f"the model failed: {describe(failures[0])}") from failures[0]
    evidence, (case, raw) = _evidence(known, answered), _sound(answered)[0]
    if not (reading or known.task) and forms.as_names(raw) is not None:
        evidence = replace(evidence, far_outputs=_far_outputs(oracle, case))
    return reading or settle(evidence), case, raw


def clean_query(case: Case) -> Query:
    return Query(case.loaded.row, case.loaded.space, "setup")


def _is_settled(evidence: Evidence) -> bool:
    try:
        return not _has_nan(evidence.outputs[0]) and not settle(evidence).is_provisional
    except UnclearOutputError:
        return False


def _evidence(known: Evidence, answered: list[tuple[Case, Raw]]) -> Evidence:
    cases, outputs = zip(*_sound(answered), strict=True)
    labels = [case.label for case in cases]
    spaces, boxes = [case.loaded.space for case in cases], [case.boxes for case in cases]
    return replace(
        known,
        outputs=list(outputs),
        labels=labels,
        space=spaces[0],
        spaces=spaces,
        true_boxes=boxes,
    )


def _sound(answered: list[tuple[Case, Raw]]) -> list[tuple[Case, Raw]]:
    return [pair for pair in answered if not _has_nan(pair[1])] or answered


def _far_outputs(oracle: Oracle, case: Case) -> list[Raw]:
    outputs: list[Raw] = []
    space = case.loaded.space
    for row in itertools.islice(far_rows(case.loaded.row, space), FAR_PROBES):
        with ignoring_refusals():
            outputs += oracle.ask([Query(row, space, "setup")])
    return outputs


def _has_nan(raw: Raw) -> bool:
    array = as_array(raw)
    return array is not None and array.dtype.kind == "f" and bool(np.isnan(array).any())
