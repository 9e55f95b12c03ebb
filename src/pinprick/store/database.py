"""run.db: what was asked for, each input's result, and the journal of those under way."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from pinprick.data.dataset import Dataset
from pinprick.engine.outcome import Entry, Finding, Outcome, Progress
from pinprick.errors import InputError
from pinprick.space import Array
from pinprick.store import codec
from pinprick.store.files import write_new

FORMAT_VERSION = 1
GALLERY_INPUTS = 200
"""A classifier's originals are kept only for these first inputs, which the gallery draws on."""
WITNESSES_A_STATUS = 2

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
    def __init__(self, folder: Path, *, writing: bool = False, may_be_empty: bool = False) -> None:
        self.folder = folder
        path = folder / "run.db"
        if not writing and not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no run.db")
        try:
            self.sql = sqlite3.connect(path)
            (version,) = self.sql.execute("PRAGMA user_version").fetchone()
            self.is_new = not self.sql.execute("SELECT 1 FROM sqlite_master").fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot open {path}: {error}") from None
        if version != FORMAT_VERSION and not ((writing or may_be_empty) and self.is_new):
            self.sql.close()
            newer = (
                f"is in format {version}, newer than this pinprick reads ({FORMAT_VERSION}); "
                "upgrade it"
            )
            raise InputError(f"{path} {newer if version > FORMAT_VERSION else 'holds no run'}")
        if writing:
            # Survives a killed process without waiting for the disk at every batch.
            self.sql.execute("PRAGMA journal_mode = WAL")
            self.sql.execute("PRAGMA synchronous = NORMAL")
        facts = {} if self.is_new else dict(self.sql.execute("SELECT name, value FROM facts"))
        self.facts: dict[str, Any] = {
            name: msgspec.json.decode(value) for name, value in facts.items()
        }
        self.statuses: Counter[str] = Counter()
        self.spent: Counter[str] = Counter()
        if not self.is_new:
            self._count()

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.sql.close()

    @property
    def erratic(self) -> bool:
        return bool(self.facts.get("erratic"))

    def create(self, facts: dict[str, Any], inputs: Iterable[tuple[int, str, str]]) -> None:
        """`inputs` are (number, id, digest), in the order in which they are to be tested."""
        with self.sql:
            self.sql.execute("BEGIN")
            for statement in (*SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}"):
                self.sql.execute(statement)
            rows = ((position, *rest) for position, rest in enumerate(inputs))
            self.sql.executemany("INSERT INTO inputs VALUES (?, ?, ?, ?, NULL, NULL, NULL)", rows)
            self._note(facts)

    def note(self, **facts: Any) -> None:
        with self.sql:
            self._note(facts)

    def reopen_errors(self, dataset: Dataset) -> None:
        """Inputs that failed or did not finish get another try, perhaps with their files mended."""
        query = "SELECT position FROM inputs WHERE status = 'error' OR status IS NULL"
        failed = self.sql.execute(query).fetchall()
        with self.sql:
            self.sql.executemany(
                "UPDATE inputs SET digest = ?, status = NULL, finding = NULL WHERE position = ?",
                [(dataset.digest(dataset.items[position]), position) for (position,) in failed],
            )
        self._count()

    def record(self, progress: Progress) -> None:
        with self.sql:
            self.sql.executemany(
                "INSERT INTO spent VALUES (?1, ?2) ON CONFLICT DO UPDATE SET rows = rows + ?2",
                progress.charged.items(),
            )
            finished = {outcome.position for outcome in progress.outcomes}
            entries = [entry for entry in progress.journal if entry.position not in finished]
            self.sql.executemany("INSERT OR REPLACE INTO journal VALUES (?, ?, ?, ?)", entries)
            files = [self._finish(outcome) for outcome in progress.outcomes]
            if progress.erratic and not self.erratic:
                self._note({"erratic": True})
        self.spent.update(progress.charged)
        self.statuses.update(outcome.finding.status for outcome in progress.outcomes)
        for name, outcome in zip(files, progress.outcomes, strict=True):
            if name and outcome.example:
                write_new(self.folder / name, outcome.example)

    def unfinished(self) -> list[int]:
        return [p for (p,) in self.sql.execute("SELECT position FROM inputs WHERE status IS NULL")]

    def journal(self, position: int) -> list[Entry]:
        query = "SELECT * FROM journal WHERE position = ? ORDER BY step"
        return [Entry(*row) for row in self.sql.execute(query, (position,))]

    def findings(self, start: int, end: int) -> Iterator[Finding]:
        query = "SELECT finding FROM inputs WHERE position >= ? AND position < ? AND status NOTNULL"
        return (_decode_finding(text) for (text,) in self.sql.execute(query, (start, end)))

    def inputs(self) -> Iterator[Stored]:
        """In the data's own order."""
        query = "SELECT position, id, digest, finding, example FROM inputs ORDER BY number"
        for position, name, digest, finding, example in self.sql.execute(query):
            if example and not re.fullmatch(r"examples/\d[\w-]*\.(png|npy|wav|nii)", example):
                raise InputError(f"{self.folder}/run.db is damaged: it names the file {example}")
            yield Stored(position, name, digest, finding and _decode_finding(finding), example)

    def example(self, position: int) -> bytes:
        query = "SELECT content FROM examples WHERE position = ?"
        return bytes(self.sql.execute(query, (position,)).fetchone()[0])

    def exhibit(self, position: int) -> dict[str, Array]:
        query = "SELECT exhibit FROM examples WHERE position = ? AND exhibit NOTNULL"
        found = self.sql.execute(query, (position,)).fetchone()
        return codec.unpack_named(found[0]) if found else {}

    def keep_dictionary(self, content: bytes) -> None:
        with self.sql:
            self.sql.execute("INSERT OR REPLACE INTO files VALUES ('dictionary', ?)", (content,))

    def dictionary(self) -> bytes | None:
        found = self.sql.execute("SELECT content FROM files WHERE name = 'dictionary'").fetchone()
        return bytes(found[0]) if found else None

    def add_witness(self, position: int, status: str, row: Array, output: Array) -> None:
        query = "SELECT count(*) FROM witnesses WHERE status = ?"
        if self.sql.execute(query, (status,)).fetchone()[0] < WITNESSES_A_STATUS:
            values = position, status, codec.pack(row), codec.pack(output)
            self.sql.execute("INSERT OR REPLACE INTO witnesses VALUES (?, ?, ?, ?)", values)

    def witnesses(self) -> list[tuple[int, Array, Array]]:
        rows = self.sql.execute("SELECT position, row, output FROM witnesses")
        return [
            (position, codec.unpack(row), codec.unpack(output)) for position, row, output in rows
        ]

    def seal(self) -> None:
        """Leave one ordinary file, which opens even in a read-only folder."""
        self.sql.execute("PRAGMA journal_mode = DELETE")

    def _note(self, facts: dict[str, Any]) -> None:
        encoded = {name: msgspec.json.encode(value).decode() for name, value in facts.items()}
        self.sql.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", encoded.items())
        self.facts |= {name: msgspec.json.decode(value) for name, value in encoded.items()}

    def _count(self) -> None:
        query = "SELECT status, count(*) FROM inputs WHERE status NOTNULL GROUP BY status"
        self.statuses = Counter(dict(self.sql.execute(query)))
        self.spent = Counter(dict(self.sql.execute("SELECT purpose, rows FROM spent")))

    def _finish(self, outcome: Outcome) -> str | None:
        position, finding, file = outcome.position, outcome.finding, None
        if outcome.example is not None:
            number, name = self.sql.execute(
                "SELECT number, id FROM inputs WHERE position = ?", (position,)
            ).fetchone()
            # The number makes the name unique, so nothing of the id need be trusted.
            slug = re.sub(r"[^A-Za-z0-9_-]+", "-", PurePosixPath(name).stem)[:60].strip("-")
            file = f"examples/{number:05}{f'-{slug}' * (name != str(number))}{outcome.suffix}"
            kept = finding.score is not None or position < GALLERY_INPUTS
            exhibit = codec.pack_named(outcome.exhibit) if kept else None
            self.sql.execute(
                "INSERT INTO examples VALUES (?, ?, ?)", (position, outcome.example, exhibit)
            )
        values = finding.status, msgspec.json.encode(finding).decode(), file, position
        self.sql.execute(
            "UPDATE inputs SET status = ?, finding = ?, example = ? WHERE position = ?", values
        )
        self.sql.execute("DELETE FROM journal WHERE position = ?", (position,))
        if outcome.witness:
            self.add_witness(position, finding.status, *outcome.witness)
        return file
