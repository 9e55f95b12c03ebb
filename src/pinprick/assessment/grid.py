"""Deliberate changes: which inputs fall at each size and level of access."""

from collections import defaultdict
from typing import NamedTuple

from pinprick.assessment.levels import Level
from pinprick.assessment.rationing import quick
from pinprick.assessment.runner import Runner
from pinprick.assessment.steps import Step
from pinprick.attacks.auto.shifts import is_shift, shifts_lead
from pinprick.attacks.dictionary import Dictionary
from pinprick.core.sizes import Size
from pinprick.engine.events import Finding


class Example(NamedTuple):
    step: Step
    position: int
    size: Size
    level: Level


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

    def leads(self, size: Size, level: Level) -> dict[int, Step]:
        """By position, the step that holds an example from which a harder attack can start."""
        if not level.follows_gradients:  # No other attack has a use for one.
            return {}
        return {position: example.step for position, example in self.fooled(size, level).items()}

    def fill(self, level: Level, sizes: list[Size], eligible: list[int]) -> None:
        """Attack at each of one norm's sizes, but only the inputs whose fate is still open."""
        # An input that held at a size, or was slow to fall, is not tried at smaller ones.
        floors = self._out_of_reach(sizes) if level.name == "scores" else {}
        reference = self.runner.ladder.reference
        for size in self._in_order(level, sizes):
            place, fooled = sizes.index(size), self.fooled(size, level)
            spared = {p for p in floors if place < floors[p] and size != reference}
            wanted = [p for p in eligible if p not in fooled and p not in spared]
            name = f"{size.norm} {size.text} {level.name}"
            leads = self.leads(sizes[place + 1], level) if size != sizes[-1] else {}
            step, self.learned[size.norm] = self.runner.attack(
                name, level, size, wanted, self.learned[size.norm], leads=leads
            )
            self.add(step, size, level)
            self.steps[size, level.name] = step
            # Shifts are tried late at first, and then early. So that wait shows no strength.
            shifts_go_first = shifts_lead(self.learned[size.norm])
            for position, found in step.found.items():
                has_waited = shifts_go_first and _fell_to_a_shift(found)
                is_slow = found.queries > quick(level.budget) and not has_waited
                if found.status == "survived" or is_slow:
                    floors[position] = max(place, floors.get(position, 0))

    def _out_of_reach(self, sizes: list[Size]) -> dict[int, int]:
        """For each input that labels left far from failing, the place of the next larger size."""
        floors: dict[int, int] = {}
        for place, size in enumerate(sizes):
            if step := self.steps.get((size, "labels")):
                floors |= {p: place + 1 for p, notes in step.notes.items() if notes.out_of_reach}
        return floors

    def _in_order(self, level: Level, sizes: list[Size]) -> list[Size]:
        """The verdict's size, so that every input is tried at it, and then the largest first.

        An attack that fails is the dearest, and this way an input seldom has two. But a model that
        can refuse may catch only the larger changes, so for it the smallest go first.
        """
        if level.may_refuse:
            return sizes
        largest_first = sizes[::-1]
        return sorted(largest_first, key=lambda size: size != self.runner.ladder.reference)

    def add(self, step: Step, size: Size, level: Level) -> None:
        for position in sorted(step.with_status("fooled")):
            self.examples.append(example := Example(step, position, size, level))
            for norm, text in step.notes[position].fits:
                self._within[Size(norm, text)].append(example)  # type: ignore[arg-type]


def _fell_to_a_shift(found: Finding) -> bool:
    return any(attempt.example and is_shift(attempt.sources[0]) for attempt in found.lesson)
