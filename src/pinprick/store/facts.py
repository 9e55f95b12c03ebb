"""What a run records about itself."""

from typing import Any

import msgspec

from pinprick.core.labels import ClassNames
from pinprick.readings import AnyReading


class Given(msgspec.Struct, frozen=True, kw_only=True):
    """What the attack had to work with."""

    sees: str
    shipped_tiles: bool
    scout: bool = False
    surrogates: list[str]
    donors: int
    learned_from_earlier_inputs: bool
    saved_dictionary: bool
    shrunk_by: str | None = None
    """The attack whose search made the examples smaller, if it is not the named one."""


class Settled(msgspec.Struct, frozen=True, kw_only=True):
    """What the first few answers settled."""

    task: str
    reading: AnyReading | None
    """None in a run of format 1."""
    statement: str
    measure: str
    worst_case: bool
    has_accuracy: bool
    class_names: ClassNames | None
    class_count: int | None = None
    order_is_guessed: bool = False
    model_version: str | None = None
    given: Given


class Facts(msgspec.Struct, frozen=True, kw_only=True):
    version: str
    started: str
    model: str
    reopenable: bool
    runtime: str
    data: str
    settings: dict[str, Any]
    fingerprints: dict[str, str | None]
    value_range: tuple[float, float]
    column_names: list[str] = []
    labelled: bool
    lag: int | str
    settled: Settled | None = None
    finished: str | None = None
    seconds: float = 0.0
    erratic: bool = False
    gave_another_answer: bool | None = None
    """The positive control's result, once it is known."""
    mistaken: bool = False
    """It was set up wrongly, so a corrected command may take its folder."""
