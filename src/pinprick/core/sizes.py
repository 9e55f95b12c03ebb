"""The size of a change as the user states it, and the ball that it makes around an input."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property

from pinprick.core.balls import SLACK, Ball, L0Ball, L2Ball, LinfBall
from pinprick.core.errors import InputError
from pinprick.core.records import RecordSpace
from pinprick.core.settings import Norm
from pinprick.core.space import Array, Column, Space

L2_PER_ENTRY = 10 / math.sqrt(224 * 224 * 3)
"""The default for pictures: 10 at 224 x 224 x 3, and the same change per entry at other sizes."""
AUDIO_PER_ENTRY = 0.002
"""54 dB below full scale."""
MOST_SEARCHED = 80_000_000
"""An input that is searched at every entry takes some 50 bytes for each, so this is 4 GB."""


@dataclass(frozen=True)
class Size:
    norm: Norm
    text: str

    @classmethod
    def choose(cls, norm: Norm, eps: float | str | None, space: Space) -> Size:
        """The given size or the default, checked against an input's space."""
        size = cls(norm, _default(norm, space) if eps is None else str(eps).strip())
        size._check_form(space)
        if space.span and not space.columns:
            size._check_scale(space)
            size._check_reach(space)
        return size

    @property
    def value(self) -> float:
        return self._parts[0]

    def radius(self, space: Space) -> float:
        value, suffix = self._parts
        if self.norm == "l0":
            entries = value * math.prod(space.shape) / 100 if suffix == "%" else value
            return math.floor(entries + SLACK)
        radius = value / 100 if suffix == "%" else value * space.unit
        return math.floor(radius + SLACK) if self.norm == "linf" and space.on_grid else radius

    def width(self, space: Space) -> int:
        """Of the squares of pixels that change alike."""
        return 1

    def check_memory(self, space: Space) -> None:
        if math.prod(space.shape) / self.width(space) ** 2 > MOST_SEARCHED:
            raise InputError(
                f"{' x '.join(map(str, space.shape))} is over the limit of {MOST_SEARCHED:,} "
                "entries for a test that may change each one by itself. Test tiles of it, or have "
                "a picture resized as the model would, with --input-shape 3 HEIGHT WIDTH."
            )

    def around(self, row: Array, space: Space) -> Ball:
        """The ball around an input. Its own `space` turns points into rows and back."""
        radius = self.radius(space)
        if space.columns:
            columns = [
                self._reachable(c, value) for c, value in zip(space.columns, row, strict=True)
            ]
            space = RecordSpace.around(row, columns, [self._scale(c, radius) for c in columns])
            radius *= 1 if self.norm == "l0" else 1 + SLACK
        elif self.may_pass_range(space):
            low = min(space.low, float(row.min()) - radius) if space.low < 0 else 0.0
            space = replace(space, low=low, high=max(space.high, float(row.max()) + radius))
        centre = space.to_point(row)
        centre.flags.writeable = False
        if self.norm == "l0":
            return L0Ball(centre, space, radius, pixels=self._parts[1] == "px")
        return (LinfBall if self.norm == "linf" else L2Ball)(centre, space, radius)

    def may_pass_range(self, space: Space) -> bool:
        """A limit that is only a guess must not hide a failure just beyond it."""
        measured = space.dtype.kind == "f" and not space.is_picture
        return space.range_is_guessed and measured and self.norm != "l0"

    def allowance(self, column: Column) -> float:
        """The most that a column of a table can change."""
        if self.norm == "l0":
            most = math.inf if column.size is None else column.size
        else:
            radius = self.value / (100 if self._parts[1] == "%" else 1)
            most = radius * self._scale(column, radius)
        most = min(most, column.high - column.low)
        return math.floor(most / column.step + SLACK) * column.step if column.step else most

    def _scale(self, column: Column, radius: float) -> float:
        """How much of a column's own unit makes one unit of distance."""
        if self.norm != "l0" and column.size is not None:
            return column.size / (radius or 1)
        return column.high - column.low if self.norm == "l0" or self._parts[1] == "%" else 1.0

    def _reachable(self, column: Column, value: float) -> Column:
        """An L0 ball does not limit how far a column moves, so its own size narrows its bounds."""
        if self.norm != "l0" or column.size is None:
            return column
        low, high = max(column.low, value - column.size), min(column.high, value + column.size)
        return column._replace(low=float(low), high=float(high))

    @cached_property
    def _parts(self) -> tuple[float, str]:
        number = r"\d*\.?\d+(?:e[-+]?\d+)?"
        if match := re.fullmatch(rf"({number})(?:\s*/\s*([1-9]\d*))?\s*(%|px)?", self.text, re.I):
            return float(match[1]) / float(match[2] or 1), (match[3] or "").lower()
        raise self._unreadable()

    def _unreadable(self) -> InputError:
        forms = "1500, 1% or 500px" if self.norm == "l0" else "8/255, 0.05 or 20"
        return InputError(f"cannot read --eps {self.text} for {self.norm}: write it as {forms}")

    def _check_form(self, space: Space) -> None:
        value, suffix = self._parts
        if suffix and self.norm != "l0" and not (suffix == "%" and space.columns):
            raise self._unreadable()
        if self.norm == "l0" and suffix != "%" and value % 1:
            raise InputError(f"{self._stated} is not a count. For a share, write {value * 100:g}%.")
        if value and self.radius(space) < 1 and (space.on_grid or self.norm == "l0"):
            step = "one entry" if self.norm == "l0" else f"one step of 1/{space.unit:g}"
            raise InputError(f"{self._stated} is too small to change {step}")

    def _check_scale(self, space: Space) -> None:
        """Sizes such as 8/255 are meant for pictures in 0 to 1, but arrays keep their own units."""
        if space.kind != "array" or not space.is_picture or self.norm == "l0" or space.span == 1:
            return
        under_a_level = self.norm == "linf" and space.span == 255 and 0 < self.value < 0.5
        if under_a_level or re.search(r"/\s*255$", self.text):
            raise InputError(
                f"{self._stated} looks like a share of the range, but the data runs from "
                f"{space.low:g} to {space.high:g} and sizes are in its own units. For that share, "
                f"give --eps {self.value * space.span:.4g}; or pass the pictures as uint8."
            )

    def _check_reach(self, space: Space) -> None:
        radius, entries = self.radius(space), math.prod(space.shape)
        wholes = {"linf": space.span, "l2": space.span * math.sqrt(entries), "l0": entries}
        whole = wholes[self.norm]
        if radius > whole or (radius == whole and self.norm == "linf" and space.kind == "image"):
            scale = f"{space.low / space.unit:g} to {space.high / space.unit:g}"
            hint = (
                f"Did you mean {self.value:g}/{space.unit:g}?" if space.unit > 1 else "See --range."
            )
            cure = "" if self.norm == "l0" else f": distances are on the scale {scale}. {hint}"
            raise InputError(f"{self._stated} would allow any input at all{cure}")

    @property
    def _stated(self) -> str:
        return f"--eps {self.text} in {self.norm}"


def _default(norm: Norm, space: Space) -> str:
    entries = math.prod(space.shape)
    if space.columns:
        return "1" if norm == "l0" else "5%"
    if space.kind == "array":
        raise InputError(f"{space.dtype} arrays need --eps, in the data's own units")
    if norm == "l0":
        return "1%" if entries >= 100 else "1"
    if norm == "linf":
        return "8/255" if space.kind == "image" else str(AUDIO_PER_ENTRY)
    per_entry = L2_PER_ENTRY if space.kind == "image" else AUDIO_PER_ENTRY
    return f"{per_entry * math.sqrt(entries):.3g}"
