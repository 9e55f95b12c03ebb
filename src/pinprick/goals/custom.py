"""The user's own goal: a function of two raw outputs."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pinprick.core.errors import USER_CODE_ERRORS, InputError, SampleError, describe
from pinprick.core.labels import Label, Truth, same
from pinprick.core.settings import refuse_unused
from pinprick.data.dataset import Case
from pinprick.goals.base import Answer, Assessment, Goal, Skip, Wishes
from pinprick.readings.base import Raw, quoted
from pinprick.readings.unread import RawOutput


class Expected(NamedTuple):
    raw: Raw
    label: Label | None


class UserGoal(Goal[RawOutput, Expected]):
    measure = "your own goal"

    def __init__(self, wishes: Wishes, failed: Callable[[Raw, Raw], bool]) -> None:
        unused = "target abstain top_k threshold tolerance reference fooled_at ignore"
        refuse_unused(wishes.options, unused, "a run with its own --goal")
        wishes.refuse_targets("a run with its own --goal")
        if wishes.has_masks or (wishes.options.only_class and not wishes.labels):
            option = "--masks" if wishes.has_masks else "--only-class without labels"
            raise InputError(f"{option} has no effect on a run with its own --goal")
        self.failed, self.name = failed, wishes.options.goal
        self.classes = wishes.classes(set())
        self.only = [self.classes.find(name) for name in wishes.options.only_class]

    def describe(self) -> str:
        return f"what {self.name} says it is"

    def truth(self, label: Truth) -> Label | None:
        """Labels only sort the results by class."""
        return self.classes.find(label) if isinstance(label, int | str) else None

    def selects(self, truth: Truth | None) -> bool:
        return not self.only or any(same(wanted, str(truth)) for wanted in self.only)

    def expect(self, case: Case, clean: RawOutput) -> Expected | Skip:
        expected = Expected(clean.raw, case.label if isinstance(case.label, int | str) else None)
        if self.assess(expected, clean).failed:
            return Skip(
                "skipped", "the goal counts its clean answer as a failure", None, expected.label
            )
        return expected

    def assess(self, expected: Expected, new: RawOutput) -> Assessment:
        try:
            # Copies, since the function may write to its arguments.
            failed = self.failed(copy.deepcopy(expected.raw), copy.deepcopy(new.raw))
        except USER_CODE_ERRORS as error:
            raise SampleError(f"the goal failed: {describe(error)}") from error
        if np.size(failed) != 1 or np.asarray(failed).dtype != bool:
            raise InputError(f"the goal must return True or False, not {quoted(failed)}")
        return Assessment(Answer(bool(failed)), bool(failed))

    def by_class(self, expected: Expected, new: RawOutput) -> dict[Label, bool]:
        return {} if expected.label is None else {expected.label: self.assess(expected, new).failed}

    def report_arrays(self, expected: Expected, new: RawOutput) -> dict[str, np.ndarray]:
        return {"texts": np.array([quoted(expected.raw), quoted(new.raw)])}
