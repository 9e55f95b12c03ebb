"""The one sentence that says how the output is read, what inputs are, and what failure is."""

from typing import Any

from pinprick.core.scans import ShownScan
from pinprick.core.sizes import Size
from pinprick.core.space import Space
from pinprick.goals.base import Goal
from pinprick.readings.base import Reading

MOST_NAMED = 8


def statement(reading: Reading, goal: Goal[Any, Any], space: Space, size: Size) -> str:
    order = ""
    if goal.classes.order_is_guessed:
        names = _listed([aliases[0] for aliases in goal.classes.names or ()])
        order = f", guessed to be in sorted order ({names}; if not, give --classes)"
    return (
        f"The output is read as {reading.describe()}{order}; {_inputs(space, size)}; "
        f"and failure is {goal.describe()}."
    )


def _inputs(space: Space, size: Size) -> str:
    if space.columns:
        return _columns(space, size)
    if isinstance(space, ShownScan):
        return (
            "inputs are scans, with sizes in their own units, which the model sees as pictures "
            f"(in one, {space.black:g} is black and {space.white:g} is white; see --window)"
        )
    limits = f"from {space.low:g} to {space.high:g}"
    if space.kind == "image":
        return f"inputs are pictures {limits}, with sizes on a scale of 0 to 1"
    if space.kind == "audio":
        return (
            f"inputs are sounds from {space.low / space.unit:.3g} to {space.high / space.unit:.3g}"
        )
    if size.may_pass_range(space):
        return f"inputs seem to run {limits}, but may pass that unless --range says so"
    source = "seem to run" if space.range_is_guessed else "run"
    return f"inputs {source} {limits}, with sizes in those units"


def _columns(space: Space, size: Size) -> str:
    allowances = [(column, size.allowance(column)) for column in space.columns]
    free = [
        f"{c.name} by {most:.3g} within {c.low:g} to {c.high:g}" for c, most in allowances if most
    ]
    fixed = [column.name for column, most in allowances if not most]
    parts = [f"may change {_listed(free)}"] * bool(free) + [f"keep {_listed(fixed)}"] * bool(fixed)
    return f"inputs are records that {', and '.join(parts)} (see --columns)"


def _listed(parts: list[str]) -> str:
    rest = len(parts) - MOST_NAMED
    return ", ".join(parts[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
