"""The order of an assessment's work, cheapest and most telling first."""

from msgspec import structs

from pinprick.api.plan import Plan
from pinprick.api.preparation import now
from pinprick.assessment import changes, defences
from pinprick.assessment.grid import Grid
from pinprick.assessment.levels import PENETRATIVE_BUDGET, Level, LevelFinder
from pinprick.assessment.mitigation import PENETRATIVE_INPUTS, Mitigator, afresh
from pinprick.assessment.options import Scope
from pinprick.assessment.procedures import FirstLook
from pinprick.assessment.runner import Runner
from pinprick.core import codec
from pinprick.engine.events import Finding
from pinprick.readings.base import as_array
from pinprick.store.soundness import why_inconclusive


class Assessor:
    def __init__(self, runner: Runner, plan: Plan, scope: Scope, surrogates: list[object]) -> None:
        self.runner, self.plan, self.grid = runner, plan, Grid(runner)
        self.database, space = runner.session.database, plan.prepared.space
        stored = self.database.file("references")
        self.finder = LevelFinder(
            plan, codec.unpack(stored) if stored else None, scope.seed, surrogates
        )
        self.levels, self.untried = self.finder.at_hand(scope.access)
        self.may_see_scores = scope.access not in ("none", "labels")
        self.everyday = changes.everyday_changes(space, self.database.settled.task)
        self.defends = changes.holds_pictures(space) and bool(self.levels)
        self.mitigator: Mitigator | None = None
        self.has_looked = self.has_ended = False

    @property
    def most_queries(self) -> int:
        """If every attack spent its whole budget, and every candidate had to be checked."""
        ladder, filters = self.runner.ladder, len(defences.FILTERS)
        each = 1 + sum(len(change.amounts) for change in self.everyday.tried)
        each += sum(level.most_tries(ladder) for level in self.levels)
        inputs = len(self.plan.data.items)
        if not self.defends:
            return each * inputs
        budgets = sum(level.budget for level in (self.levels[0], *self.levels[1:][-1:]))
        each += filters + 2 * (filters + 2)  # The clean input, and two examples.
        defended = afresh(inputs) * budgets * (2 * filters + 1)
        penetrative = min(PENETRATIVE_BUDGET, self.levels[0].budget)
        return each * inputs + defended + penetrative * min(PENETRATIVE_INPUTS, inputs)

    def conduct(self) -> None:
        for level in self.levels:  # The answers that label donors then serve as clean ones.
            self.runner.session.experiment(level.plan, self.runner.answered)
        self.runner.look(FirstLook(self.everyday.tried, self.defends))
        self.has_looked = True
        facts = structs.replace(self.database.facts, gave_another_answer=None)
        mistaken = bool(why_inconclusive(facts, self.database.settled, self.findings()))
        self.database.note(mistaken=mistaken and not self.runner.databases)
        if not mistaken:
            self.runner.watch()
            self._attack()
        self.has_ended = True
        self.database.note(finished=self.database.facts.finished or now())

    def findings(self) -> list[Finding]:
        """The first step's, in order, with what any later step saw of the model's soundness."""
        merged = dict(sorted(self.runner.first.found.items()))
        for step in self.grid.steps.values():
            for position, later in step.found.items():
                known = merged[position]
                merged[position] = structs.replace(
                    known,
                    moved=known.moved or later.moved,
                    unconfirmed=known.unconfirmed or later.unconfirmed,
                )
        for position in {example.position for example in self.grid.examples}:
            merged[position] = structs.replace(merged[position], unconfirmed=False)
        return list(merged.values())

    def _attack(self) -> None:
        eligible = sorted(self.runner.first.with_status("survived"))
        for level in self.levels:
            for sizes in self.runner.ladder.rungs.values():
                self.grid.fill(level, sizes, eligible)
        if self.runner.worked or self.database.facts.gave_another_answer is None:
            self.runner.session.check_control(self.plan, self.findings())
        if self.defends and self.grid.fooled(self.runner.ladder.reference, self.levels[-1]):
            self.mitigator = Mitigator(self.grid, self.levels)
            self.mitigator.handle_examples()
            if penetrative := self._penetrative():
                self.mitigator.try_penetrative(penetrative)
            self.mitigator.attack_afresh()

    def _penetrative(self) -> Level | None:
        """It needs an array of scores that keeps its shape."""
        if not (self.may_see_scores and self.plan.reading.has_scores):
            return None
        clean = self.runner.first.answer(min(self.runner.first.with_status("survived")))
        if clean and as_array(codec.unpack(clean.output)) is None:
            return None
        return self.finder.penetrative()
