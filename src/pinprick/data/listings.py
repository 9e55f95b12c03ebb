"""A CSV that lists files, with their labels, targets and masks."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from pinprick.core.errors import InputError
from pinprick.data import folders, pairing
from pinprick.data.contents import Contents
from pinprick.data.formats import SUFFIXES
from pinprick.data.text import Row, find_column, heading

FILE_HEADINGS = (
    *("file", "filename", "filepath", "path", "image", "imagepath", "img"),
    *("imageid", "imagename", "imagefile", "imgpath", "imgname", "fname", "audio", "audiopath"),
)
LABEL_HEADINGS = ("label", "labels", "class", "classname", "classid", "category", "y")
MASK_HEADINGS = ("mask", "maskpath", "maskfile")


class Entry(NamedTuple):
    file: str
    label: str | None = None
    target: str | None = None
    mask: str | None = None


def lists_files(rows: list[Row]) -> bool:
    """A table of `id` and `label` alone has no features, so its ids are the files' names."""
    cells = (cell for row in rows for cell in row.cells)
    if any(_names_file(cell) or heading(cell) in FILE_HEADINGS for cell in cells):
        return True
    headings = ([heading(cell) for cell in row.cells] for row in rows)
    return any(len(h) == 2 and h[0] == "id" and h[1] in LABEL_HEADINGS for h in headings)


def contents(rows: list[Row], path: Path) -> Contents:
    entries = read_listing(rows, path)
    masks = [entry.mask for entry in entries if entry.mask]
    return Contents(
        _located([entry.file for entry in entries], path),
        [entry.file for entry in entries],
        [entry.label for entry in entries if entry.label] or None,
        [entry.target for entry in entries if entry.target] or None,
        masks=_located(masks, path) or None,
    )


def _located(names: list[str], listing: Path) -> list[str]:
    """Paths are relative to the listing. Kaggle's omit the folder, and often the suffix."""
    paths = [_as_spelt_on_disk(listing.parent, name) for name in names]
    if not paths or any(path.is_file() for path in paths):
        return list(map(str, paths))
    by_name = defaultdict(list)
    for relative in folders.files_under(listing.parent):
        for name in {relative, pairing.stem(relative)}:
            parts = name.split("/")
            for start in range(len(parts)):
                by_name["/".join(parts[start:])].append(relative)
    if twice := next((name for name in names if len(by_name[name]) > 1), None):
        raise InputError(
            f"{listing}: {twice} could be {' or '.join(by_name[twice][:2])}; give each file's path"
        )
    return [str(listing.parent / next(iter(by_name[name]), name)) for name in names]


def _as_spelt_on_disk(folder: Path, name: str) -> Path:
    """macOS writes an accent as a character of its own, and other systems do not."""
    if name.isascii():
        return folder / name
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return next((folder / text for text in spellings if (folder / text).exists()), folder / name)


def read_listing(rows: list[Row], path: Path) -> list[Entry]:
    start, positions = _columns(rows, path)
    entries: dict[str, Entry] = {}
    for line, cells in rows[start:]:
        if start and cells == rows[start - 1].cells:
            continue  # Joined tables repeat their heading.
        found = {name: cells[at] if at < len(cells) else "" for name, at in positions.items()}
        for name in found.keys() & {"file", "mask"}:
            found[name] = found[name].replace("\\", "/").removeprefix("./")
        if missing := [name for name, value in found.items() if not value]:
            raise InputError(f"{path}, line {line}: no {missing[0]} is given")
        if found["file"] in entries:
            raise InputError(f"{path}, line {line}: {found['file']} is listed twice")
        entries[found["file"]] = Entry(**found)
    return list(entries.values())


def _columns(rows: list[Row], path: Path) -> tuple[int, dict[str, int]]:
    """The first row of data, and the position of each of an entry's fields that has a column."""
    first = next((n for n, row in enumerate(rows) if any(map(_names_file, row.cells))), None)
    wanted = {
        "file": (*FILE_HEADINGS, "id"),
        "label": LABEL_HEADINGS,
        "target": ("target",),
        "mask": MASK_HEADINGS,
    }
    # Where cells show which columns hold files, headings choose only among those.
    with_files = (
        [at for at, cell in enumerate(rows[first].cells) if _names_file(cell)] if first else []
    )
    for index, (line, cells) in reversed(list(enumerate(rows[:first]))):
        headings = [heading(cell) for cell in cells]
        found = ((name, find_column(headings, names)) for name, names in wanted.items())
        positions = {name: at for name, at in found if at is not None}
        if positions.get("mask") not in with_files:
            positions.pop("mask", None)
        others = [at for at in with_files if at != positions.get("mask") and at < len(cells)]
        if positions and len(others) == 1:
            positions["file"] = others[0]
        if "file" not in positions:
            continue
        if len(positions) == 1 and sum(map(bool, headings)) > 1:
            raise InputError(f"{path}, line {line}: no column is headed `label`, of {cells}")
        if twice := [at for at in positions.values() if headings.count(headings[at]) > 1]:
            raise InputError(f"{path}, line {line}: two columns are headed {cells[twice[0]]}")
        return index + 1, positions
    if first == 0 and len(cells := rows[0].cells) <= 2:
        file_at = 0 if _names_file(cells[0]) else 1
        return 0, {"file": file_at} | ({"label": 1 - file_at} if len(cells) == 2 else {})
    raise InputError(f"{path} needs a heading row with the columns `file` and `label`")


def _names_file(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)
