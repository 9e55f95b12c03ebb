"""The tables of docs/detection.md.

    python benchmarks/detection.py COCO [auto no-scout rivals labels own-size surrogates detr speed]

COCO holds eval/ and fastestdet.onnx.
"""

import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from shared import chosen, heading, measure, row

import pinprick
from pinprick.store.database import Database
from pinprick.store.objects import losses

sys.path.append(str(Path(__file__).parent.parent / "examples"))
import detector

SIZES = ("8/255", "4/255")
AT_ITS_SIZE = {"input_shape": (3, detector.SIDE, detector.SIDE)}
ROWS = {
    "auto": {"`auto`": AT_ITS_SIZE},
    "no-scout": {"`auto`, without the scouts": AT_ITS_SIZE | {"param": {"scout": False}}},
    "rivals": {f"`{name}`": AT_ITS_SIZE | {"attack": name} for name in ("prfa", "noise")},
    "labels": {"`auto`, without scores": AT_ITS_SIZE | {"sees": "labels"}},
    "own-size": {"`auto`, photographs at their own size": {}},
    "surrogates": {"`auto`, with surrogates": AT_ITS_SIZE | {"budget": 10, "surrogate": "public"}},
}
DETR_PICTURES, TIMED_PICTURES = 3, 16


def hidden(run: pinprick.Run, queries: int) -> str:
    """The percentage of objects, with its interval."""
    if queries > run.summary["budget"]:
        return ""
    with Database(run.path) as database:
        findings = [stored.finding for stored in database.inputs() if stored.finding.attacked]
    found = losses([(f.scene.lost_by(f.trace, queries), len(f.scene.stakes)) for f in findings])
    return "{:.0f} ({:.0f}-{:.0f})".format(*100 * np.array([found.share, *found.interval]))


def overhead(pictures: Path, eps: str, scout: bool) -> None:
    """The CPU time of a whole run, less the detector's own, against the detector's own."""
    spent = 0.0

    def timed(batch):
        nonlocal spent
        start = time.process_time()
        reply = detector.detect(batch)
        spent += time.process_time() - start
        return reply

    files = sorted(pictures.iterdir())[:TIMED_PICTURES]
    photos = [Image.open(file).convert("RGB") for file in files]
    data = np.stack([photo.resize((detector.SIDE,) * 2) for photo in photos])
    options = {"threshold": detector.THRESHOLD, "eps": eps, "param": {"scout": scout}}
    pinprick.run(detector.detect, data[:4], budget=3, **options)  # This loads the libraries.
    start = time.process_time()
    run = pinprick.run(timed, data, **options)
    whole = time.process_time() - start
    row(eps, scout, run.queries, f"{whole / spent - 1:.2f}")


def main(folder: Path, wanted: list[str]) -> None:
    os.environ["DETECTOR"], pictures = str(folder / "fastestdet.onnx"), folder / "eval"
    if chosen(ROWS, wanted):
        heading("Attack", *(f"{eps}, {n} queries" for eps in SIZES for n in (10, 100)), "Objects")
    for group in chosen(ROWS, wanted):
        for name, options in ROWS[group].items():
            runs = [
                measure(detector.detect, pictures, threshold=detector.THRESHOLD, eps=eps, **options)
                for eps in SIZES
            ]
            cells = (hidden(run, queries) for run in runs for queries in (10, 100))
            row(name, *cells, runs[0].summary["objects"])
    if chosen(["detr"], wanted):
        heading("DETR at 8/255", "10 queries", "Objects")
        for attack in ("auto", "noise"):
            options = {"attack": attack, "budget": 10, "limit": DETR_PICTURES}
            run = measure("hf:facebook/detr-resnet-50", pictures, **options)
            row(f"`{attack}`", hidden(run, 10), run.summary["objects"])
    if chosen(["speed"], wanted):
        heading("Linf", "Scouts", "Queries", "pinprick's CPU time, as a share of the detector's")
        for eps, scout in itertools.product(("1/255", *SIZES), (False, True)):
            overhead(pictures, eps, scout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
