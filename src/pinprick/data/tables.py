"""Tables of features, from a CSV, a Parquet file or a DataFrame."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.space import Array
from pinprick.data.contents import Contents
from pinprick.data.text import Row, find_column, heading

LABEL_HEADINGS = ("label", "class", "y", "target")
ROW_NUMBER_HEADINGS = ("", "unnamed:0")
"""What pandas writes above its index, and what it reads that back as."""
BOOLEANS = {"true": "1", "false": "0"}


def from_columns(columns: dict[str, Array], has_labels: bool) -> Contents:
    features, labels, targets = _split(columns, has_labels)
    if texts := [name for name, values in features.items() if values.dtype.kind not in "uifb"]:
        raise InputError(f"the column {texts[0]} does not hold numbers; encode it, or drop it")
    values = np.column_stack(list(features.values()))
    # Small integers would be taken for pixels or sound.
    values = values.astype(values.dtype if values.dtype.kind == "f" else np.int64)
    return Contents(values, None, labels, targets, list(features))


def from_rows(rows: list[Row], path: Path, has_labels: bool) -> Contents:
    """The heading is the last row of words above the numbers."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
    first = next((n for n, row in enumerate(rows) if _holds_data(row.cells, width)), 0)
    if not first or len(names := rows[first - 1].cells) != width:
        raise InputError(
            f"{path} needs a heading row: `file` and `label` for a list of files, "
            "or a name for each column of a table of numbers"
        )
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path}, line {rows[first - 1].line}: two columns are headed {twice[0]}")
    body = [row for row in rows[first:] if row.cells != names]
    if ragged := [row for row in body if len(row.cells) != width]:
        raise InputError(
            f"{path}, line {ragged[0].line}: {len(ragged[0].cells)} cells, not {width}"
        )
    columns = {name: [row.cells[at] for row in body] for at, name in enumerate(names)}
    features, labels, targets = _split(columns, has_labels)
    lines = [row.line for row in body]
    values = [numbers(cells, name, lines, path) for name, cells in features.items()]
    if labels is not None and "" in labels:
        raise InputError(f"{path}, line {lines[labels.index('')]}: no label is given")
    return Contents(np.column_stack(values), None, labels, targets, list(features))


def numbers(cells: list[str], name: str, lines: list[int], path: Path) -> list[float]:
    """A column as numbers. A comma is a decimal mark only if it cannot be grouping thousands."""
    with_commas = [cell for cell in cells if "," in cell]
    decimal_comma = not any("." in cell for cell in cells) and not all(
        re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cell) for cell in with_commas
    )
    found = []
    for line, cell in zip(lines, cells, strict=True):
        found.append(_number(cell.replace(",", ".") if decimal_comma else cell))
        if not math.isfinite(found[-1]):
            raise InputError(
                f"{path}, line {line}: {name} is {cell!r}, but every feature must be a plain "
                "number, such as 1234.5. Encode a column of text, or remove it."
            )
    return found


def _number(cell: str) -> float:
    try:
        return float(BOOLEANS.get(cell.lower(), cell.replace("\N{MINUS SIGN}", "-")))
    except ValueError:
        return math.nan


def _holds_data(cells: list[str], width: int) -> bool:
    numeric = sum(math.isfinite(_number(cell.replace(",", ""))) for cell in cells)
    return numeric > 0 and 2 * sum(map(bool, cells)) > width and 3 * numeric >= width


def _split(columns: dict[str, Any], has_labels: bool) -> tuple[dict[str, Any], Any, Any]:
    """The features, the labels and the targets. A lone `target` is the label, as is the custom."""
    names = list(columns)
    headings = [heading(name) for name in names]
    label_at = None if has_labels else find_column(headings, LABEL_HEADINGS)
    target_at = find_column(headings, ("target",))
    features = {
        name: columns[name]
        for at, name in enumerate(names)
        if at not in (label_at, target_at) and headings[at] not in ROW_NUMBER_HEADINGS
    }
    if not features:
        raise InputError("the table has no features")
    return (
        features,
        None if label_at is None else columns[names[label_at]],
        None if target_at in (None, label_at) else columns[names[target_at or 0]],
    )
