"""What a surrogate is told of the task, and of one input."""

from collections.abc import Sequence
from typing import NamedTuple

from pinprick.core.labels import Label
from pinprick.core.space import Array


class Example(NamedTuple):
    """One of the user's own pictures, with its class or its tags."""

    picture: Array
    """H x W x C, from 0 to 255; or a table's row."""
    classes: tuple[Label, ...]


class Brief(NamedTuple):
    clean: Array
    """H x W x C, from 0 to 1."""
    away: tuple[Label, ...] = ()
    toward: tuple[Label, ...] = ()
    is_dense: bool = False
    """Whether the model answers about each part of the picture, and not about the whole."""
    is_map: bool = False
    """Whether it gives a class for each pixel."""
    examples: Sequence[Example] = ()
    class_count: int | None = None
    """How many classes the model has, as far as that is known."""
