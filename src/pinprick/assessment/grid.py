"""Deliberate changes: which inputs fall at each size and level of access."""

from collections import defaultdict
from typing import NamedTuple

from pinprick.assessment.levels import Level
from pinprick.assessment.runner import Runner
from pinprick.assessment.steps import Step
from pinprick.attacks.dictionary import Dictionary
from pinprick.core.sizes import Size


class Example(NamedTuple):
    step: Step
    position: int
    size: Size
    level: Level


def goes_upward(level: Level) -> bool:
    """Whether the sizes are taken smallest first, so that an input is tried at each until it falls.

    An attack that fails costs its whole budget, so they are usually taken largest first, and an
    input that holds is not tried at smaller sizes. That is unsafe for a model that can refuse,
    which may catch only the larger changes.
    """
    return bool(level.plan.prepared.settings.goal.abstain)


def shares_budget(level: Level) -> bool:
    """Whether one budget serves all sizes: an input that was slow to fall seldom falls at less."""
    return not (goes_upward(level) or level.has_gradients)


class Grid:
    """An example counts for every size that it fits in, and for every stronger access."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.examples: list[Example] = []
        self.steps: dict[tuple[Size, str], Step] = {}
        """The step behind each finished cell."""
        self.learned: dict[str, Dictionary] = defaultdict(Dictionary)
        """By norm. Later steps meet only the hard inputs, which teach too little by themselves."""
        self._within: dict[Size, list[Example]] = defaultdict(list)

    def fooled(self, size: Size, level: Level) -> dict[int, Example]:
        """By position. Of an input's examples, the one that was found with the most room."""
        found = [example for example in self._within[size] if example.level.rank <= level.rank]
        return {example.position: example for example in reversed(found)}

    def fill(self, level: Level, sizes: list[Size], eligible: list[int]) -> None:
        """Attack at each of one norm's sizes, but only the inputs whose fate is still open."""
        upward = goes_upward(level)
        left, learned = dict.fromkeys(eligible, level.budget), self.learned
        for size in sizes if upward else reversed(sizes):
            fooled = self.fooled(size, level)
            wanted = {p: most for p, most in left.items() if most > 0 and p not in fooled}
            name = f"{size.norm} {size.text} {level.name}"
            step, learned[size.norm] = self.runner.attack(
                name, level, size, wanted, learned[size.norm]
            )
            self.add(step, size, level)
            self.steps[size, level.name] = step
            for position, finding in step.found.items():
                if finding.status == "survived" and not upward:
                    left[position] = 0
                elif shares_budget(level):
                    left[position] -= finding.queries

    def add(self, step: Step, size: Size, level: Level) -> None:
        for position in sorted(step.with_status("fooled")):
            self.examples.append(example := Example(step, position, size, level))
            for norm, text in step.notes[position].fits:
                self._within[Size(norm, text)].append(example)  # type: ignore[arg-type]
