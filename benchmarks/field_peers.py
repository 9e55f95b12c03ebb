"""Foolbox beside `auto`: its attack on a chosen class, and its white-box attack.

uv run --group benchmarks python benchmarks/field_peers.py DATA_DIR [hop-skip-jump pgd]
"""

import contextlib
import csv
import sys

import foolbox
import numpy as np
import torch
from field import FIELD, ROWS, model_of, runs
from PIL import Image
from shared import chosen, fooled, heading, rate, row

from pinprick.surrogates.own import in_older_operators


class SpentError(Exception):
    """Foolbox cannot be given a hard budget, so the model stops it."""


def tensor(file: str) -> torch.Tensor:
    return torch.tensor(np.array(Image.open(file).convert("RGB"))).movedim(2, 0)[None] / 255


def listing(name: str) -> list[dict[str, str]]:
    with ROWS[name].data().open() as file:
        return list(csv.DictReader(file))


def hop_skip_jump() -> None:
    """It starts from a picture of the chosen class, and is counted from outside."""
    name, eps, budget = "chosen-resnet", 16 / 255, 100
    model, lines, nearest = model_of(name).eval(), listing(name), {}
    for line in lines:
        x, wanted, seen = tensor(line["file"]), int(line["target"]), []

        class Referee(torch.nn.Module):
            def forward(self, batch, x=x, wanted=wanted, seen=seen):
                if len(seen) >= budget:
                    raise SpentError
                scores = torch.cat([model(point[None]) for point in batch[: budget - len(seen)]])
                sizes = (batch[: len(scores)] - x).abs().flatten(1).amax(1)
                seen += torch.where(scores.argmax(1) == wanted, sizes, torch.inf).tolist()
                if len(scores) < len(batch):
                    raise SpentError
                return scores

        starts = (tensor(other["file"]) for other in lines if int(other["label"]) == wanted)
        with torch.no_grad(), contextlib.suppress(SpentError):
            start = next((s for s in starts if model(s).argmax() == wanted), None)
            if start is None or model(x).argmax() != int(line["label"]):
                continue
            attack = foolbox.attacks.HopSkipJumpAttack(
                constraint="linf", initial_gradient_eval_steps=20
            )
            goal = foolbox.criteria.TargetedMisclassification(torch.tensor([wanted]))
            attack.run(
                foolbox.PyTorchModel(Referee().eval(), (0, 1)), x, goal, starting_points=start
            )
        nearest[line["file"]] = min(seen)
        if len(nearest) == ROWS[name].sizes[0]:
            break
    heading(f"{budget} queries", "n", "Within 16/255", "Median distance")
    median = f"{255 * np.median([*nearest.values()]):.0f}/255"
    row("HopSkipJump", len(nearest), rate({f: d <= eps for f, d in nearest.items()}), median)


def pgd() -> None:
    """Foolbox's PGD: 100 steps from each of five starts, on the same inputs."""
    import onnx2torch

    ours, data = runs("hardened", ["white-box"])["white-box"], np.load(FIELD / "cifar-eval.npz")
    outcomes = fooled(ours, 10)
    x, y = (torch.tensor(data[key][list(map(int, outcomes))]) for key in "xy")
    model = foolbox.PyTorchModel(
        onnx2torch.convert(in_older_operators(model_of("hardened"))).eval(), (0, 1)
    )
    attack = foolbox.attacks.LinfPGD(rel_stepsize=0.05, steps=100).repeat(5)
    won = attack(model, x.movedim(3, 1) / 255, y.long(), epsilons=8 / 255)[2]
    heading("Adversarially trained", "n", "Fooled")
    row("`--surrogate self`, 10 queries", len(outcomes), rate(outcomes))
    row("PGD", len(outcomes), rate(dict(enumerate(won.tolist()))))


TABLES = {"hop-skip-jump": hop_skip_jump, "pgd": pgd}

if __name__ == "__main__":
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table]()
