"""LSDAT on ResNet-50, beside its paper.

uv run --extra torch python benchmarks/lsdat.py IMAGENET_DIR [defaults crops paper paper-rest]
"""

import itertools
import shutil
import sys
from pathlib import Path

from PIL import Image
from shared import BALLS, RESNET, WORK, chosen, fooled, heading, listed, measure, rate, row

LITERAL = {"rule": "paper"}
# The paper's fooling rate and average queries, for (R) and (D).
PAPER = {
    ("l2", "20"): ("75.2, 35.6", "76.8, 21.5"),
    ("linf", "0.05"): ("70.0, 31.3", "69.4, 29.4"),
    ("l0", "1%"): ("60.6, 17.6", "64.0, 12.2"),
    ("l2", "10"): ("47.6, 41.5", "47.6, 39.4"),
    ("l2", "5"): ("23.4, 53.9", "25.4, 35.2"),
    ("l0", "0.5%"): ("49.8, 24.2", "51.2, 17.2"),
    ("l0", "2.36%"): ("76.8, 15.3", "80.1, 10.0"),
    ("l0", "3.05%"): ("80.2, 15.3", "83.4, 8.6"),
    ("l0", "4.29%"): ("85.2, 12.6", "90.0, 8.3"),
}


def lsdat(folder, norm, eps, listing="eval100.csv", budget=200, **options):
    donors = folder / "tune.csv"
    return measure(
        RESNET,
        folder / listing,
        attack="lsdat",
        norm=norm,
        eps=eps,
        budget=budget,
        donors=donors,
        **options,
    )


def figures(run):
    top = run.summary["best_entries"]
    rates = (rate(fooled(run, queries)) for queries in (1, 30, run.summary["budget"]))
    average = run.summary["mean_queries_to_fool"] or 0
    return run.summary["correct"], *rates, f"{average:.1f}", f"{top[0]['share']:.0%}" if top else ""


COLUMNS = "n", "1 query", "30", "200", "Mean queries", "Best entry's share"


def defaults(folder):
    heading("Ball", *COLUMNS, "`noise`, 30")
    for name in ("L2 20", "Linf 12/255", "L0 1%"):
        norm, eps = BALLS[name]
        noise = measure(
            RESNET, folder / "eval100.csv", attack="noise", norm=norm, eps=eps, budget=30
        )
        row(name, *figures(lsdat(folder, norm, eps)), rate(fooled(noise, 30)))


def crops(folder):
    """The listed images are sharper than the usual evaluation crop. Enlarging them smooths them."""
    smooth = WORK / "crops"
    (smooth / "images").mkdir(parents=True, exist_ok=True)
    for source, copy in (("eval100.csv", "crops.csv"), ("tune.csv", "tune.csv")):
        shutil.copyfile(folder / source, smooth / copy)
        for name, _ in listed(folder / source):
            image = Image.open(folder / name).resize((256, 256), Image.Resampling.BILINEAR)
            image.crop((16, 16, 240, 240)).save(smooth / name, "PNG", compress_level=1)
    heading("Crops, L2 20", *COLUMNS)
    row("Default", *figures(lsdat(smooth, "l2", "20", "crops.csv")))
    row("Literal (D)", *figures(lsdat(smooth, "l2", "20", "crops.csv", param=LITERAL)))


def literal(folder, cases, limit):
    heading("Literal", "Paper", *COLUMNS)
    for (norm, eps), order in cases:
        run = lsdat(folder, norm, eps, limit=limit, param=LITERAL | {"order": order})
        paper = PAPER[norm, eps][order == "dictionary"]
        row(f"{norm} {eps} ({order[0].upper()})", paper, *figures(run))


MAIN = [(ball, "dictionary") for ball in list(PAPER)[:3]]
REST = [case for case in itertools.product(PAPER, ("random", "dictionary")) if case not in MAIN]
TABLES = {
    "defaults": defaults,
    "crops": crops,
    "paper": lambda folder: literal(folder, MAIN, 40),
    "paper-rest": lambda folder: literal(folder, REST, 20),
}

if __name__ == "__main__":
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table](Path(sys.argv[1]))
