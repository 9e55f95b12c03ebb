"""Whether the examples are practical, and what each cheap defence gains and costs."""

from pinprick.assessment import defences
from pinprick.assessment.grid import Example, Grid
from pinprick.assessment.levels import Level
from pinprick.assessment.notes import Notes
from pinprick.assessment.procedures import RESIZED, Handling
from pinprick.assessment.record import Detector, Effect, Mitigation, Rate
from pinprick.numerics.rates import mcnemar, paired_interval

MOST_HANDLED = 500
"""So many examples give each share to within five points."""
PENETRATIVE_INPUTS = 30
"""It spends its whole budget on each, whether or not it succeeds."""
FEWEST_AFRESH = 50
"""Each defence is attacked on a quarter of the inputs or this many, which can show 25 points."""
RISK = 0.05 / (len(defences.FILTERS) + 1)
"""Shared among the mitigations, so that the best of several is not recommended by luck."""


def afresh(inputs: int) -> int:
    """On how many of the inputs each defence is attacked."""
    return min(inputs, max(FEWEST_AFRESH, inputs // 4))


class Mitigator:
    def __init__(self, grid: Grid, levels: list[Level]) -> None:
        self.grid, self.runner, self.levels = grid, grid.runner, levels
        self.first, self.size = grid.runner.first, grid.runner.ladder.reference
        self.eligible = self.first.with_status("survived")
        self.judged = self.first.with_status("survived", "misclassified")
        self.handled: dict[str, list[Notes]] = {}
        """By the attack that made the examples."""
        suspicions = {p: self.first.notes[p].suspicion or 0.0 for p in self.judged}
        self.threshold = defences.threshold(list(suspicions.values()))
        self.alarms = {p for p, suspicion in suspicions.items() if self._flags(suspicion)}
        self.sample = set(sorted(self.judged)[: afresh(len(self.judged))])
        self._results: dict[str, tuple[set[int], list[Effect]]] = {}
        """For each defence, the inputs that are right behind it, and its effect under attack."""

    def handle_examples(self) -> None:
        self._handle("auto", list(self.grid.fooled(self.size, self.levels[-1]).values()))

    def try_penetrative(self, level: Level) -> None:
        """At the largest size, where it has the best chance of making examples to flag."""
        size = self.runner.ladder.rungs["linf"][-1]
        wanted = sorted(self.eligible)[:PENETRATIVE_INPUTS]
        step, _ = self.runner.attack("penetrative", level, size, wanted)
        self.grid.add(step, size, level)
        self._handle("penetrative", [e for e in self.grid.examples if e.step is step])

    def attack_afresh(self) -> None:
        for stage in defences.FILTERS:
            right = {p for p in self.judged if str(stage) in self.first.notes[p].right_through}
            self._attack(str(stage), defences.Filter(stage), right)
        if self.threshold is not None:
            self._attack("check", defences.Check(self.threshold), self.eligible - self.alarms)

    def still_work(self) -> dict[str, Rate]:
        examples, jpeg = self.handled.get("auto"), str(next(iter(defences.FILTERS)))
        names = {"jpeg": jpeg, "resize": RESIZED} if examples else {}
        return {key: Rate.of(n.failed[name] for n in examples or ()) for key, name in names.items()}

    def detector(self) -> Detector | None:
        if self.threshold is None or not self.handled:
            return None
        return Detector(
            threshold=self.threshold,
            false_alarms=Rate.of(position in self.alarms for position in self.judged),
            flagged={
                attack: Rate.of(self._flags(notes.suspicion or 0) for notes in examples)
                for attack, examples in self.handled.items()
            },
        )

    def mitigations(self) -> list[Mitigation]:
        titles = {str(stage): title for stage, title in defences.FILTERS.items()}
        return [
            Mitigation(
                name=name,
                title=titles.get(name, defences.CHECK),
                clean_before=len(self.eligible) / len(self.judged),
                clean_after=len(right) / len(self.judged),
                stored_examples_stopped=Rate.of(
                    not notes.failed[name] if name in titles else self._flags(notes.suspicion or 0)
                    for notes in self.handled["auto"]
                ),
                attacked_afresh=effects,
            )
            for name, (right, effects) in self._results.items()
        ]

    def _flags(self, suspicion: float) -> bool:
        return self.threshold is not None and suspicion > self.threshold

    def _handle(self, attack: str, examples: list[Example]) -> None:
        first = sorted(examples, key=lambda example: example.position)[:MOST_HANDLED]
        holders = {example.position: example.step for example in first}
        work = Handling(self.runner.plan.prepared.settings.data.bits)
        step = self.runner.handle(f"{attack} examples filtered", self.levels[0], holders, work)
        self.handled[attack] = [step.notes[p] for p in sorted(step.with_status("skipped"))]

    def _attack(
        self, name: str, defence: defences.Filter | defences.Check, right: set[int]
    ) -> None:
        """With the weakest access, and then the survivors with the strongest."""
        effects, held, learned = [], right & self.sample, self.grid.learned[self.size.norm]
        for level in (self.levels[0], *self.levels[1:][-1:]):
            title, leads = f"{name} {level.name}", self.grid.leads(self.size, level)
            step, _ = self.runner.attack(
                title, level, self.size, sorted(held), learned, defence, leads
            )
            held = step.with_status("survived")
            effects.append(self._effect(level, held))
        self._results[name] = right, effects

    def _effect(self, level: Level, held: set[int]) -> Effect:
        before = (self.eligible & self.sample) - set(self.grid.fooled(self.size, level))
        n = len(self.sample)
        gained, lost = len(held - before), len(before - held)
        return Effect(
            access=level.name,
            before=len(before) / n,
            after=len(held) / n,
            n=n,
            gain_interval=paired_interval(gained, lost, n),
            beyond_chance=gained > lost and mcnemar(gained, lost) < RISK,
        )
