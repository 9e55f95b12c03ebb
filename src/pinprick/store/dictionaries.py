"""dictionary.npz: what a run learned, with the donors' pictures, for later runs to start from."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from pinprick.attacks.dictionary import Dictionary
from pinprick.attacks.donors import Donor
from pinprick.errors import InputError
from pinprick.store import codec

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Saved:
    dictionary: Dictionary = field(default_factory=Dictionary)
    donors: dict[str, Donor] = field(default_factory=dict)


@dataclass(frozen=True)
class _Contents:
    dictionary: Dictionary
    donors: dict[str, str | None]


def encode(saved: Saved) -> bytes:
    labels = {source: donor.label for source, donor in saved.donors.items()}
    contents = msgspec.json.encode(_Contents(saved.dictionary, labels))
    pictures = {
        f"donor{number}": donor.picture for number, donor in enumerate(saved.donors.values())
    }
    return codec.pack_named(
        {
            "version": np.array(FORMAT_VERSION),
            "contents": np.frombuffer(contents, np.uint8),
            **pictures,
        }
    )


def decode(content: bytes, name: str) -> Saved:
    try:
        arrays = codec.unpack_named(content)
        if (version := int(arrays["version"])) <= FORMAT_VERSION:
            contents = msgspec.json.decode(arrays["contents"].tobytes(), type=_Contents)
            donors = enumerate(contents.donors.items())
            return Saved(
                contents.dictionary,
                {source: Donor(arrays[f"donor{n}"], label) for n, (source, label) in donors},
            )
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile):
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
