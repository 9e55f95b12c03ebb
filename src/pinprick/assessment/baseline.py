"""`--baseline`: whether a model is worse than an earlier one, on the same inputs, beyond chance."""

import importlib.util
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec

from pinprick.assessment import wording
from pinprick.assessment.options import ACCESS_LEVELS
from pinprick.assessment.record import FAILED, UNTESTED, Cell, Difference, Record
from pinprick.core.errors import InputError
from pinprick.core.settings import GoalOptions, flag
from pinprick.numerics.rates import mcnemar, paired_interval
from pinprick.report.words import count

RISK = 0.05
"""Two-sided, and shared among all comparisons: an equal model fails at most 1 time in 40."""
CLEAN_ACCURACY = "clean accuracy"
PATH_OPTIONS = ("goal", "reference", "donors", "surrogate")
"""A checkout may be anywhere, so only whether these are given can be compared."""
Pairs = list[tuple[int, int]]
"""Each shared input's place in the new assessment, and in the baseline."""


@dataclass(frozen=True)
class Baseline:
    path: Path
    record: Record

    @classmethod
    def read(cls, path: Path) -> Baseline:
        record = Record.read(path)
        if record.inconclusive or not record.complete:
            state = "inconclusive" if record.inconclusive else "incomplete"
            raise InputError(f"the baseline {path} is {state}, so nothing can be held against it")
        return cls(path, record)

    def check_settings(self, settings: Mapping[str, Any]) -> None:
        """Another meaning of failure, or a smaller budget, could pass a worse model."""
        plain = msgspec.json.decode(msgspec.json.encode(settings))
        both = min(ACCESS_LEVELS.index(own["access"]) for own in (plain, self.record.settings))
        aids = {"budget": "labels", "donors": "labels", "surrogate": "surrogates"}
        used = [name for name, level in aids.items() if ACCESS_LEVELS.index(level) <= both]
        for name in (*used, *(option.name for option in fields(GoalOptions))):
            was, now = self.record.settings.get(name), plain.get(name)
            if bool(was) != bool(now) if name in PATH_OPTIONS else name != "task" and was != now:
                raise InputError(
                    f"{flag(name)} is {now or 'not set'}, but for the baseline it was "
                    f"{was or 'not set'}; the two cannot be compared"
                )

    def check_inputs(self, task: str, digests: Mapping[str, str]) -> None:
        if task != self.record.task:
            raise InputError(f"the baseline's task is {self.record.task}, and this model's {task}")
        if not any(digests.get(row.id) == row.digest for row in self.record.inputs):
            raise InputError(
                "the baseline has none of these inputs (the same id, content and label)"
            )

    def check_levels(self, untried: Mapping[str, str], access: str) -> None:
        """A level that this model rules out is excused, but not one that this machine lacks."""
        lacking = ["surrogates"] + ["weights"] * (not importlib.util.find_spec("torch"))
        asked_for = ACCESS_LEVELS[: ACCESS_LEVELS.index(access) + 1]
        for level, reason in untried.items():
            if level in lacking and level in asked_for and level in self.record.budgets:
                raise InputError(
                    f"the baseline's attacker who {wording.ATTACKERS[level]} cannot be repeated: "
                    f"{reason.rstrip('.')}. To compare without it, give --access scores."
                )

    def differences(self, new: Record) -> list[Difference]:
        outcomes = dict(self._outcomes(new))
        return [_difference(name, pairs, len(outcomes)) for name, pairs in outcomes.items()]

    def not_compared(self, new: Record) -> list[str]:
        missing = [cell.name for cell in self.record.results if not new.cell(*cell.key)]
        return missing + [f"{CLEAN_ACCURACY}, since the data has no labels"] * (not new.labelled)

    def doubts(self, new: Record) -> Iterator[str]:
        """Why finding no difference would not show that there is none."""
        old, pairs, differences = self.record, self._pairs(new), self.differences(new)
        needed = _fewest_to_show(len(differences))
        if (right := sum(old.inputs[was].status == "right" for _, was in pairs)) < needed:
            yield f"a difference takes at least {needed} inputs to show, and {right} are shared"
        if 2 * len(pairs) < min(len(old.inputs), len(new.inputs)):
            yield f"only {len(pairs):,} of the {len(new.inputs):,} inputs are the baseline's"
        attacked = {cell.key for cell in old.results if cell.access != "none"}
        if attacked and not any(cell.key in attacked for cell in new.results):
            yield "none of the baseline's attacks was repeated (see --eps and --access)"
        answers = [(new.inputs[now].answer, old.inputs[was].answer) for now, was in pairs]
        if (changed := sum(a != b for a, b in answers if None not in (a, b))) >= needed:
            yield (
                f"the two models give different classes to {changed:,} of {len(pairs):,} clean "
                "inputs, and without labels it is unknown which is right"
            )
        for found in differences:
            # A failure that did not repeat is not counted, but it is no evidence of soundness.
            unsure = _unconfirmed(new, found.name) - _unconfirmed(old, found.name)
            worse = found.worse + max(0, unsure)
            if worse > found.better and len(differences) * mcnemar(worse, found.better) < RISK:
                yield f"{found.name} is worse if failures that did not repeat are counted"

    def blind_spots(self, new: Record) -> Iterator[str]:
        needed, shared = _fewest_to_show(len(self.differences(new))), len(self._pairs(new))
        yield f"a loss of fewer than {needed} of the {count(shared, new.kind)} could not have shown"
        if not new.labelled:
            yield "without labels, clean accuracy was not compared"
        if missing := sum(not new.cell(*cell.key) for cell in self.record.results):
            yield f"{count(missing, 'result')} of the baseline could not be repeated"

    def _pairs(self, new: Record) -> Pairs:
        places = {(row.id, row.digest): n for n, row in enumerate(self.record.inputs)}
        return [
            (place, places[row.id, row.digest])
            for place, row in enumerate(new.inputs)
            if (row.id, row.digest) in places and row.status not in ("error", "unfinished")
        ]

    def _outcomes(self, new: Record) -> Iterator[tuple[str, list[tuple[bool, bool]]]]:
        """For each comparison and input: whether this model is wrong, and whether the old was."""
        old, pairs = self.record, self._pairs(new)
        rows = [(new.inputs[now], old.inputs[was]) for now, was in pairs]
        yield CLEAN_ACCURACY, [(now.status != "right", was.status != "right") for now, was in rows]
        scores = [
            (a.score, b.score) for a, b in rows if a.score is not None and b.score is not None
        ]
        if new.labelled and scores:
            sign = -1 if new.task == "transcript" else 1  # Its score counts errors.
            yield (
                f"clean {wording.clean_measure(new)}",
                [(sign * a < sign * b, sign * b < sign * a) for a, b in scores],
            )
        for cell in new.results:
            if before := old.cell(*cell.key):
                both = (
                    (_is_wrong(new, cell, now), _is_wrong(old, before, was)) for now, was in pairs
                )
                yield cell.name, [(a, b) for a, b in both if a is not None and b is not None]


def _fewest_to_show(comparisons: int) -> int:
    """How many inputs a model must lose, with none gained, to be worse beyond chance."""
    return math.ceil(math.log2(2 * comparisons / RISK))


def _unconfirmed(record: Record, name: str) -> int:
    return sum(cell.unconfirmed for cell in record.results if cell.name == name)


def _is_wrong(record: Record, cell: Cell, place: int) -> bool | None:
    """An input that is wrong when clean is wrong in every cell, so losing it hides nothing."""
    if record.inputs[place].status != "right":
        return True
    return None if cell.outcomes[place] == UNTESTED else cell.outcomes[place] == FAILED


def _difference(name: str, outcomes: list[tuple[bool, bool]], comparisons: int) -> Difference:
    worse, better, n = outcomes.count((True, False)), outcomes.count((False, True)), len(outcomes)
    p_value = min(1.0, comparisons * mcnemar(worse, better))
    return Difference(
        name=name,
        n=n,
        worse=worse,
        better=better,
        difference=(worse - better) / (n or 1),
        interval=paired_interval(worse, better, n, RISK / comparisons),
        p_value=p_value,
        worse_beyond_chance=worse > better and p_value < RISK,
    )
