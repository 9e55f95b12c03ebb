"""Matching the data's labels to the model's classes."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeAlias

from pinprick.data import tables
from pinprick.errors import InputError

Label: TypeAlias = int | str
ClassNames: TypeAlias = Sequence[Sequence[str]]
"""For each class, the names it goes by. The first is shown."""

CLASS_HEADINGS = {"index", "id", "idx", "synset", "wnid", "name", "label", "class", "description"}


def plain(label: Label) -> str:
    """A label without the differences that file systems and typists introduce."""
    text = unicodedata.normalize("NFKC", str(label)).casefold().replace("_", " ")
    whole = re.fullmatch(r"\s*\+?(\d+)([.,]00?)?\s*", text)
    return str(int(whole[1])) if whole else " ".join(text.split())


def synonyms(label: Label) -> set[str]:
    return {plain(label), *(plain(part) for part in str(label).split(", "))}


def same(truth: Label, answer: Label) -> bool:
    return truth == answer or plain(truth) in synonyms(answer)


def name_of(label: Label | None, names: ClassNames | None) -> str:
    if names and isinstance(label, int) and 0 <= label < len(names):
        label = names[label][0]
    return str(label).split(", ")[0]


def names_from(classes: str | os.PathLike[str] | Sequence[str] | None) -> ClassNames | None:
    if isinstance(classes, str | os.PathLike):
        return _read_classes(Path(classes))
    return None if classes is None else [[str(name)] for name in classes]


def _read_classes(path: Path) -> list[list[str]]:
    """One class a line; in a CSV, each cell is another name, or the class's index."""
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    text = tables.read_text(path)
    if path.suffix.lower() != ".csv":
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        synsets = [re.fullmatch(r"(n\d{8})\s+(.+)", line) for line in lines]
        return [[m[2], m[1]] if m else [line] for line, m in zip(lines, synsets, strict=True)]
    splits = ([cells for _, cells in tables.rows(text, mark)] for mark in tables.DELIMITERS)
    table = max(splits, key=lambda split: min(map(len, split), default=0))
    if table and all(plain(cell).split(" ")[-1] in CLASS_HEADINGS for cell in table[0]):
        table = table[1:]
    if table and all(len(cells) > 1 and cells[0].isdecimal() for cells in table):
        table.sort(key=lambda cells: int(cells[0]))
        if [int(cells[0]) for cells in table] != list(range(len(table))):
            raise InputError(f"{path}: class indices must run from 0, with none missing")
        table = [cells[1:] for cells in table]
    return [cells[::-1] for cells in table]


def resolve(
    labels: Collection[Label], names: ClassNames | None, count: int | None, answers_text: bool
) -> dict[Label, Label]:
    """Map each distinct label to what the model answers for it: an index, or its own text."""
    if answers_text:
        by_index = {str(index): known[0] for index, known in enumerate(names or [])}
        return {label: by_index.get(plain(label), label) for label in labels}
    if names and count and len(names) != count:
        raise InputError(f"{len(names)} classes are named, but the model has {count}")
    numbered = all(re.fullmatch(r"-?\d+", plain(label)) for label in labels)
    if not names and not numbered:
        names = _in_folder_order(labels, count)
    exact, partial = defaultdict(set), defaultdict(set)
    for index, known in enumerate(names or []):
        for name in known:
            exact[plain(name)].add(index)
            for synonym in synonyms(name):
                partial[synonym].add(index)
    count = count or len(names or []) or None
    by_name = not numbered or all(isinstance(x, str) and plain(x) in exact for x in labels)

    def index_of(label: Label) -> int:
        text = plain(label)
        found = (exact.get(text) or partial.get(text)) if by_name else None
        if found and len(found) > 1:
            raise InputError(f"label {label!r} fits classes {sorted(found)}; use the index instead")
        if found:
            return next(iter(found))
        if not re.fullmatch(r"-?\d+", text):
            raise InputError(f"label {label!r} is none of the model's classes; see --classes")
        if count and not 0 <= int(text) < count:
            raise InputError(
                f"label {label} is outside the model's classes, 0 to {count - 1}. "
                "Do the labels count from 1?"
            )
        return int(text)

    return {label: index_of(label) for label in labels}


def _in_folder_order(labels: Collection[Label], count: int | None) -> ClassNames:
    """Training libraries number a full set of class folders in sorted order."""
    as_text = sorted(map(str, labels))
    naturally = sorted(as_text, key=lambda s: re.sub(r"\d+", lambda m: m[0].zfill(20), s.lower()))
    if len(as_text) != count or as_text != naturally:
        raise InputError(
            f"the labels are names, such as {as_text[0]!r}, but the model answers with numbers. "
            "List its class names in order with --classes FILE, or use --ignore-labels."
        )
    return [[name] for name in as_text]
