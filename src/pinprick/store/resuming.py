"""Whether a stored run is the one that a command asks for."""

from collections.abc import Iterator
from typing import Any

import msgspec

from pinprick.data.dataset import Dataset
from pinprick.errors import InputError
from pinprick.settings import flag
from pinprick.store.database import Database
from pinprick.store.folder import RunFolder

PATH_OPTIONS = ("donors", "dictionary", "masks", "classes")
"""Compared by their content, so that they may move."""


def begin(folder: RunFolder, dataset: Dataset, facts: dict[str, Any]) -> bool:
    """Record a new run, or check that the stored one is the same; say whether it resumes."""
    digests = [dataset.digest(item) for item in dataset.items]
    if not folder.database.is_new:
        now, then = msgspec.json.decode(msgspec.json.encode(facts)), folder.database.facts
        if not (difference := next(_differences(folder.database, dataset, digests, now), None)):
            return True
        if "task" in then and not then.get("mistaken"):
            raise InputError(
                f"{folder.path} holds a different run: {difference}. Give another --out."
            )
        folder.set_aside()
    pairs = zip(dataset.items, digests, strict=True)
    folder.database.create(facts, ((item.number, item.id, digest) for item, digest in pairs))
    return False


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
        if row.digest != digest and row.finding and row.finding.status != "error":
            yield f"the data has changed: {item.id}, its label or its mask is not the same"
