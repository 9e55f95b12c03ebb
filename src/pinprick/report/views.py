"""How the gallery shows each kind of output, before and after."""

from collections.abc import Callable
from typing import NamedTuple

from pinprick.core.boxes import MATCHING_IOU, Box, Boxes, ious
from pinprick.core.labels import name_of
from pinprick.core.space import Array
from pinprick.engine.events import Finding
from pinprick.report import pictures
from pinprick.store.facts import Settled

FEWEST_TO_PLOT = 3


class View(NamedTuple):
    before: str
    after: str
    overlays: tuple[Array, Array] | None = None
    """Maps of labels to draw over the original and the example."""
    plot: str | None = None
    """One more panel, as a data URL."""
    marks: tuple[list[pictures.Mark], list[pictures.Mark]] = ([], [])
    """Boxes to draw on the original and on the example."""


Arrays = dict[str, Array]


def answers(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    assert finding.label is not None and finding.answer is not None
    return View(
        name_of(finding.label, settled.class_names), name_of(finding.answer, settled.class_names)
    )


def scores(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    before, after = (f"{settled.measure} {s:.2f}" for s in (finding.score_clean, finding.score))
    return View(before, after)


def maps(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    return scores(finding, arrays, settled)._replace(overlays=(arrays["map_clean"], arrays["map"]))


def objects(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    scene = finding.scene
    assert scene is not None

    def marks(boxes: list[Box], style: pictures.Style) -> list[pictures.Mark]:
        return [
            pictures.Mark(b.corners, name_of(b.label, settled.class_names), style) for b in boxes
        ]

    lost = [stake.box for stake in scene.stakes or () if stake.lost]
    clean, attacked = map(Boxes.from_stored, (scene.clean, scene.attacked))
    overlaps = ious(attacked.corners, clean.corners) * clean.are(attacked.labels)
    is_old = (overlaps >= MATCHING_IOU).any(axis=1)
    old, new = attacked[is_old].stored(), attacked[~is_old].stored()
    after = marks(old, "found") + marks(lost, "lost") + marks(new, "new")
    outcome = [f"{len(lost)} of {len(scene.stakes)} lost (dashed)"] if scene.stakes else []
    outcome += [f"{len(new)} new (orange)"] * bool(new)
    return View(
        f"{len(clean)} found", ", ".join(outcome), marks=(marks(scene.clean, "found"), after)
    )


def values(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    series = [arrays[name].ravel() for name in ("values_clean", "values")]
    plot = pictures.plotted(*series) if len(series[0]) >= FEWEST_TO_PLOT else None
    return View(str(finding.label), f"{finding.answer} (moved by {finding.score:.3g})", plot=plot)


def transcripts(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    return View(f"“{finding.label}”", f"“{finding.answer}” (word error rate {finding.score:.0%})")


def raw_outputs(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    before, after = arrays["texts"].tolist()
    return View(before, after)


VIEWS: dict[str, Callable[[Finding, Arrays, Settled], View]] = {
    "classification": answers,
    "multilabel": answers,
    "regression": values,
    "embedding": scores,
    "transcript": transcripts,
    "segmentation": maps,
    "detection": objects,
    "signal": scores,
}


def view_of(finding: Finding, arrays: Arrays, settled: Settled) -> View:
    return (raw_outputs if "texts" in arrays else VIEWS[settled.task])(finding, arrays, settled)
