"""Claiming a run folder: for a new run, or to go on with the very same one."""

import contextlib
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import msgspec

from pinprick.data.dataset import Dataset
from pinprick.errors import IncompleteError, InputError
from pinprick.settings import flag
from pinprick.store.database import Database

LOCK = ".lock"
PATH_OPTIONS = ("donors", "dictionary", "masks", "classes")
"""Compared by their content, so that they may move."""
CHEAP_TO_REPEAT = 250


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[Database]:
    existed = folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        others = [p.name for p in folder.iterdir() if p.name not in (LOCK, ".DS_Store")]
        if others and "run.db" not in others:
            raise InputError(f"{folder} holds other files, such as {others[0]}; give another --out")
        lock = filelock.FileLock(folder / LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise InputError(f"another process is using {folder}") from None
    except OSError as error:
        raise InputError(f"cannot use {folder} as the run folder: {error.strerror}") from None
    stillborn = False
    try:
        with lock, Database(folder, writing=True) as database:
            try:
                yield database
            except BaseException as error:
                # A run that was set up wrongly must not stand in the way of the corrected command.
                mistaken = (
                    isinstance(error, InputError) and database.statuses.total() < CHEAP_TO_REPEAT
                )
                stillborn = not others and (mistaken or "task" not in database.facts)
                raise
            finally:
                with contextlib.suppress(sqlite3.OperationalError):  # Someone may be reading it.
                    database.seal()
    except (OSError, sqlite3.OperationalError) as error:
        raise IncompleteError(f"cannot write to {folder}: {error}") from error
    finally:
        if stillborn:
            for path in list(folder.iterdir()):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            if not existed:
                folder.rmdir()


def begin(database: Database, dataset: Dataset, facts: dict[str, Any]) -> None:
    """Record a new run, or check that a stored one has the same settings, files and data."""
    digests = [dataset.digest(item) for item in dataset.items]
    if database.is_new:
        pairs = zip(dataset.items, digests, strict=True)
        database.create(facts, ((item.number, item.id, digest) for item, digest in pairs))
        return
    now = msgspec.json.decode(msgspec.json.encode(facts))
    if difference := next(_differences(database, dataset, digests, now), None):
        raise InputError(
            f"{database.folder} holds a different run: {difference}. Give another --out."
        )


def _differences(
    database: Database, dataset: Dataset, digests: list[str], now: dict[str, Any]
) -> Iterator[str]:
    then = database.facts
    for name, value in now["settings"].items():
        old = then["settings"].get(name)
        if (old is None) != (value is None) or (name not in PATH_OPTIONS and old != value):
            yield (
                f"{flag(name)} was {'not set' if old is None else old}, "
                f"and is now {'not set' if value is None else value}"
            )
    for name, value in now["fingerprints"].items():
        if then["fingerprints"].get(name) != value:
            yield f"the {name} has changed" + (
                f" (it was {then['model']})" if name == "model" else ""
            )
    stored = {row.id: row for row in database.inputs()}
    for name in sorted(stored.keys() ^ {item.id for item in dataset.items}):
        yield f"the data has changed: {name} is {'gone' if name in stored else 'new'}"
    for item, digest in zip(dataset.items, digests, strict=True):
        row = stored[item.id]
        if row.digest != digest and not (row.finding and row.finding.status == "error"):
            yield f"the data has changed: {item.id}, its label or its mask is not the same"
