"""An assessment as one self-contained page."""

import contextlib
import shlex
from typing import NamedTuple

import numpy as np

from pinprick.assessment import changes, verdict, wording
from pinprick.assessment.assessor import Assessor
from pinprick.assessment.options import SET_FOR_EACH_CELL
from pinprick.assessment.procedures import saved_row
from pinprick.assessment.record import Record
from pinprick.core.errors import SampleError
from pinprick.core.sizes import Size
from pinprick.core.space import Array
from pinprick.data.dataset import Case
from pinprick.report import gallery, pictures, words
from pinprick.report.page import templates

MOST_EXAMPLES = 4
Panels = list[tuple[str, str]]
"""Each is a caption and a data URL."""


class Illustration(NamedTuple):
    """One input under each change, to show how visible the sizes are."""

    linf: Panels
    other_norms: Panels
    everyday: Panels


def render(record: Record, assessor: Assessor) -> str:
    illustration = Illustration([], [], [])
    if record.kind != "record" and not record.inconclusive:
        with contextlib.suppress(SampleError):  # The input may have gone since it was tested.
            illustration = _illustrate(assessor)
    return (
        templates()
        .get_template("assessment.html")
        .render(
            record=record,
            wording=wording,
            verdict=verdict,
            illustration=illustration,
            examples=_examples(assessor),
            command=_command(record),
        )
    )


def _illustrate(assessor: Assessor) -> Illustration:
    ladder, data, examples = assessor.runner.ladder, assessor.plan.data, assessor.grid.examples
    shown = min((e.position for e in examples), default=None)
    case = assessor.runner.answered if shown is None else data.load(data.items[shown])

    def panel(caption: str, row: Array) -> tuple[str, str]:
        return caption, pictures.embedded(pictures.shown(row, case.loaded.space))

    def at(size: Size) -> tuple[str, str]:
        name = "" if size.norm == "linf" else f"{words.NORM_NAMES[size.norm]} "
        return panel(name + size.text, _scaled(assessor, case, shown, size))

    sizes = ladder.sizes if assessor.levels else []
    moderate = [(change, change.amounts[1]) for change in assessor.everyday.tried]
    return Illustration(
        [panel("Original", case.loaded.row), *(at(size) for size in sizes if size.norm == "linf")],
        [at(own[-1]) for norm, own in ladder.rungs.items() if norm != "linf" and own and sizes],
        [
            panel(f"{change.title} {change.wording.format(amount)}", change.applied(case, amount))
            for change, amount in moderate
            if changes.holds_pictures(case.loaded.space)
        ],
    )


def _scaled(assessor: Assessor, case: Case, position: int | None, size: Size) -> Array:
    """The pattern of one of the input's examples at another size; noise if it has none."""
    ball = size.around(case.loaded.row, case.loaded.space)
    own = [e for e in assessor.grid.examples if e.position == position]
    direction = np.random.default_rng(0).standard_normal(ball.centre.shape, np.float32)
    if example := next((e for e in own if e.size.norm == size.norm), None):
        row = saved_row(*example.step.example(example.position), assessor.plan.data.needs.bits)
        direction = ball.space.to_point(row) - ball.centre
    return ball.space.to_row(ball.fill(direction))


def _examples(assessor: Assessor) -> list[gallery.Card]:
    """At the reference size, with the weakest access that made any."""
    reference = assessor.runner.ladder.reference
    made = (assessor.grid.fooled(reference, level) for level in assessor.levels)
    first = sorted(next(filter(None, made), {}).items())[:MOST_EXAMPLES]
    return [
        card
        for position, example in first
        for card in gallery.examples(example.step.database, [example.step.rows[position]])
    ]


def _command(record: Record) -> str:
    own = ("eps", "access", *SET_FOR_EACH_CELL)
    settings = {name: value for name, value in record.settings.items() if name not in own}
    scope = ["--access", record.settings["access"], "--eps", *record.settings["eps"].split()]
    start = ["pinprick", "assess", record.model, record.data]
    return shlex.join([*start, *words.arguments(settings), *scope])
