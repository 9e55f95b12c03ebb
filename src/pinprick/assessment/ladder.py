"""The sizes of deliberate change that an assessment tries."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

from pinprick.core.errors import InputError
from pinprick.core.settings import Norm
from pinprick.core.sizes import Size
from pinprick.core.space import Array, Space
from pinprick.surrogates import scouts

LEVELS = (1, 2, 4, 8, 16)
"""Of 255: from invisible to plain on a close look. Other arrays get these shares of their range."""
OF_SOUNDS = ("0.00025", "0.0005", "0.001", "0.002", "0.004")
OF_TABLES = ("1%", "2%", "5%", "10%")
L2_PER_LINF = 0.82
"""How `run`'s default L2 size for pictures compares with the length of its default Linf change."""


@dataclass(frozen=True)
class Ladder:
    rungs: dict[Norm, list[Size]]
    """For each norm, smallest first."""

    @classmethod
    def choose(cls, given: Sequence[str], space: Space) -> Ladder:
        """`given` are Linf sizes. The others follow from the data alone, where they can."""
        stated = [_in_levels(Size.choose("linf", text, space), space) for text in given]
        if any(not size.value for size in stated):
            raise InputError("--eps 0 allows no change, so there is nothing to assess")
        linf = _distinct(stated or _possible("linf", _usual_linf(space), space), space)
        if not linf:
            raise InputError("the usual sizes do not suit this data; give some with --eps")
        l2 = _possible("l2", _usual_l2(_second_largest(linf), space), space)
        l0 = _possible("l0", _usual_l0(space), space)
        return cls({"linf": linf, "l2": _distinct(l2, space), "l0": _distinct(l0, space)})

    @property
    def sizes(self) -> list[Size]:
        return [size for sizes in self.rungs.values() for size in sizes]

    @property
    def reference(self) -> Size:
        """The size at which the verdict is given and defences are tried."""
        return _second_largest(self.rungs["linf"])

    def holding(self, example: Array, found_at: Size, original: Array, space: Space) -> list[Size]:
        """Every size that an example fits in, whichever norm it was found in."""
        own = self.rungs[found_at.norm]
        held = own[own.index(found_at) :]
        for size in self.sizes:
            # Each norm frees other columns of a table, so their balls cannot be compared.
            if size not in held and (size in own or not space.columns):
                ball = size.around(original, space)
                held += [size] * (ball.distance(ball.space.to_point(example)) <= ball.radius)
        return held


def _in_levels(size: Size, space: Space) -> Size:
    """The same ball, written as n/255 where that is what it is."""
    if space.kind == "image" and space.unit == 255:
        return Size("linf", f"{size.radius(space)}/255")
    levels = round(size.value * 255)
    is_exact = space.span == 1 and space.is_picture and levels / 255 == size.value
    return Size("linf", f"{levels}/255") if is_exact else size


def _second_largest(sizes: list[Size]) -> Size:
    """Of the usual sizes, that is `run`'s default; of three, the middle one."""
    return sizes[-2:][0]


def _usual_linf(space: Space) -> Sequence[str]:
    if space.columns:
        return OF_TABLES
    if space.kind == "audio":
        return OF_SOUNDS
    if space.kind == "image" or (space.span == 1 and space.is_picture):
        return [f"{level}/255" for level in LEVELS]
    return [f"{space.span * level / 255:.3g}" for level in LEVELS]


def _usual_l2(reference: Size, space: Space) -> Sequence[str]:
    if space.columns:
        return OF_TABLES[2:]
    if space.kind == "array":
        usual = L2_PER_LINF * reference.value * math.sqrt(math.prod(space.shape))
    else:
        usual = Size.choose("l2", None, space).value
    return [f"{usual / part:.3g}" for part in (4, 2, 1)]


def _usual_l0(space: Space) -> Sequence[str]:
    if space.columns or math.prod(space.shape) < 200:
        return "1", "2"
    # On photographs, the smallest size alone would take a fifth of the whole assessment's time.
    return ("0.3%", "1%") if scouts.suit(space) else ("0.1%", "0.3%", "1%")


def _possible(norm: Norm, texts: Sequence[str], space: Space) -> list[Size]:
    """Without those that are too small to change this data, or so large as to allow anything."""
    sizes = []
    for text in texts:
        with contextlib.suppress(InputError):
            sizes.append(Size.choose(norm, text, space))
    return sizes


def _distinct(sizes: list[Size], space: Space) -> list[Size]:
    if len({size.text.endswith("%") for size in sizes}) > 1:
        raise InputError("--eps mixes shares with plain numbers, which cannot be put in order")
    by_radius = {size.radius(space): size for size in reversed(sizes)}
    return [by_radius[radius] for radius in sorted(by_radius)]
