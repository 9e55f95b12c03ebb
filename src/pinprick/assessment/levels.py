"""What an attacker may have of a model, and which of those levels can be tried on this one."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pinprick.api.plan import TASKS_WITH_CLASSES, Plan
from pinprick.api.preparation import Preparation
from pinprick.assessment.changes import holds_pictures
from pinprick.assessment.ladder import Ladder
from pinprick.assessment.options import ACCESS_LEVELS
from pinprick.assessment.rationing import quick
from pinprick.attacks.base import Search, Target
from pinprick.core.errors import InputError
from pinprick.core.space import Array
from pinprick.core.stages import Stage
from pinprick.engine.experiment import Experiment
from pinprick.goals.base import Stop
from pinprick.models.pipeline import Pipeline
from pinprick.report.words import WITH_GRADIENTS
from pinprick.surrogates import SELF, Surrogates

QUERIES_A_ROUND, FEWEST_ROUNDS = 25, 3
"""With gradients, each query follows a round of work that costs as much as dozens of queries."""
PENETRATIVE_BUDGET = 40
"""As many queries as its paper needs."""


@dataclass(frozen=True)
class Level:
    name: str
    plan: Plan
    budget: int
    seed: int

    @property
    def may_refuse(self) -> bool:
        return bool(self.plan.prepared.settings.goal.abstain)

    @property
    def may_give_up(self) -> bool:
        """An attack's prospects can be judged only for the classes or tags of a picture."""
        prepared = self.plan.prepared
        is_known = self.plan.task in TASKS_WITH_CLASSES and holds_pictures(prepared.space)
        return is_known and prepared.attack.name == "auto" and not self.may_refuse

    @property
    def follows_gradients(self) -> bool:
        access = self.plan.experiment.access
        return bool(access.scouts or access.surrogates)

    def most_tries(self, ladder: Ladder) -> int:
        """At one input. It may be slow once in each norm, and again at the reference size."""
        sizes, norms = len(ladder.sizes), sum(map(bool, ladder.rungs.values()))
        slow = sizes if self.may_refuse else min(sizes, norms + 1)
        return slow * self.budget + (sizes - slow) * quick(self.budget)

    @property
    def rank(self) -> int:
        return ACCESS_LEVELS.index(self.name)

    @property
    def experiment(self) -> Experiment:
        """It stops at the first failure even for a map, since a cell counts nothing more."""
        goal = copy.copy(self.plan.goal)
        vars(goal)["stops"] = Stop.FIRST_FAILURE
        search = partial(_as_in_a_run, self.plan.experiment.search, self.plan.goal.stops)
        usual = self.plan.experiment
        return replace(usual, goal=goal, search=search, budget=self.budget, seed=self.seed)

    def knowing(self, stage: Stage) -> Experiment:
        """An attacker who has the weights has a filter before them too, and ascends through it."""
        prepared, experiment = self.plan.prepared, self.experiment
        space, settings = prepared.space, prepared.settings
        if self.name != "weights" or not space.is_byte_picture:
            return experiment
        filtered = Pipeline(prepared.model, [stage])
        surrogates = Surrogates([SELF], filtered, settings.model, settings.execution.device)
        return replace(experiment, access=replace(experiment.access, surrogates=surrogates))


@dataclass(frozen=True)
class LevelFinder:
    base: Plan
    references: Array | None
    seed: int
    surrogates: list[Any]
    """The user's own, in place of the public ones."""

    def at_hand(self, strongest: str) -> tuple[list[Level], dict[str, str]]:
        """The levels that can be tried, weakest first, and why each other one cannot."""
        levels: list[Level] = []
        untried = {}
        for name in ACCESS_LEVELS[1:]:
            try:
                if ACCESS_LEVELS.index(name) > ACCESS_LEVELS.index(strongest):
                    raise InputError(f"--access {strongest} leaves it out")
                levels.append(self._level(name, is_first=not levels))
            except InputError as error:
                if name == "surrogates" and self.surrogates:
                    raise
                untried[name] = str(error)
        return levels, untried

    def penetrative(self) -> Level:
        plan = self._plan("penetrative", "scores", [])
        return Level("scores", plan, min(plan.experiment.budget, PENETRATIVE_BUDGET), self.seed)

    def _level(self, name: str, is_first: bool) -> Level:
        goal, has_scores = self.base.goal, self.base.reading.has_scores
        if name == "labels" and goal.sees_scores and not goal.loss_from_labels and has_scores:
            raise InputError("this model's answer is its scores, so every caller sees them")
        if name == "scores" and not has_scores:
            raise InputError("the model returns no scores")
        if name == "scores" and goal.loss_from_labels and not goal.sees_scores:
            raise InputError(
                "the attack already steers by the whole answer, and has no use for more"
            )
        prepared = self.base.prepared
        is_photograph = prepared.space.is_one_picture and holds_pictures(prepared.space)
        if name == "surrogates" and not self.surrogates and not is_photograph:
            raise InputError("there are public models to practise on only for pictures")
        if name == "weights" and not prepared.model.capabilities.runtime.startswith(WITH_GRADIENTS):
            raise InputError("gradients need a torch module, an ONNX file or a published model")
        surrogates = {"surrogates": self.surrogates or ["public"], "weights": [SELF]}.get(name, [])
        sees = "scores" if has_scores and name != "labels" else "labels"
        budget = prepared.settings.attack.budget
        if surrogates:
            budget = min(budget, max(FEWEST_ROUNDS, budget // QUERIES_A_ROUND))
        # The scouts would only repeat themselves on the inputs that have withstood them.
        repeats = name == "scores" and not is_first and prepared.may_use_scout
        plan = self._plan("auto", sees, surrogates, *["scout=false"] * repeats)
        return Level(name, plan, budget, self.seed)

    def _plan(self, attack: str, sees: Any, surrogates: list[Any], *param: str) -> Plan:
        prepared = self.base.prepared
        names = [str(surrogate) for surrogate in surrogates]
        options = replace(
            prepared.settings.attack, attack=attack, sees=sees, surrogate=names, param=[*param]
        )
        objects = replace(prepared.objects, attack=attack, surrogates=surrogates)
        if attack != "auto":
            options, objects = replace(options, donors=None), replace(objects, donors=None)
        changed = Preparation(prepared.model, objects, replace(prepared.settings, attack=options))
        return Plan(changed, self.base.reading, self.references)


def _as_in_a_run(search: Callable[[Target], Search], stops: Stop, target: Target) -> Search:
    """So that a map gets the same attack, although it ends at the first failure."""
    target.worst_case = stops is Stop.WORST_CASE
    return search(target)
