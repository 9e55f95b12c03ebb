"""How a stored run differs from the one that a command asks for."""

from collections.abc import Iterator

import msgspec

from pinprick.core.settings import flag
from pinprick.store.database import Database
from pinprick.store.facts import Facts

PATH_OPTIONS = (
    "donors",
    "dictionary",
    "masks",
    "boxes",
    "palette",
    "classes",
    "columns",
    "reference",
)
"""Compared by their content, so that they may move."""


def differences(then: Facts, now: Facts) -> Iterator[str]:
    if then.version != now.version:
        yield f"the version of pinprick has changed (it was {then.version})"
    for name, value in msgspec.json.decode(msgspec.json.encode(now.settings)).items():
        old = then.settings.get(name)
        if (old is None) != (value is None) or (name not in PATH_OPTIONS and old != value):
            was, becomes = ("not set" if v is None or v == [] else v for v in (old, value))
            yield f"{flag(name)} was {was}, and is now {becomes}"
    for name, fingerprint in now.fingerprints.items():
        if then.fingerprints.get(name) != fingerprint:
            yield f"the {name} has changed" + f" (it was {then.model})" * (name == "model")


def data_differences(database: Database, digests: dict[str, str]) -> Iterator[str]:
    """An input may be mended for as long as it has no result."""
    stored = {row.id: row for row in database.inputs()}
    for name in sorted(stored.keys() ^ digests.keys()):
        yield f"the data has changed: {name} is {'gone' if name in stored else 'new'}"
    for name, digest in digests.items():
        row = stored[name]
        if row.digest != digest and row.finding and row.finding.status != "error":
            yield f"the data has changed: {name}, its label or its mask is not the same"
