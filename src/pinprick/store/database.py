"""run.db: what was asked for, each input's result, and the journal of those under way."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from pinprick.core import codec
from pinprick.core.errors import InputError
from pinprick.core.space import Array
from pinprick.engine.events import Entry, Finding, Outcome, Progress
from pinprick.store import migrations
from pinprick.store.facts import Facts, Settled
from pinprick.store.files import write_new

FORMAT_VERSION = 2
PROBES_A_STATUS = 2
"""Rows kept to recognise the model by. Fooled and surviving ones both, as either may change."""
EXAMPLE_NAME = re.compile(r"examples/\d[\w-]*\.(png|npy|wav|nii|dcm|tif)")

# The tables are the same in formats 1 and 2; what the JSON in them holds is not.
SCHEMA = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE inputs (position INTEGER PRIMARY KEY, number INTEGER NOT NULL, id TEXT NOT NULL,
        digest TEXT NOT NULL, status TEXT, finding TEXT, example TEXT)""",
    "CREATE TABLE examples (position INTEGER PRIMARY KEY, content BLOB NOT NULL, exhibit BLOB)",
    "CREATE TABLE witnesses (position INTEGER PRIMARY KEY, status TEXT, row BLOB, output BLOB)",
    """CREATE TABLE journal (position INTEGER, step INTEGER, row_hash TEXT, output BLOB,
        PRIMARY KEY (position, step))""",
    "CREATE TABLE files (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE spent (purpose TEXT PRIMARY KEY, rows INTEGER NOT NULL)",
)
_decode_finding = msgspec.json.Decoder(Finding).decode


class Stored(NamedTuple):
    position: int
    id: str
    digest: str
    finding: Finding | None
    example: str | None


class Database:
    """The engine's sink, and all that reports derive from."""

    facts: Facts
    """Not there until `create`, if the database `is_new`."""

    def __init__(self, folder: Path, *, writing: bool = False, may_be_empty: bool = False) -> None:
        self.folder, path = folder, folder / "run.db"
        if not writing and not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no run.db")
        self.writes_examples = True
        """Whether each example also becomes a file as soon as it is found."""
        self.statuses: Counter[str] = Counter()
        self.spent: Counter[str] = Counter()
        try:
            self.sql = _connect(path, writing)
            self._open(path, writing or may_be_empty)
        except (sqlite3.DatabaseError, msgspec.DecodeError, KeyError) as error:
            raise InputError(f"cannot open {path}: {error}") from None

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *_: object) -> None:
        self.sql.close()

    @property
    def erratic(self) -> bool:
        return self.facts.erratic

    @property
    def settled(self) -> Settled:
        if self.facts.settled is None:
            raise InputError(f"{self.folder} holds a run that stopped before its first result")
        return self.facts.settled

    def create(self, facts: Facts) -> None:
        with self.sql:
            self.sql.execute("BEGIN")
            for statement in (*SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}"):
                self.sql.execute(statement)
            self._store(msgspec.structs.asdict(facts))
        self.facts, self.format, self.is_new = facts, FORMAT_VERSION, False

    def settle(self, settled: Settled, inputs: Iterable[tuple[int, str, str]]) -> None:
        """`inputs` are (number, id, digest), in the order in which they are to be tested."""
        rows = ((position, *rest) for position, rest in enumerate(inputs))
        with self.sql:
            self.sql.executemany("INSERT INTO inputs VALUES (?, ?, ?, ?, NULL, NULL, NULL)", rows)
            self._note(settled=settled)

    def enlist(self, inputs: Iterable[tuple[int, int, str, str]]) -> None:
        """Add those of (position, number, id, digest) that are not there yet."""
        with self.sql:
            query = "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?, ?, NULL, NULL, NULL)"
            self.sql.executemany(query, inputs)

    def keep_first(self, count: int) -> None:
        """Drop inputs that have not begun, which leaves the run that `--limit count` would be."""
        with self.sql:
            self.sql.execute("DELETE FROM inputs WHERE position >= ?", (count,))
            self._note(settings=self.facts.settings | {"limit": count})

    def note(self, **facts: Any) -> None:
        with self.sql:
            self._note(**facts)

    def reopen(self, digests: list[str]) -> None:
        """Inputs that failed or did not finish get another try, perhaps with their files mended."""
        query = "SELECT position FROM inputs WHERE status = 'error' OR status IS NULL"
        positions = self.sql.execute(query).fetchall()
        with self.sql:
            self.sql.executemany(
                "UPDATE inputs SET digest = ?, status = NULL, finding = NULL WHERE position = ?",
                [(digests[position], position) for (position,) in positions],
            )
        self._count()

    def record(self, progress: Progress) -> None:
        with self.sql:
            self.sql.executemany(
                "INSERT INTO spent VALUES (?1, ?2) "
                "ON CONFLICT (purpose) DO UPDATE SET rows = rows + ?2",
                progress.charged.items(),
            )
            self.sql.executemany(
                "INSERT OR REPLACE INTO journal VALUES (?, ?, ?, ?)", progress.journal
            )
            files = [self._finish(outcome) for outcome in progress.outcomes]
            if progress.erratic and not self.erratic:
                self._note(erratic=True)
        self.spent.update(progress.charged)
        self.statuses.update(outcome.finding.status for outcome in progress.outcomes)
        for name, outcome in zip(files, progress.outcomes, strict=True):
            if name and outcome.example and self.writes_examples:
                write_new(self.folder / name, outcome.example)

    def unfinished(self) -> list[int]:
        return [p for (p,) in self.sql.execute("SELECT position FROM inputs WHERE status IS NULL")]

    def journal(self, position: int) -> list[Entry]:
        query = "SELECT * FROM journal WHERE position = ? ORDER BY step"
        return [Entry(*row) for row in self.sql.execute(query, (position,))]

    def findings(self, start: int, end: int) -> Iterator[Finding]:
        query = "SELECT finding FROM inputs WHERE position >= ? AND position < ? AND status NOTNULL"
        return (self._finding(text) for (text,) in self.sql.execute(query, (start, end)))

    def inputs(self) -> Iterator[Stored]:
        """In the data's own order."""
        query = "SELECT position, id, digest, finding, example FROM inputs ORDER BY number"
        for position, name, digest, finding, example in self.sql.execute(query):
            if example and not EXAMPLE_NAME.fullmatch(example):
                raise InputError(f"{self.folder}/run.db is damaged: it names the file {example}")
            yield Stored(position, name, digest, finding and self._finding(finding), example)

    def example(self, position: int) -> bytes:
        query = "SELECT content FROM examples WHERE position = ?"
        return bytes(self.sql.execute(query, (position,)).fetchone()[0])

    def report_arrays(self, position: int) -> dict[str, Array]:
        """Format 1 has them, for a classifier, only for the first 200 inputs."""
        query = "SELECT exhibit FROM examples WHERE position = ? AND exhibit NOTNULL"
        found = self.sql.execute(query, (position,)).fetchone()
        if not found:
            return {}
        return (
            codec.unpack_named(found[0]) if self.format == 1 else codec.unpack_compressed(found[0])
        )

    def keep_file(self, name: str, content: bytes) -> None:
        with self.sql:
            self.sql.execute("INSERT OR REPLACE INTO files VALUES (?, ?)", (name, content))

    def file(self, name: str) -> bytes | None:
        found = self.sql.execute("SELECT content FROM files WHERE name = ?", (name,)).fetchone()
        return bytes(found[0]) if found else None

    def probe_rows(self) -> list[tuple[int, Array, Array]]:
        """Rows that were sent, each with its input's position and a sketch of its output."""
        rows = self.sql.execute("SELECT position, row, output FROM witnesses")
        return [
            (position, codec.unpack(row), codec.unpack(output)) for position, row, output in rows
        ]

    def seal(self) -> None:
        """Leave one ordinary file, which opens even in a read-only folder."""
        self.sql.execute("PRAGMA journal_mode = DELETE")

    def _open(self, path: Path, may_be_empty: bool) -> None:
        (self.format,) = self.sql.execute("PRAGMA user_version").fetchone()
        self.is_new = not self.sql.execute("SELECT 1 FROM sqlite_master").fetchone()
        if self.is_new and may_be_empty:
            return
        if not 1 <= self.format <= FORMAT_VERSION:
            self.sql.close()
            newer = f"is in format {self.format}, newer than this pinprick reads; upgrade it"
            raise InputError(f"{path} {newer if self.format > FORMAT_VERSION else 'holds no run'}")
        rows = self.sql.execute("SELECT name, value FROM facts")
        stored = {name: msgspec.json.decode(value) for name, value in rows}
        self.facts = msgspec.convert(
            migrations.facts(stored) if self.format == 1 else stored, Facts
        )
        self._count()

    def _finding(self, text: str) -> Finding:
        if self.format == FORMAT_VERSION:
            return _decode_finding(text)
        return msgspec.convert(
            migrations.finding(msgspec.json.decode(text), self.facts.labelled), Finding
        )

    def _note(self, **facts: Any) -> None:
        self._store(facts)
        self.facts = msgspec.structs.replace(self.facts, **facts)

    def _store(self, facts: dict[str, Any]) -> None:
        encoded = [(name, msgspec.json.encode(value).decode()) for name, value in facts.items()]
        self.sql.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", encoded)

    def _count(self) -> None:
        query = "SELECT status, count(*) FROM inputs WHERE status NOTNULL GROUP BY status"
        self.statuses = Counter(dict(self.sql.execute(query)))
        self.spent = Counter(dict(self.sql.execute("SELECT purpose, rows FROM spent")))

    def _finish(self, outcome: Outcome) -> str | None:
        """Store an input's result, and return the name that its example is to be written under."""
        position, finding, file = outcome.position, outcome.finding, None
        if outcome.example is not None:
            query = "SELECT number, id FROM inputs WHERE position = ?"
            number, name = self.sql.execute(query, (position,)).fetchone()
            # The number makes the name unique, so nothing of the id need be trusted.
            slug = re.sub(r"[^A-Za-z0-9_-]+", "-", PurePosixPath(name).stem)[:60].strip("-")
            file = f"examples/{number:05}{f'-{slug}' * (name != str(number))}{outcome.suffix}"
            row = position, outcome.example, codec.pack_compressed(outcome.report_arrays)
            self.sql.execute("INSERT INTO examples VALUES (?, ?, ?)", row)
        values = finding.status, msgspec.json.encode(finding).decode(), file, position
        query = "UPDATE inputs SET status = ?, finding = ?, example = ? WHERE position = ?"
        self.sql.execute(query, values)
        # An input that ended in an error will be tried again, so it keeps all but its last answer.
        last = " AND step = (SELECT max(step) FROM journal WHERE position = ?1)"
        query = "DELETE FROM journal WHERE position = ?1" + last * (finding.status == "error")
        self.sql.execute(query, (position,))
        if outcome.probe:
            self._keep_probe(position, finding.status, *outcome.probe)
        return file

    def _keep_probe(self, position: int, status: str, row: Array, output: Array) -> None:
        query = "SELECT count(*) FROM witnesses WHERE status = ?"
        if self.sql.execute(query, (status,)).fetchone()[0] < PROBES_A_STATUS:
            values = position, status, codec.pack(row), codec.pack(output)
            self.sql.execute("INSERT OR REPLACE INTO witnesses VALUES (?, ?, ?, ?)", values)


def _connect(path: Path, writing: bool, alone: bool = False) -> sqlite3.Connection:
    sql = sqlite3.connect(path)
    try:
        if alone:
            sql.execute("PRAGMA locking_mode = EXCLUSIVE")
        if writing:
            # Survives a killed process without waiting for the disk at every batch.
            sql.execute("PRAGMA journal_mode = WAL")
            sql.execute("PRAGMA synchronous = NORMAL")
            sql.executescript("BEGIN IMMEDIATE; COMMIT")
        sql.execute("SELECT 1 FROM sqlite_master").fetchall()
    except sqlite3.OperationalError:
        sql.close()
        if alone:
            raise
        # Sharing the log with readers takes a mapped file, which some network disks cannot give.
        return _connect(path, writing, alone=True)
    return sql
