"""Other libraries beside `auto`: a chosen class with Foolbox, and transfer with torchattack.

uv run --group benchmarks python benchmarks/field_peers.py DATA_DIR [hop-skip-jump bsr pgd]
"""

import contextlib
import csv
import sys
import time

import foolbox
import numpy as np
import torch
from field import FIELD, ROWS, model_of, runs
from PIL import Image
from shared import chosen, fooled, heading, rate, row

from pinprick.models.local import hubs
from pinprick.surrogates import PUBLIC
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


def bsr() -> None:
    """On the mean logits of the same four networks, for the seconds that `auto` took an input."""
    import torchattack

    class Ensemble(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.members = torch.nn.ModuleList(hubs.load(name)[0].bfloat16() for name in PUBLIC)

        def forward(self, x):
            return sum(member(x.bfloat16()).float() for member in self.members) / len(self.members)

    ours = runs("vit", ["surrogates"])["surrogates"]
    samples = [sample for sample in ours.samples if sample.attacked]
    allowance, model, outcomes = ours.summary["seconds"] / len(samples), model_of("vit").eval(), {}
    ensemble, folder = Ensemble().eval().requires_grad_(False), ROWS["vit"].data().parent

    def attack(sample, steps):
        method = torchattack.BSR(
            ensemble, eps=12 / 255, alpha=36 / 255 / steps, steps=steps, num_scale=1
        )
        return method(tensor(folder / sample.id), torch.tensor([sample.label]))

    attack(samples[0], 1)
    start = time.perf_counter()
    attack(samples[0], 2)
    steps = max(1, round(2 * allowance / (time.perf_counter() - start)))
    for sample in samples:
        example = (attack(sample, steps).detach() * 255).round() / 255
        with torch.no_grad():
            outcomes[sample.id] = int(model(example).argmax()) != sample.label
    heading("ViT-B/16, 12/255", "n", "Seconds an input", "Fooled")
    row("`auto`, 10 queries", len(samples), f"{allowance:.1f}", rate(fooled(ours, 10)))
    row(f"BSR, {steps} steps and 1 query", len(samples), f"{allowance:.1f}", rate(outcomes))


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


TABLES = {"hop-skip-jump": hop_skip_jump, "bsr": bsr, "pgd": pgd}

if __name__ == "__main__":
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table]()
