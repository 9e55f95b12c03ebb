"""The names of a model's classes, from a text, CSV, JSON or YAML file."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pinprick.core.errors import InputError, describe
from pinprick.core.labels import ClassNames, is_number, plain
from pinprick.data.text import Row, find_column, heading, read_rows, read_text

INDEX_HEADINGS = ("index", "classindex", "idx", "classidx", "classid", "labelid", "id")
NAME_HEADINGS = ("displayname", "name", "classname", "labelname", "label", "class", "category")
ALIAS_HEADINGS = ("description", "synset", "wnid", "mid")
WORDNET_ID = re.compile(r"n\d{8}")
LITERAL = re.compile(r"""\s*(\{|\[\s*["'])""")
"""The start of a Python or JSON mapping or list, which YAML reads too."""


def names_from(classes: Any) -> ClassNames | None:
    """From a file, a list of names, or a mapping between indices and names."""
    if classes is None:
        return None
    if not isinstance(classes, str | os.PathLike):
        return _from_object(classes, "classes")
    if not (names := _from_file(Path(classes))):
        raise InputError(f"{classes} names no classes")
    return names


def _from_file(path: Path) -> ClassNames:
    if path.suffix.lower() in (".csv", ".tsv"):
        return _from_table(read_rows(path), path)
    text = read_text(path)
    if path.suffix.lower() == ".json":
        return _from_object(_json(text, path), path)
    if path.suffix.lower() in (".yaml", ".yml") or LITERAL.match(text):
        return _from_object(_yaml(text, path), path)
    return _from_lines([line.strip() for line in text.splitlines() if line.strip()], path)


def _json(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def _yaml(text: str, path: Path) -> Any:
    import yaml  # It is slow to import, and few runs need it.

    try:
        return yaml.load(text, yaml.BaseLoader)  # All is text, so a class may be called "no".
    except yaml.YAMLError as error:
        raise InputError(f"{path} is no list of classes: {describe(error)}") from None


def _from_object(found: Any, source: object) -> ClassNames:
    if isinstance(found, Mapping):
        for key in ("id2label", "names", "classes", "labels", "class_names"):
            if isinstance(found.get(key), Mapping | list):
                return _from_object(found[key], source)
        if all(isinstance(value, int) for value in found.values()):
            return _by_index([(index, [str(name)]) for name, index in found.items()], source)
        return _by_index([(index, _aliases(name, source)) for index, name in found.items()], source)
    if not hasattr(found, "__iter__") or isinstance(found, str | set):
        raise InputError(f"{source} is no list of classes, and no mapping of indices to names")
    return [_aliases(name, source) for name in found]


def _aliases(names: Any, source: object) -> list[str]:
    if isinstance(names, Mapping):
        raise InputError(f"{source} must hold each class as a name, not as an object")
    if names is None or (isinstance(names, str) and not names.strip()):
        raise InputError(f"{source} gives a class no name")
    return _shown_first(list(map(str, names if isinstance(names, list | tuple) else [names])))


def _from_lines(lines: list[str], path: Path) -> ClassNames:
    """One class a line, perhaps after its index or its WordNet id."""
    if any(line.endswith("{") for line in lines):  # Such as TensorFlow's label maps.
        raise InputError(
            f"{path} holds records. List the classes one a line, in the model's order."
        )
    matches = [re.fullmatch(r"(n\d{8}|\d+)[\s:,]+(.+)", line) for line in lines]
    pairs = [(match[1], match[2]) for match in matches if match]
    indices = sorted(int(key) for key, _ in pairs if key.isdecimal())
    # A list that skips a few numbers is still numbered, unlike "0 km, 50 km, 100 km".
    if len(indices) == len(lines) > 0 and indices[0] == 0 and indices[-1] < 1.5 * len(lines):
        return _by_index([(key, [name]) for key, name in pairs], path)
    if len(pairs) == len(lines) and not indices:
        return [[name, key] for key, name in pairs]
    return [[line] for line in lines]


def _from_table(rows: list[Row], path: Path) -> ClassNames:
    known = {*INDEX_HEADINGS, *NAME_HEADINGS, *ALIAS_HEADINGS}
    headed = [n for n, row in enumerate(rows[:10]) if _is_heading(row.cells, known)]
    headings = [heading(cell) for cell in rows[headed[0]].cells] if headed else []
    if headed:
        rows = [row for row in rows[headed[0] + 1 :] if row.cells != rows[headed[0]].cells]
    if not rows:
        raise InputError(f"{path} names no classes")
    width = Counter(sum(map(bool, row.cells)) for row in rows).most_common(1)[0][0]
    while not headed and sum(map(bool, rows[0].cells)) < width:  # A title.
        rows = rows[1:]
    count = max(len(headings), *(len(row.cells) for row in rows))
    columns = list(zip(*((row.cells + [""] * count)[:count] for row in rows), strict=True))
    index_at = _index_column(columns, headings, path)
    others = [at for at, column in enumerate(columns) if at != index_at and any(column)]
    named = [
        at
        for name in NAME_HEADINGS + ALIAS_HEADINGS
        if (at := find_column(headings, (name,))) in others
    ]
    names = [
        _shown_first([columns[at][n] for at in named or others if columns[at][n]])
        for n in range(len(rows))
    ]
    if unnamed := [row.line for row, found in zip(rows, names, strict=True) if not found]:
        raise InputError(f"{path}, line {unnamed[0]}: no name is given")
    if index_at is None:
        return names
    return _by_index(list(zip(columns[index_at], names, strict=True)), path)


def _is_heading(cells: list[str], known: set[str]) -> bool:
    """A class may be called "label" too, but then its index or a second name stands beside it."""
    found = sum(heading(cell) in known for cell in cells)
    return found > 1 or (found == 1 and not any(map(is_number, cells)))


def _index_column(columns: list[tuple[str, ...]], headings: list[str], path: Path) -> int | None:
    numeric = [at for at, column in enumerate(columns) if all(map(is_number, column))]
    filled = [at for at, column in enumerate(columns) if any(column)]
    if len(filled) == 1 and find_column(headings, INDEX_HEADINGS) not in numeric:
        return None
    for name in INDEX_HEADINGS:
        if (at := find_column(headings, (name,))) is None:
            continue
        if at in numeric or any(map(is_number, columns[at])):
            return at
    count = len(columns[0])
    indices = [
        at for at in numeric if sorted(int(plain(c)) for c in columns[at]) == list(range(count))
    ]
    if len({columns[at] for at in indices}) > 1:
        raise InputError(f"{path}: several columns could be the class's index; head one `index`")
    return next(iter(indices or numeric), None)


def _by_index(pairs: list[tuple[Any, list[str]]], source: object) -> ClassNames:
    names = {plain(index): aliases for index, aliases in pairs}
    if names.keys() != set(map(str, range(len(pairs)))):
        raise InputError(f"{source}: class indices must run from 0, with none missing or repeated")
    return [names[str(index)] for index in range(len(pairs))]


def _shown_first(aliases: list[str]) -> list[str]:
    return sorted(aliases, key=lambda name: bool(WORDNET_ID.fullmatch(name)) or is_number(name))
