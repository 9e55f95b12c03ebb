"""What an attacker may have of a model, and which of those levels can be tried on this one."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from pinprick.api.plan import Plan
from pinprick.api.preparation import Preparation
from pinprick.assessment.options import ACCESS_LEVELS
from pinprick.core.errors import InputError
from pinprick.core.space import Array
from pinprick.engine.experiment import Experiment
from pinprick.goals.base import Stop

GRADIENT_BUDGET = 10
"""Gradients do their work between queries, and gain little after this many."""


@dataclass(frozen=True)
class Level:
    name: str
    plan: Plan
    budget: int
    seed: int

    @property
    def rank(self) -> int:
        return ACCESS_LEVELS.index(self.name)

    @property
    def experiment(self) -> Experiment:
        """It stops at the first failure even for a map, since a cell counts nothing more."""
        goal = copy.copy(self.plan.goal)
        vars(goal)["stops"] = Stop.FIRST_FAILURE
        return replace(self.plan.experiment, goal=goal, budget=self.budget, seed=self.seed)


@dataclass(frozen=True)
class LevelFinder:
    base: Plan
    references: Array | None
    seed: int
    surrogates: list[Any]
    """The user's own, in place of the public ones."""

    def at_hand(self, strongest: str) -> tuple[list[Level], dict[str, str]]:
        """The levels that can be tried, weakest first, and why each other one cannot."""
        levels, untried = [], {}
        for name in ACCESS_LEVELS[1:]:
            try:
                if ACCESS_LEVELS.index(name) > ACCESS_LEVELS.index(strongest):
                    raise InputError(f"--access {strongest} leaves it out")
                levels.append(self._level(name))
            except InputError as error:
                if name == "surrogates" and self.surrogates:
                    raise
                untried[name] = str(error)
        return levels, untried

    def penetrative(self) -> Level:
        plan = self._plan("penetrative", "scores", [])
        return Level("scores", plan, plan.experiment.budget, self.seed)

    def _level(self, name: str) -> Level:
        goal, has_scores = self.base.goal, self.base.reading.has_scores
        if name == "labels" and goal.sees_scores and has_scores:
            raise InputError("this model's answer is its scores, so every caller sees them")
        if name == "scores" and not has_scores:
            raise InputError("the model returns no scores")
        if name == "scores" and goal.loss_from_labels and not goal.sees_scores:
            raise InputError(
                "the attack already steers by the whole answer, and has no use for more"
            )
        surrogates = {"surrogates": self.surrogates or ["public"], "weights": ["self"]}.get(
            name, []
        )
        plan = self._plan(
            "auto", "scores" if has_scores and name != "labels" else "labels", surrogates
        )
        budget = plan.experiment.budget
        return Level(name, plan, min(budget, GRADIENT_BUDGET) if surrogates else budget, self.seed)

    def _plan(self, attack: str, sees: Any, surrogates: list[Any]) -> Plan:
        prepared = self.base.prepared
        names = [str(surrogate) for surrogate in surrogates]
        options = replace(prepared.settings.attack, attack=attack, sees=sees, surrogate=names)
        objects = replace(prepared.objects, attack=attack, surrogates=surrogates)
        changed = Preparation(prepared.model, objects, replace(prepared.settings, attack=options))
        return Plan(changed, self.base.reading, self.references)
