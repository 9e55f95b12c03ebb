"""What each column of a table may hold: as the data shows, or as the user says."""

import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.settings import convert
from pinprick.core.space import Array, Column, extremes
from pinprick.data.tables import numbers
from pinprick.data.text import find_column, heading, read_rows

FIELDS = {"low": "low", "min": "low", "high": "high", "max": "high", "step": "step", "eps": "size"}
WIDEST_UNNAMED = 63
"""From 64 entries up, a bare row is more often a signal or a flattened picture than a record."""
SCALES_APART = 10
FEWEST_ROWS = 8
"""With fewer, a column holds only 0 and 1, or columns add up to 1, too easily by chance."""


def looks_like_table(batch: Array) -> bool:
    """Whether the columns of a bare array are plainly different kinds of quantity."""
    if batch.ndim != 2 or batch.shape[1] > WIDEST_UNNAMED or batch.dtype in (np.uint8, np.int16):
        return False
    flags = _flags(batch)
    if len(batch) >= FEWEST_ROWS and flags.any():
        return True
    largest = np.abs(np.nan_to_num(batch, posinf=0, neginf=0)).max(axis=0)
    smallest = largest[largest > 0].min(initial=largest.max())
    return bool(largest.max() > 1 and largest.max() > SCALES_APART * smallest)


def describe(
    batch: Array, names: list[str] | None, stated: Any, bounds: tuple[float, float] | None
) -> tuple[Column, ...]:
    """Each column keeps to the values that it has, and to whole numbers if it holds no others."""
    columns = {}
    for at, (values, one_hot) in enumerate(zip(batch.T, _one_hot(batch), strict=True)):
        name = names[at] if names else str(at)
        low, high = bounds or map(float, extremes(values))
        step = float(np.array_equal(values, np.rint(values), equal_nan=True))
        # Changing one column of a one-hot group makes a record of two categories, or of none.
        columns[name] = Column(name, low, high, step, 0.0 if one_hot else None)
    composed = {unicodedata.normalize("NFC", name): name for name in columns}
    for given, fields in _statements(stated).items():
        if (name := composed.get(unicodedata.normalize("NFC", given), "")) not in columns:
            raise InputError(f"--columns names {given}, but the columns are {', '.join(columns)}")
        columns[name] = columns[name]._replace(**fields)  # type: ignore[arg-type]
    for column, values in zip(columns.values(), batch.T, strict=True):
        _check(column, values)
    return tuple(columns.values())


def _flags(batch: Array) -> Array:
    zeros, ones = batch == 0, batch == 1
    return np.asarray((zeros | ones).all(axis=0) & zeros.any(axis=0) & ones.any(axis=0))


def _one_hot(batch: Array) -> Array:
    """Which columns lie in a run of flags of which exactly one is set in every row."""
    flags, found = _flags(batch), np.zeros(batch.shape[1], bool)
    for start in np.flatnonzero(flags) if len(batch) >= FEWEST_ROWS else ():
        total = np.zeros(len(batch))
        for end in range(start, batch.shape[1]):
            if not flags[end] or (total := total + batch[:, end]).max() > 1:
                break
            found[start : end + 1] |= total.min() == 1
    return found


def _statements(stated: Any) -> dict[str, dict[str, float]]:
    if isinstance(stated, str | os.PathLike):
        stated = _read(Path(stated))
    if not isinstance(stated or {}, Mapping):
        raise InputError("columns takes a file, or a dict such as {'age': {'low': 18, 'eps': 2}}")
    named = {str(name): fields for name, fields in (stated or {}).items()}
    given: dict[str, dict[str, float]] = convert(named, dict[str, dict[str, float]], "--columns")
    if unknown := {field for fields in given.values() for field in fields} - FIELDS.keys():
        raise InputError(f"--columns takes low, high, step and eps, not {min(unknown)}")
    return {name: {FIELDS[f]: v for f, v in fields.items()} for name, fields in given.items()}


def _read(path: Path) -> dict[str, dict[str, float]]:
    rows = read_rows(path)
    for start, row in enumerate(rows):
        headings = [heading(cell) for cell in row.cells]
        if (name_at := find_column(headings, ("column", "name", "feature"))) is not None:
            body = [(line, cells + [""] * len(headings)) for line, cells in rows[start + 1 :]]
            break
    else:
        raise InputError(f"{path} needs a heading row such as: column,low,high,step,eps")
    stated: dict[str, dict[str, float]] = {cells[name_at]: {} for _, cells in body}
    if len(stated) < len(body):
        raise InputError(f"{path} lists a column twice")
    if not stated:
        raise InputError(f"{path} lists no columns")
    for at, field in enumerate(headings):
        filled = (
            [(line, cells) for line, cells in body if cells[at]] if field and at != name_at else []
        )
        if field not in FIELDS and not any(re.search(r"^\W*\d", cells[at]) for _, cells in filled):
            continue  # Remarks. Numbers under another heading may be misspelt, and are refused.
        values = numbers([cells[at] for _, cells in filled], field, [n for n, _ in filled], path)
        for (_, cells), value in zip(filled, values, strict=True):
            stated[cells[name_at]][field] = value
    return stated


def _check(column: Column, values: Array) -> None:
    low, high = extremes(values)
    if low < values.dtype.type(column.low) or high > column.high + abs(column.high) * 1e-7:
        raise InputError(
            f"the column {column.name} runs from {low:g} to {high:g}, outside its bounds "
            f"{column.low:g} to {column.high:g}"
        )
    if column.step < 0 or (column.size or 0) < 0:
        raise InputError(f"the column {column.name} has a negative step or eps")
    if values.dtype.kind != "f" and (not column.step or column.step % 1):
        raise InputError(f"the table holds integers, so {column.name} needs a whole step")
