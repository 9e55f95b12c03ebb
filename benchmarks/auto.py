"""`auto` against the published attacks.

uv run --extra torch python benchmarks/auto.py IMAGENET_DIR [headline rivals ablation]
"""

import sys
from functools import partial
from pathlib import Path

from shared import BALLS, RESNET, chosen, fooled, heading, measure, rate, row

RIVALS = {
    "Linf 12/255": ["adba", "dpattack", "lsdat"],
    "Linf 4/255": ["dpattack", "lsdat"],
    "L2 20": ["surfree", "cgba", "geoda", "lsdat"],
    "L2 10": ["surfree", "cgba", "geoda", "lsdat"],
    "L0 1%": ["sparse-evo", "geoda", "lsdat"],
}


def attack(folder, ball, **options):
    norm, eps = BALLS[ball]
    return measure(RESNET, folder / "eval100.csv", norm=norm, eps=eps, **options)


def rival(folder, ball, name, **options):
    """A function from a number of queries to the inputs that a rival fools within them."""
    if name == "lsdat":
        run = attack(folder, ball, attack=name, donors=folder / "tune.csv", **options)
    elif ball.startswith("L2"):  # A boundary search ignores the ball, so one run serves every size.
        run = attack(folder, "L2 20", attack=name, minimize=True, **options)
        return partial(fooled, run, eps=float(BALLS[ball][1]))
    else:
        run = attack(folder, ball, attack=name, **options)
    return partial(fooled, run)


def headline(folder):
    heading("`auto`", "n", "1 query", "10", "100")
    for ball in RIVALS:
        run = attack(folder, ball)
        row(ball, run.summary["correct"], *(rate(fooled(run, queries)) for queries in (1, 10, 100)))


def rivals(folder):
    heading("Ball", "Rival", "10 queries", "100")
    for ball, names in RIVALS.items():
        for name in names:
            row(ball, name, *map(rate, map(rival(folder, ball, name), (10, 100))))


def ablation(folder):
    heading("L2 10", "n", "1 query", "10")
    for name, options in {
        "No scouts": {"param": {"scout": False}},
        "No scouts and no shipped tiles": {"param": {"tiles": False}},
    }.items():
        run = attack(folder, "L2 10", budget=10, **options)
        row(name, run.summary["correct"], rate(fooled(run, 1)), rate(fooled(run, 10)))


TABLES = {table.__name__: table for table in (headline, rivals, ablation)}

if __name__ == "__main__":
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table](Path(sys.argv[1]))
