"""A step is one pass over some of the inputs. Each is stored as a run folder of its own."""

from collections.abc import Collection, Iterator

import msgspec

from pinprick.assessment.notes import CLEAN, Noted, Notes
from pinprick.engine.events import Entry, Finding, Progress
from pinprick.store.database import Database, Stored


class Step:
    """The engine's sink. It hands each input the clean answer that the first step paid for."""

    def __init__(
        self,
        database: Database,
        positions: Collection[int],
        first: Step | None = None,
        clean_answer: str = CLEAN,
    ) -> None:
        self.database, self.positions = database, positions
        self.first, self.clean_answer = first, clean_answer
        self.rows: dict[int, Stored] = {}
        self.found: dict[int, Finding] = {}
        self.notes: dict[int, Notes] = {}
        """These three hold the finished inputs by position, as of the last `read`."""
        self._shared: set[int] = set()
        database.writes_examples = False  # The assessment exports them all in one place.

    def read(self) -> None:
        for row in self.database.inputs():
            if row.finding and row.position in self.positions:
                stored = self.database.file(f"notes/{row.position}") or b"{}"
                self.rows[row.position], self.found[row.position] = row, row.finding
                self.notes[row.position] = msgspec.json.decode(stored, type=Notes)

    @property
    def queries(self) -> int:
        return self.database.spent.total() if self.positions else 0

    def with_status(self, *statuses: str) -> set[int]:
        return {position for position, found in self.found.items() if found.status in statuses}

    @property
    def erratic(self) -> bool:
        return (self.first or self).database.erratic

    def record(self, progress: Progress) -> None:
        for outcome in progress.outcomes:
            if outcome.position in self._shared:
                outcome.finding.spent.pop("clean", None)
            if isinstance(outcome, Noted):
                # They go first, so that a finished input always has them.
                notes = msgspec.json.encode(outcome.notes)
                self.database.keep_file(f"notes/{outcome.position}", notes)
                for name, entry in outcome.answers.items():
                    self.database.keep_file(
                        f"{name}/{entry.position}", msgspec.msgpack.encode(entry)
                    )
        if self.first and progress.erratic and not self.erratic:
            self.first.database.note(erratic=True)
        self.database.record(progress)

    def unfinished(self) -> list[int]:
        return [position for position in self.database.unfinished() if position in self.positions]

    def journal(self, position: int) -> list[Entry]:
        own = self.database.journal(position)
        if not (shared := self.first and self.first.answer(position, self.clean_answer)):
            return own
        self._shared.add(position)
        return [shared, *(entry for entry in own if entry.step > shared.step)]

    def answer(self, position: int, name: str = CLEAN) -> Entry | None:
        stored = self.database.file(f"{name}/{position}")
        return msgspec.msgpack.decode(stored, type=Entry) if stored else None

    def example(self, position: int) -> tuple[str, bytes]:
        """Its file's name and content."""
        return str(self.rows[position].example), self.database.example(position)

    def findings(self, start: int, end: int) -> Iterator[Finding]:
        return self.database.findings(start, end)
