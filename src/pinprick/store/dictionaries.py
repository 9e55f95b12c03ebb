"""dictionary.npz: what a run learned, with the donors' pictures, for later runs to start from."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from pinprick.attacks.dictionary import Dictionary, Record
from pinprick.attacks.donors import Donor
from pinprick.attacks.sources import Source
from pinprick.core import codec
from pinprick.core.errors import InputError
from pinprick.store import migrations

FORMAT_VERSION = 2
Pairs = list[tuple[Source, Record]]
"""A table, whose keys JSON could not hold."""


@dataclass(frozen=True)
class Saved:
    dictionary: Dictionary = field(default_factory=Dictionary)
    donors: dict[str, Donor] = field(default_factory=dict)


class _Contents(msgspec.Struct):
    overall: Pairs
    by_class: dict[str, Pairs]
    donors: dict[str, str | None]
    """Each one's label, in the order of the pictures."""


def encode(saved: Saved) -> bytes:
    contents = _Contents(
        list(saved.dictionary.overall.items()),
        {kind: list(table.items()) for kind, table in saved.dictionary.by_class.items()},
        {name: donor.label for name, donor in saved.donors.items()},
    )
    arrays = {f"donor{n}": donor.picture for n, donor in enumerate(saved.donors.values())}
    arrays["version"] = np.array(FORMAT_VERSION)
    arrays["contents"] = np.frombuffer(msgspec.json.encode(contents), np.uint8)
    return codec.pack_named(arrays)


def decode(content: bytes, name: str) -> Saved:
    try:
        arrays = codec.unpack_named(content)
        if (version := int(arrays["version"])) <= FORMAT_VERSION:
            stored = msgspec.json.decode(arrays["contents"].tobytes())
            found = msgspec.convert(
                migrations.dictionary(stored) if version == 1 else stored, _Contents
            )
            by_class = {kind: dict(pairs) for kind, pairs in found.by_class.items()}
            labels = enumerate(found.donors.items())
            donors = {donor: Donor(arrays[f"donor{n}"], label) for n, (donor, label) in labels}
            return Saved(Dictionary(dict(found.overall), by_class), donors)
    except ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile:
        raise InputError(f"{name} is not a dictionary that pinprick saved") from None
    raise InputError(
        f"{name} is in format {version}, newer than this pinprick reads ({FORMAT_VERSION}); "
        "upgrade it"
    )


def read(path: Path) -> bytes:
    """The bytes of a dictionary file, or of the one in a run folder."""
    file = path / "dictionary.npz" if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"no such file: {file}")
    return file.read_bytes()
