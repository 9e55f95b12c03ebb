"""A CSV that lists files, with their labels and targets."""

from pathlib import Path
from typing import NamedTuple

from pinprick.core.errors import InputError
from pinprick.data.formats import SUFFIXES
from pinprick.data.text import Row, find_column, heading

FILE_HEADINGS = ("file", "filename", "filepath", "path", "image", "imagepath", "img")
LABEL_HEADINGS = ("label", "labels", "class", "classname", "classid", "category", "y")


class Entry(NamedTuple):
    file: str
    label: str | None = None
    target: str | None = None


def lists_files(rows: list[Row]) -> bool:
    cells = (cell for row in rows for cell in row.cells)
    return any(_names_file(cell) or heading(cell) in FILE_HEADINGS for cell in cells)


def read_listing(rows: list[Row], path: Path) -> list[Entry]:
    start, positions = _columns(rows, path)
    entries: dict[str, Entry] = {}
    for line, cells in rows[start:]:
        if start and cells == rows[start - 1].cells:
            continue  # Joined tables repeat their heading.
        found = {name: cells[at] if at < len(cells) else "" for name, at in positions.items()}
        found["file"] = found["file"].replace("\\", "/").removeprefix("./")
        if missing := [name for name, value in found.items() if not value]:
            raise InputError(f"{path}, line {line}: no {missing[0]} is given")
        if found["file"] in entries:
            raise InputError(f"{path}, line {line}: {found['file']} is listed twice")
        entries[found["file"]] = Entry(**found)
    return list(entries.values())


def _columns(rows: list[Row], path: Path) -> tuple[int, dict[str, int]]:
    """The first row of data, and the position of each of an entry's fields that has a column."""
    first = next((n for n, row in enumerate(rows) if any(map(_names_file, row.cells))), None)
    wanted = {"file": FILE_HEADINGS, "label": LABEL_HEADINGS, "target": ("target",)}
    for index, (line, cells) in reversed(list(enumerate(rows[:first]))):
        headings = [heading(cell) for cell in cells]
        found = ((name, find_column(headings, names)) for name, names in wanted.items())
        positions = {name: at for name, at in found if at is not None}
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
