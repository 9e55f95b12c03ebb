"""The shipped tiles. Each is named form-family-name, and has a mean square of one."""

import functools
import importlib.resources

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.auto.selection import Trait, trait
from pinprick.core.space import Array

FILES = ("tiles.npz", "things.npz", "streets.npz")
QUARTER_TURNS = {"none": 0, "quarter": 1, "half": 2}


@functools.cache
def _read(file_name: str) -> dict[str, Array]:
    with importlib.resources.files(__package__).joinpath(file_name).open("rb") as file:
        found = np.load(file, allow_pickle=False)
        return {name: patterns.normalised(tile.astype(np.float32)) for name, tile in found.items()}


@functools.cache
def tiles() -> dict[str, Array]:
    return {name: tile for file in FILES for name, tile in _read(file).items()}


@functools.cache
def kinds_of_thing() -> list[str]:
    return sorted({name.split("-")[1] for name in _read("things.npz")})


@functools.cache
def banks(sparse: bool) -> dict[str, Trait]:
    """For each family, the choice among its tiles."""
    names: dict[str, list[str]] = {}
    for name in tiles():
        form, family, _ = name.split("-")
        if form == ("sparse" if sparse else "dense"):
            names.setdefault(family, []).append(name)
    return {family: trait("tile", dict.fromkeys(bank, 1.0)) for family, bank in names.items()}


def posed(name: str, zoom: float, turn: str) -> Array:
    tile = _zoomed(name, zoom)
    return tile[:, ::-1] if turn == "mirror" else np.rot90(tile, QUARTER_TURNS[turn])


@functools.lru_cache(512)
def _zoomed(name: str, zoom: float) -> Array:
    return patterns.zoomed(tiles()[name], zoom)
