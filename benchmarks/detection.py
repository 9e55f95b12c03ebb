"""The tables of docs/detection.md.

    python benchmarks/detection.py COCO [auto no-scout rivals labels own-size surrogates detr speed]

COCO holds eval/ and fastestdet.onnx.
"""

import os
import sys
import time
from collections import Counter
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
FEW = AT_ITS_SIZE | {"budget": 10, "limit": 15}
ROWS = {
    "auto": {"`auto`": AT_ITS_SIZE},
    "no-scout": {"`auto`, without the scout": AT_ITS_SIZE | {"param": {"scout": False}}},
    "rivals": {f"`{name}`": AT_ITS_SIZE | {"attack": name} for name in ("prfa", "noise")},
    "labels": {"`auto`, without scores": AT_ITS_SIZE | {"sees": "labels"}},
    "own-size": {"`auto`, photographs at their own size": {}},
    "surrogates": {
        "`auto`, on 15 photographs": FEW,
        "The same with surrogates": FEW | {"surrogate": "public"},
    },
}
DETR_PICTURES = 3
WARM_CALLS = 5
"""Imports and the first pictures' loading fall within these."""


def hidden(run: pinprick.Run, queries: int) -> str:
    """The percentage of objects, with its interval."""
    if queries > run.summary["budget"]:
        return ""
    with Database(run.path) as database:
        findings = [stored.finding for stored in database.inputs() if stored.finding.attacked]
    found = losses([(f.scene.lost_by(f.trace, queries), len(f.scene.stakes)) for f in findings])
    return "{:.0f} ({:.0f}-{:.0f})".format(*100 * np.array([found.share, *found.interval]))


def overhead(pictures: Path, scout: bool) -> None:
    """CPU time between the detector's calls, against that of its network and its decoding."""
    spent, marks = Counter(), []

    def timed(batch):
        start = time.process_time()
        maps = [detector.network(picture) for picture in batch]
        middle = time.process_time()
        reply = [detector.decode(one, *batch.shape[1:3]) for one in maps]
        if len(marks) > WARM_CALLS:
            spent.update(network=middle - start, decoding=time.process_time() - middle)
            spent.update(pinprick=start - marks[-1])
        marks.append(time.process_time())
        return reply

    photos = [Image.open(path).convert("RGB") for path in sorted(pictures.iterdir())[:8]]
    data = np.stack([photo.resize((detector.SIDE,) * 2) for photo in photos])
    pinprick.run(timed, data, threshold=detector.THRESHOLD, eps="1/255", param={"scout": scout})
    heading(f"CPU time, {scout=}", "As a share of the detector's")
    for name, seconds in spent.items():
        row(name, f"{seconds / (spent['network'] + spent['decoding']):.2f}")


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
        for scout in (False, True):
            overhead(pictures, scout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
