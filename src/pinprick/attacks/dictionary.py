"""What a run learns across its inputs: which sources of directions work on this model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pinprick.attacks.sources import Source

MOST_ENTRIES = 500
"""Room for every gene."""
MOST_KEPT_WHOLE, MOST_BY_CLASS = 5, 24
"""Among more classes than that, each keeps only its best entries. That favours its winners, and
keeps the dictionary small enough for each input to be handed its own copy."""


class Attempt(NamedTuple):
    sources: tuple[Source, ...]
    chance: float
    won: bool
    """It fooled the model, inside the ball or not; where there is a loss, it set a new low."""
    example: bool
    """It gave the input's first example."""


class Record(NamedTuple):
    wins: int = 0
    chance: float = 0.0
    """The wins that an average source would have had in its place."""
    examples: int = 0


Table = Mapping[Source, Record]


@dataclass(frozen=True)
class Dictionary:
    """Never changed in place, so each input can hold on to the version that it was given."""

    overall: Table = field(default_factory=dict)
    by_class: Mapping[str, Table] = field(default_factory=dict)

    @property
    def keeps_classes_whole(self) -> bool:
        return len(self.by_class) <= MOST_KEPT_WHOLE

    def after(self, label: str, lesson: Sequence[Attempt]) -> Dictionary:
        if not lesson:
            return self
        room = MOST_ENTRIES if self.keeps_classes_whole else MOST_BY_CLASS
        own = _updated(self.by_class.get(label, {}), lesson, room)
        return Dictionary(
            _updated(self.overall, lesson, MOST_ENTRIES), {**self.by_class, label: own}
        )

    def winners(self, label: str | None = None) -> list[Source]:
        """The sources that have given examples, overall or for one class, best first."""
        table = self.overall if label is None else self.by_class.get(label, {})
        found = [source for source, record in table.items() if record.examples]
        return sorted(found, key=lambda source: -table[source].examples)


def _updated(table: Table, lesson: Sequence[Attempt], most: int) -> Table:
    records = dict(table)
    for sources, chance, won, example in lesson:
        for source in sources:
            old = records.get(source, Record())
            records[source] = Record(old.wins + won, old.chance + chance, old.examples + example)
    if len(records) > most:  # Keep what has won, and then what is best known.
        ranked = sorted(records.items(), key=lambda entry: (-entry[1].wins, -entry[1].chance))
        records = dict(ranked[:most])
    return records
