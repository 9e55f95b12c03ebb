"""The colour of each class in colour masks, from a CSV, text or JSON file."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pinprick.core.errors import InputError, SampleError
from pinprick.core.labels import ClassNames, is_number, plain, synonyms
from pinprick.core.space import Array
from pinprick.data.class_names import INDEX_HEADINGS, NAME_HEADINGS
from pinprick.data.text import Row, find_column, heading, read_rows, read_text

type Colour = tuple[int, ...]
type Palette = tuple[tuple[Colour, int], ...]
"""Each colour as red, green and blue, with its class."""
UNSCORED = 255
UNSCORED_NAMES = {"void", "ignore", "ignored", "unlabeled", "unlabelled"}
CHANNEL_HEADINGS = (("r", "red"), ("g", "green"), ("b", "blue"))
COLOUR_HEADINGS = ("colour", "color", "rgb", "hex", "colorrgb", "colourrgb")
HEX = re.compile(r"#[0-9a-f]{6}\b", re.I)
EXAMPLE = "as in road,128,64,128 or road,#804080"


class Entry(NamedTuple):
    colour: Colour
    name: str = ""
    number: int | None = None


def palette_from(given: Any, class_names: ClassNames | None) -> Palette:
    """From a file, a list of colours, or a mapping of classes to colours."""
    if given is None:
        return ()
    is_file = isinstance(given, str | os.PathLike)
    source = given if is_file else "palette"
    entries = _read(Path(given)) if is_file else _from_object(given, source)
    if not entries:
        raise InputError(f"{source} gives no colours; write a class a line, {EXAMPLE}")
    classes: dict[Colour, int] = {}
    for entry, number in zip(entries, _numbers(entries, class_names, source), strict=True):
        if classes.setdefault(entry.colour, number) != number:
            raise InputError(f"{source} gives the colour {entry.colour} to two classes")
    return tuple(classes.items())


def to_classes(pixels: Array, palette: Palette) -> Array:
    """H x W x 3 colours as H x W class numbers."""
    colours, classes = (np.array(part) for part in zip(*sorted(palette), strict=True))
    known, codes = colours @ [65536, 256, 1], pixels @ np.array([65536, 256, 1], np.int32)
    at = np.searchsorted(known, codes).clip(max=len(known) - 1)
    if (unknown := known[at] != codes).any():
        colour = tuple(pixels[unknown][0].tolist())
        raise SampleError(f"its mask has the colour {colour}, which --palette does not list")
    return np.asarray(classes[at])


def _numbers(entries: list[Entry], class_names: ClassNames | None, source: object) -> list[int]:
    """As the palette numbers its classes; or else as the model does; or else in its order."""
    if stated := [entry.number for entry in entries if entry.number is not None]:
        if len(stated) < len(entries):
            raise InputError(f"{source} gives an index to some classes only")
        return stated
    models = {
        synonym: index
        for index, aliases in enumerate(class_names or ())
        for name in aliases
        for synonym in synonyms(name)
    }
    if not any(plain(entry.name) in models for entry in entries):
        return list(range(len(entries)))
    models = dict.fromkeys(UNSCORED_NAMES, UNSCORED) | models
    if strays := [entry.name for entry in entries if plain(entry.name) not in models]:
        raise InputError(f"{source}: {strays[0]!r} is none of the model's classes; give indices")
    return [models[plain(entry.name)] for entry in entries]


def _read(path: Path) -> list[Entry]:
    text = read_text(path)
    if path.suffix.lower() == ".json":
        try:
            return _from_object(json.loads(text), path)
        except json.JSONDecodeError as error:
            raise InputError(f"{path} is not JSON: {error}") from None
    rows = read_rows(path)
    for start, row in enumerate(rows):
        headings = [heading(cell) for cell in row.cells]
        channels = [at for n in CHANNEL_HEADINGS if (at := find_column(headings, n)) is not None]
        colour_at = find_column(headings, COLOUR_HEADINGS)
        if colour := channels if len(channels) == 3 else [] if colour_at is None else [colour_at]:
            body = [below for below in rows[start + 1 :] if below.cells != row.cells]
            return [_from_cells(below, headings, colour, path) for below in body]
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if re.search(r"\w", line)]
    entries = [
        _from_line(line, f"{path}, line {number}")
        for number, line in lines
        if HEX.match(line) or not line.startswith(("#", "sep="))
    ]
    numbers = sorted(e.number for e in entries if e.number is not None)
    counts_up = all(n in (at + numbers[0], UNSCORED) for at, n in enumerate(numbers))
    if numbers and (not counts_up or all(entry.colour[2] == 255 for entry in entries)):
        raise InputError(
            f"{path}: of four numbers, one could be an index or an opacity; "
            "add a heading row such as index,name,r,g,b"
        )
    return entries


def _from_cells(row: Row, headings: list[str], colour: list[int], path: Path) -> Entry:
    cells, where = row.cells + [""] * len(headings), f"{path}, line {row.line}"
    name_at, number_at = find_column(headings, NAME_HEADINGS), find_column(headings, INDEX_HEADINGS)
    name = "" if name_at is None else cells[name_at]
    number = name if number_at is None else cells[number_at]
    if number_at is not None and not is_number(number):
        raise InputError(f"{where}: the index {number!r} is not a whole number")
    found = _colour([cells[at] for at in colour], where)
    return Entry(found, name, int(plain(number)) if is_number(number) else None)


def _from_line(line: str, where: str) -> Entry:
    """A name, a colour and perhaps an index before the colour, with any separators."""
    words = _words([line])
    numbers = [word for word in words if is_number(word)]
    name = " ".join(word for word in words if not is_number(word))
    if len(numbers) == 4:
        return Entry(_colour(numbers[1:], where), name, int(plain(numbers[0])))
    return Entry(_colour(numbers, where), name)


def _from_object(found: Any, source: object) -> list[Entry]:
    if not isinstance(found, Mapping | list | tuple | np.ndarray):
        raise InputError(f"{source} is no list of colours, and no mapping of classes to colours")
    pairs = found.items() if isinstance(found, Mapping) else (("", colour) for colour in found)
    return [
        Entry(
            _colour(list(map(str, np.ravel(colour))), str(source)),
            str(key),
            int(key) if is_number(key) else None,
        )
        for key, colour in pairs
    ]


def _colour(cells: list[str], where: str) -> Colour:
    words = _words(cells)
    if len(words) != 3 or not all(is_number(w) and 0 <= int(plain(w)) <= 255 for w in words):
        raise InputError(f"{where}: a colour is three numbers from 0 to 255, {EXAMPLE}")
    return tuple(int(plain(word)) for word in words)


def _words(cells: list[str]) -> list[str]:
    """With a colour such as #804080 spelt out as three numbers."""
    text = " ".join(plain(cell) if is_number(cell) else cell for cell in cells)
    text = HEX.sub(lambda match: " ".join(map(str, bytes.fromhex(match[0][1:]))), text)
    return re.findall(r"""[^\s,;:|()\[\]"']+""", text)
