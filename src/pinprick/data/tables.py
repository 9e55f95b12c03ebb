"""CSV files as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from pinprick.data.formats import SUFFIXES
from pinprick.errors import InputError

FILE_HEADINGS = ("file", "filename", "filepath", "path", "image", "imagepath", "img")
LABEL_HEADINGS = ("label", "labels", "class", "classname", "classid", "target", "category", "y")
DELIMITERS = ",;\t|"


def read_text(path: Path) -> str:
    encodings = ["utf_8", "cp1252", "utf_16", "utf_32"]
    matches = from_bytes(path.read_bytes(), threshold=1.0, cp_isolation=encodings)
    if not matches:
        raise InputError(f"{path} is not text; save it as CSV in UTF-8")
    return str(min(matches, key=lambda match: encodings.index(match.encoding)))


def rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, with their line numbers."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not CSV: {error}") from None


def read_listing(path: Path) -> list[tuple[str, str | None]]:
    """The (file, label) pairs of a table. Labels are all None if it has no such column."""
    text = read_text(path)
    # The delimiter is the one that best sets file names apart, whatever stands above the table.
    table = max((list(rows(text, delimiter)) for delimiter in DELIMITERS), key=_fitness)
    start, file_at, label_at = _columns(table, path)
    listing: dict[str, str | None] = {}
    for line, cells in table[start:]:
        if start and cells == table[start - 1][1]:
            continue  # Joined tables repeat their heading.
        file, label = (cells[at] if 0 <= at < len(cells) else "" for at in (file_at, label_at))
        file = file.replace("\\", "/").removeprefix("./")
        if not file or (label_at >= 0 and not label):
            raise InputError(f"{path}, line {line}: no {'label' if file else 'file'} is given")
        if file in listing:
            raise InputError(f"{path}, line {line}: {file} is listed twice")
        listing[file] = label or None
    return list(listing.items())


def _fitness(table: list[tuple[int, list[str]]]) -> tuple[bool, int, int]:
    headed = any(_heading(cell) in FILE_HEADINGS for _, cells in table for cell in cells)
    named = [cells for _, cells in table if any(map(_names_file, cells))]
    return headed, len(named), sum(len(cells) > 1 for cells in named)


def _columns(table: list[tuple[int, list[str]]], path: Path) -> tuple[int, int, int]:
    """The first row of data, and the positions of the file and the label (-1 for none)."""
    first = next((i for i, (_, cells) in enumerate(table) if any(map(_names_file, cells))), None)
    for index, (line, cells) in reversed(list(enumerate(table[:first]))):
        headings = [_heading(cell) for cell in cells]
        if (file_at := _position(headings, FILE_HEADINGS)) >= 0:
            label_at = _position(headings, LABEL_HEADINGS)
            if label_at < 0 and sum(map(bool, headings)) > 1:
                raise InputError(f"{path}, line {line}: no column is headed `label`, of {cells}")
            if label_at >= 0 and headings.count(headings[label_at]) > 1:
                raise InputError(f"{path}, line {line}: two columns are headed {cells[label_at]}")
            return index + 1, file_at, label_at
    if first == 0 and len(cells := table[0][1]) <= 2:
        file_at = 0 if _names_file(cells[0]) else 1
        return 0, file_at, 1 - file_at if len(cells) == 2 else -1
    raise InputError(f"{path} needs a heading row with the columns `file` and `label`")


def _position(headings: list[str], wanted: tuple[str, ...]) -> int:
    return next((headings.index(name) for name in wanted if name in headings), -1)


def _heading(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell.casefold())


def _names_file(cell: str) -> bool:
    return cell.lower().endswith(SUFFIXES)
