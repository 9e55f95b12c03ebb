"""Draw the README's figure from the runs that benchmarks/auto.py keeps.

uv run --group benchmarks python benchmarks/figure.py IMAGENET_DIR docs/headline.png
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from auto import RIVALS, attack, default, rival
from shared import fooled

BALL = "L2 10"


def main(folder, out):
    surrogates = attack(folder, BALL, surrogate="public", budget=10, limit=50)
    no_prior = attack(folder, BALL, budget=10, param={"tiles": False})
    ours = {
        "auto, with surrogates": surrogates,
        "auto": default(folder, BALL),
        "auto, no shipped tiles": no_prior,
    }
    figure, axes = plt.subplots(figsize=(8, 3.8), layout="constrained")
    queries = np.unique(np.geomspace(1, 100, 40).round())

    def draw(name, outcomes, **style):
        rates = [100 * np.mean(list(each.values())) for each in outcomes]
        axes.step(
            queries[: len(rates)],
            rates,
            where="post",
            label=f"{name} (n = {len(outcomes[0])})",
            **style,
        )

    for (name, run), colour in zip(ours.items(), ("#6d1410", "#c5332a", "#eb8f75"), strict=True):
        draw(
            name,
            [fooled(run, q) for q in queries if q <= run.summary["budget"]],
            color=colour,
            linewidth=2.4,
        )
    for name, colour in zip(RIVALS[BALL], ("#1f5fbf", "#1b7f5c", "#666666"), strict=True):
        draw(name, [rival(folder, BALL, name, q) for q in queries], color=colour)
    axes.set(
        xscale="log",
        xlim=(1, 100),
        ylim=(0, 102),
        xlabel="Queries for each image",
        ylabel="Fooled, %",
    )
    axes.set_xticks([1, 3, 10, 30, 100], labels=[1, 3, 10, 30, 100])
    axes.set_title(f"ResNet-50 on ImageNet, labels only, {BALL}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(out, dpi=120)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
