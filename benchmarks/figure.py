"""Draw the README's figure from the runs that benchmarks/auto.py keeps.

uv run --group benchmarks python benchmarks/figure.py IMAGENET_DIR docs/headline.png
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from auto import RIVALS, default, guided, rival, unaided
from shared import fooled

PANELS = ("Linf 12/255", "L2 10", "L0 1%")
QUERIES = np.arange(1, 101)
OURS = {
    "auto, with surrogates": (guided, "#6d1410"),
    "auto": (default, "#c5332a"),
    "auto, no prior": (unaided, "#eb8f75"),
}
COLOURS = {
    "lsdat": "#222222",
    "dpattack": "#1f5fbf",
    "adba": "#7fb2f0",
    "surfree": "#1b7f5c",
    "cgba": "#7cc7a0",
    "geoda": "#999999",
    "sparse-evo": "#8a56b8",
}


def draw(axes, name, outcomes, **style):
    rates = [100 * np.mean(list(each.values())) for each in outcomes]
    label = f"{name} (n = {len(outcomes[0])})"
    return label, axes.step(QUERIES[: len(rates)], rates, where="post", **style)[0]


def curves(folder, ball, axes):
    for name, (measured, colour) in OURS.items():
        run = measured(folder, ball)
        outcomes = [fooled(run, q) for q in QUERIES if q <= run.summary["budget"]]
        yield draw(axes, name, outcomes, color=colour, linewidth=2.4)
    for name in RIVALS[ball]:
        yield draw(axes, name, list(map(rival(folder, ball, name), QUERIES)), color=COLOURS[name])


def main(folder, out):
    figure, panels = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
    legend = {}
    for ball, axes in zip(PANELS, panels, strict=True):
        legend.update(curves(folder, ball, axes))
        axes.set(title=ball, xscale="log", xlim=(1, 100), ylim=(0, 102), xlabel="Queries")
        axes.set_xticks([1, 3, 10, 30, 100], labels=[1, 3, 10, 30, 100])
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    panels[0].set_ylabel("Fooled, %")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(out, dpi=110)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
