"""Matching the names that users give classes to what a model answers."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from pinprick.core.errors import InputError

type Label = int | str
type Truth = Label | float | tuple[Label, ...]
"""What the data says of an input: a class, a transcript, a value, or the tags that are on."""
type ClassNames = Sequence[Sequence[str]]
"""For each class, the names it goes by. The first is shown."""


@functools.lru_cache(4096)
def plain(label: Label) -> str:
    """A label without the differences that file systems and typists introduce."""
    text = unicodedata.normalize("NFKC", str(label)).casefold().replace("_", " ")
    whole = re.fullmatch(r"\s*\+?(\d+)([.,]00?)?\s*", text)
    return str(int(whole[1])) if whole else " ".join(text.split())


def synonyms(label: Label) -> set[str]:
    return {plain(label), *(plain(part) for part in str(label).split(", "))}


def same(given: Label, answer: Label) -> bool:
    if isinstance(given, int) and isinstance(answer, int):
        return given == answer
    return given == answer or plain(given) in synonyms(answer)


def is_number(label: Label) -> bool:
    return bool(re.fullmatch(r"-?\d+", plain(label)))


def name_of(label: Label, names: ClassNames | None) -> str:
    if names and isinstance(label, int) and 0 <= label < len(names):
        return names[label][0].split(", ")[0]
    return str(label)


@dataclass(frozen=True)
class Classes:
    """A model's classes, as far as they are known."""

    names: ClassNames | None = None
    count: int | None = None
    answers_text: bool = False
    numbers_are_names: bool = False
    """As for the classes "0", "90" and "180", where "90" is not the ninety-first."""
    order_is_guessed: bool = False

    @classmethod
    def of(
        cls,
        labels: Collection[Label],
        names: ClassNames | None,
        count: int | None,
        answers_text: bool,
    ) -> Classes:
        """`labels` are the data's, which name the classes if nothing else does."""
        if answers_text:
            return cls(names, count or len(names or ()) or None, answers_text=True)
        if names and count and len(names) != count:
            raise InputError(
                f"{len(names):,} classes are named, but the model has {count:,}. List all of the "
                "model's own, in its order, with --classes FILE; labels are then matched by name."
            )
        if guessed := not names and not all(map(is_number, labels)):
            names = _in_folder_order(labels, count)
        known = {plain(name) for aliases in names or () for name in aliases}
        named = all(isinstance(label, str) and plain(label) in known for label in labels)
        return cls(names, count or len(names or ()) or None, False, named, guessed)

    def name(self, label: Label) -> str:
        return name_of(label, self.names)

    def find(self, label: Label) -> Label:
        """What the model answers for a class: its index, or its own text."""
        text = plain(label)
        if self.answers_text:
            indexed = self.names and text.isdecimal() and int(text) < len(self.names)
            return self.names[int(text)][0] if self.names and indexed else label
        if self.numbers_are_names or not is_number(label):
            exact, partial = self._indices
            if len(found := exact.get(text) or partial.get(text) or ()) > 1:
                raise InputError(f"{label!r} fits classes {sorted(found)}; use the index instead")
            if found:
                return next(iter(found))
        if not is_number(label):
            raise InputError(f"{label!r} is none of the model's classes; see --classes")
        if self.count and not 0 <= int(text) < self.count:
            raise InputError(
                f"class {label} is outside the model's classes, 0 to {self.count - 1}. Do the "
                "labels count from 1? If they are names, list them in order with --classes."
            )
        return int(text)

    @cached_property
    def _indices(self) -> tuple[dict[str, set[int]], dict[str, set[int]]]:
        """The classes that each whole name stands for, and each synonym within a name."""
        exact, partial = defaultdict(set), defaultdict(set)
        for index, aliases in enumerate(self.names or ()):
            for name in aliases:
                exact[plain(name)].add(index)
                for synonym in synonyms(name):
                    partial[synonym].add(index)
        return exact, partial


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
