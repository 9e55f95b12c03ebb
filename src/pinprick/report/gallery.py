"""The examples and dictionary entries that a report shows."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.auto.tiles import tiles
from pinprick.attacks.donors import Donor
from pinprick.attacks.sources import Borrowed, Gene, Source
from pinprick.core.space import Array, Space, extremes
from pinprick.data import formats
from pinprick.numerics.rpca import decompose
from pinprick.report import pictures
from pinprick.report.views import View, view_of
from pinprick.report.words import count, percent
from pinprick.store import dictionaries
from pinprick.store.database import Database, Stored
from pinprick.store.summary import best_sources

MOST_EXAMPLES, MOST_ENTRIES, MOST_COLUMNS = 8, 3, 12
PREVIEW = (128, 128, 3)
WAVE_ANGLES = {"stripes period": 0.0, "grating period": math.pi / 3}
"""A grating's entry has no one angle, so any slant will do."""


@dataclass(frozen=True)
class Card:
    title: str
    note: str
    panels: list[tuple[str, str]]
    """Each is a caption and a data URL."""
    changes: list[tuple[str, str, str]] = field(default_factory=list)
    """For a record: each changed column's name, with its value before and after."""


def examples(database: Database, inputs: list[Stored]) -> list[Card]:
    """The first in the run's seeded order, so they are not picked for their looks."""
    saved = sorted((row for row in inputs if row.example), key=lambda row: row.position)
    cards = (_example(database, row) for row in saved[:MOST_EXAMPLES])
    return [card for card in cards if card]


def entries(database: Database, inputs: list[Stored]) -> list[Card]:
    stored, findings = database.file("dictionary"), [row.finding for row in inputs if row.finding]
    donors = dictionaries.decode(stored, "run.db").donors if stored else {}
    fooled, cards = database.statuses["fooled"], []
    for source, examples in best_sources(findings)[:MOST_ENTRIES]:
        panels = []
        if (picture := _picture_of(source, donors)) is not None:
            low_rank, sparse = decompose(picture, tolerance=0.01)
            parts = {
                "Entry": picture,
                "Low-rank part": low_rank,
                "Sparse part": pictures.magnified(sparse)[0],
            }
            panels = [(caption, pictures.embedded(part)) for caption, part in parts.items()]
        note = f"{count(examples, 'example')}, {percent(examples / fooled)} of successes"
        cards.append(Card(str(source), note, panels))
    return cards


def _example(database: Database, row: Stored) -> Card | None:
    finding, arrays = row.finding, database.report_arrays(row.position)
    if not (finding and arrays):
        return None
    needs = formats.Needs(bits=database.facts.settings.get("bits"), as_stored=True)
    loaded = formats.decode(str(row.example), database.example(row.position), needs)
    view, original = view_of(finding, arrays, database.settled), arrays["original"]
    outcome = "fooled in" if finding.status == "fooled" else "survived"
    distance = f"{finding.distance:.3g}"
    if database.facts.settings["norm"] == "linf" and loaded.space.unit == 255:
        distance = f"{255 * (finding.distance or 0):.3g}/255"
    note = f"{outcome} {count(finding.queries, 'query')}; distance {distance}"
    title = f"Row {row.id}" if row.id.isdecimal() else row.id
    plot = [("Output: clean in grey, and under attack", view.plot)] if view.plot else []
    if names := database.facts.column_names:
        columns = zip(names, original.tolist(), loaded.row.tolist(), strict=True)
        changes = [(name, f"{was:.6g}", f"{now:.6g}") for name, was, now in columns if was != now]
        return Card(
            title, note, plot, [("The output", view.before, view.after), *changes[:MOST_COLUMNS]]
        )
    return Card(title, note, _panels(original, loaded.row, loaded.space, view) + plot)


def _panels(original: Array, example: Array, space: Space, view: View) -> list[tuple[str, str]]:
    if space.kind != "image":  # Quiet sounds and narrow ranges are stretched to fill the frame.
        ends = [end for row in (original, example) for end in extremes(space.to_point(row))]
        space = replace(space, low=float(min(ends)), high=float(max(ends)))
    before, after = (pictures.shown(values, space) for values in (original, example))
    change, factor = pictures.magnified(after - before)
    if before.ndim == 2:  # Enlarged, a sound's change would fill the frame.
        change, factor = 0.5 + after - before, 1
    if view.overlays and before.ndim == 3:
        before, after = map(pictures.overlaid, (before, after), view.overlays, strict=True)
    width = space.extent[-1]
    return [
        (f"Original: {view.before}", pictures.embedded(before, view.marks[0], width)),
        (f"The change, x {factor:,.0f}" if factor > 1 else "The change", pictures.embedded(change)),
        (f"Example: {view.after}", pictures.embedded(after, view.marks[1], width)),
    ]


def _picture_of(source: Source, donors: dict[str, Donor]) -> Array | None:
    if isinstance(source, Borrowed) and source.donor in donors:
        return np.asarray(donors[source.donor].picture[:384, :384] / 255)
    if isinstance(source, Gene) and source.value in tiles():
        return pictures.magnified(patterns.repeated(tiles()[str(source.value)], PREVIEW))[0]
    if isinstance(source, Gene) and source.trait in WAVE_ANGLES:
        wave = patterns.grating(PREVIEW, float(source.value), WAVE_ANGLES[source.trait], np.ones(3))
        return pictures.magnified(wave)[0]
    return None
