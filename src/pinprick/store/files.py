"""Writing files without loss: never half of one, and never over one that is not pinprick's."""

import json
import re
import secrets
from collections.abc import Callable
from pathlib import Path

from pinprick.core.errors import InputError
from pinprick.store import dictionaries

CSV_HEADING = re.compile(rb"id,status,queries,distance,example,[\w,]+,rows_sent,error(,note)?\r\n")
EXAMPLES_HEADING = ("file", "label", "original", "change", "size", "access")
MARKDOWN_MARK = "<!-- Written by pinprick assess -->"
DRAFT = re.compile(r"\..+\.pinprick-[0-9a-f]+")
"""The name of a file that a killed process was writing."""


def write_new(path: Path, content: bytes) -> None:
    """Write a file unless something has that name already."""
    if not path.exists() and not path.is_symlink():
        _write_atomically(path, content)


def overwrite_own(path: Path, content: bytes) -> None:
    check_replaceable(path)
    _write_atomically(path, content)


def check_replaceable(path: Path) -> None:
    if (path.exists() or path.is_symlink()) and not is_own(path):
        raise InputError(
            f"{path} was not written by pinprick, or has been edited, so it is left alone; "
            "move it, or give another --out"
        )


def is_own(path: Path) -> bool:
    """Whether this is a report, a summary, a table or a dictionary as pinprick writes them."""
    recognises = _RECOGNISERS.get(path.suffix.lower(), _is_page)
    try:
        return path.is_file() and not path.is_symlink() and recognises(path)
    except ValueError, OSError:
        return False


def _is_page(path: Path) -> bool:
    return (start := _start(path)).startswith(b"<!doctype html>") and b"<title>pinprick: " in start


def _is_summary(path: Path) -> bool:
    found = json.loads(path.read_bytes())
    marks = ({"fooling_rate_interval", "best_entries"}, {"pinprick_assessment"})
    return isinstance(found, dict) and any(keys <= found.keys() for keys in marks)


def _is_table(path: Path) -> bool:
    start = _start(path)
    return bool(CSV_HEADING.match(start)) or start.startswith(",".join(EXAMPLES_HEADING).encode())


_RECOGNISERS: dict[str, Callable[[Path], bool]] = {
    ".json": _is_summary,
    ".csv": _is_table,
    ".npz": lambda path: bool(dictionaries.decode(path.read_bytes(), path.name)),
    ".xml": lambda path: b'<testsuites name="pinprick">' in _start(path),
    ".md": lambda path: _start(path).startswith(MARKDOWN_MARK.encode()),
}


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def _write_atomically(path: Path, content: bytes) -> None:
    if path.parent.name == "examples" and path.parent.is_symlink():
        raise InputError(f"{path.parent} is a link, and pinprick writes only inside the run folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.pinprick-{secrets.token_hex(6)}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
