"""What a surrogate is told of the task, and of one input."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pinprick.core.labels import Label, plain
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


def one_hot(labels: Sequence[tuple[Label, ...]], dtype: type) -> tuple[list[str], Array]:
    """The classes among some examples' labels, and for each example a row that marks its own."""
    keys = [set(map(plain, own)) for own in labels]
    classes = sorted(set().union(*keys))
    return classes, np.array([[key in own for key in classes] for own in keys], dtype)
