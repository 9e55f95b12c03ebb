"""Text and CSV files as editors and spreadsheets save them."""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from pinprick.core.errors import InputError

DELIMITERS = "\t;|,"
"""The comma comes last, because it also turns up inside names and numbers."""


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    encodings = ["utf_8", "cp1252", "utf_16", "utf_32"]
    matches = from_bytes(path.read_bytes(), threshold=1.0, cp_isolation=encodings)
    if not matches:
        raise InputError(f"{path} is not text; save it as CSV in UTF-8")
    return str(min(matches, key=lambda match: encodings.index(match.encoding)))


def read_rows(path: Path) -> list[Row]:
    """The rows that hold something. The delimiter is the one that the most lines have."""
    text = read_text(path)
    lines = [line for line in re.sub(r'"[^"]*"', "x", text).splitlines() if line.strip()]
    counts = {mark: sum(mark in line for line in lines) for mark in DELIMITERS}
    delimiter = max(counts, key=counts.__getitem__)
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=delimiter if 2 * counts[delimiter] > len(lines) else "\x1f",  # One column.
        skipinitialspace=True,
    )
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num} is not CSV: {error}") from None
    return [row for row in rows if any(row.cells) and not row.cells[0].startswith("sep=")]


def heading(cell: str) -> str:
    """A column's heading without the differences that typists introduce."""
    return re.sub(r"[\s_-]", "", cell.casefold())


def find_column(headings: list[str], wanted: tuple[str, ...]) -> int | None:
    """The position of the first of the `wanted` headings that is there."""
    return next((headings.index(name) for name in wanted if name in headings), None)
