"""The shipped tiles. Each is named form-family-number, and has a mean square of one."""

import functools
import importlib.resources

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.auto.selection import Trait, trait
from pinprick.core.space import Array

FILES = ("tiles.npz", "streets.npz")
QUARTER_TURNS = {"none": 0, "quarter": 1, "half": 2}


@functools.cache
def tiles() -> dict[str, Array]:
    found: dict[str, Array] = {}
    for name in FILES:
        with importlib.resources.files(__package__).joinpath(name).open("rb") as file:
            found |= np.load(file, allow_pickle=False)
    return {name: patterns.normalised(tile.astype(np.float32)) for name, tile in found.items()}


@functools.cache
def banks(sparse: bool) -> dict[str, Trait]:
    """For each family, the choice among its tiles."""
    names: dict[str, list[str]] = {}
    for name in tiles():
        form, family, _ = name.split("-")
        if (form == "sparse") == sparse:
            names.setdefault(family, []).append(name)
    return {family: trait("tile", dict.fromkeys(bank, 1.0)) for family, bank in names.items()}


def posed(name: str, zoom: float, turn: str) -> Array:
    tile = _zoomed(name, zoom)
    return tile[:, ::-1] if turn == "mirror" else np.rot90(tile, QUARTER_TURNS[turn])


@functools.lru_cache(64)
def _zoomed(name: str, zoom: float) -> Array:
    return patterns.zoomed(tiles()[name], zoom)
