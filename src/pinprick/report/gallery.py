"""The examples and dictionary entries that a report shows."""

import itertools
import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.donors import donor_of
from pinprick.data import formats
from pinprick.data.labels import name_of
from pinprick.numerics.rpca import decompose
from pinprick.report import pictures
from pinprick.report.words import count, percent
from pinprick.space import Array
from pinprick.store import dictionaries
from pinprick.store.database import GALLERY_INPUTS, Database, Stored

MOST_EXAMPLES, MOST_ENTRIES = 8, 3
PREVIEW = (128, 128, 3)


@dataclass(frozen=True)
class Card:
    title: str
    note: str
    panels: list[tuple[str, str]]
    """Each is a caption and a data URL."""


def examples(database: Database) -> list[Card]:
    """The first in the run's seeded order, so they are not picked for their looks."""
    saved = sorted(
        (row for row in database.inputs() if row.example and row.position < GALLERY_INPUTS),
        key=lambda row: row.position,
    )
    return [_example(database, row) for row in saved[:MOST_EXAMPLES]]


def _example(database: Database, row: Stored) -> Card:
    assert row.finding and row.example
    finding, exhibit, facts = row.finding, database.exhibit(row.position), database.facts
    loaded = formats.decode(
        row.example, database.example(row.position), formats.Needs(as_stored=True)
    )
    space = loaded.space
    if space.kind != "image":  # Quiet sounds and narrow ranges are stretched to fill the frame.
        both = np.stack([space.to_point(values) for values in (exhibit["original"], loaded.row)])
        space = replace(space, low=float(both.min()), high=float(both.max()))
    before, after = (pictures.shown(values, space) for values in (exhibit["original"], loaded.row))
    change, factor = pictures.magnified(after - before)
    if finding.score is None:
        was, now = (
            name_of(label, facts["class_names"]) for label in (finding.label, finding.answer)
        )
    else:
        was, now = (
            f"{facts['measure']} {score:.2f}" for score in (finding.score_clean, finding.score)
        )
    if "map" in exhibit and before.ndim == 3:
        before, after = (
            pictures.overlaid(before, exhibit["map_clean"]),
            pictures.overlaid(after, exhibit["map"]),
        )
    panels = [
        (f"Original: {was}", before),
        (f"Perturbation, x {factor:.3g}", change),
        (f"Example: {now}", after),
    ]
    spent = (
        f"{'fooled in' if finding.status == 'fooled' else 'survived'} "
        f"{count(finding.queries, 'query')}"
    )
    return _card(row.id, f"{spent}; distance {finding.distance:.3g}", panels)


def entries(database: Database, summary: dict[str, Any]) -> list[Card]:
    stored = database.dictionary()
    donors = dictionaries.decode(stored, "run.db").donors if stored else {}
    cards = []
    for entry in itertools.islice(summary["best_entries"], MOST_ENTRIES):
        source, picture = entry["source"], None
        if donor_of(source) in donors:
            picture = donors[donor_of(source)].picture[:384, :384] / 255
        elif (tile := patterns.tiles().get(source.removeprefix("tile "))) is not None:
            picture = pictures.magnified(patterns.repeated(tile, PREVIEW))[0]
        elif wave := re.fullmatch(r"(grating|stripes) period ([\d.]+)", source):
            angle = 0.0 if wave[1] == "stripes" else math.pi / 3  # An entry has no one angle.
            picture = pictures.magnified(
                patterns.grating(PREVIEW, float(wave[2]), angle, np.ones(3))
            )[0]
        panels = []
        if picture is not None:
            low_rank, sparse = decompose(picture, tolerance=0.01)
            panels = [
                ("Entry", picture),
                ("Low-rank part", low_rank),
                ("Sparse part", pictures.magnified(sparse)[0]),
            ]
        cards.append(
            _card(
                source,
                f"{count(entry['examples'], 'example')}, {percent(entry['share'])} of successes",
                panels,
            )
        )
    return cards


def _card(title: str, note: str, panels: list[tuple[str, Array]]) -> Card:
    return Card(title, note, [(caption, pictures.embedded(values)) for caption, values in panels])
