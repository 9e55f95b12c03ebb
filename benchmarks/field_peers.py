"""Other libraries beside `auto`: on a chosen class, with gradients, and with surrogates.

uv run --group benchmarks python benchmarks/field_peers.py DATA_DIR [hop-skip-jump pgd bsr]
"""

import contextlib
import csv
import itertools
import sys
import time

import foolbox
import numpy as np
import torch
import torchattack
from field import FIELD, IMAGENET, ROWS, model_of, runs
from field_models import RESNET, Network
from PIL import Image
from shared import chosen, fooled, heading, rate, row

import pinprick
from pinprick.surrogates import PUBLIC
from pinprick.surrogates.backbones import Backbone
from pinprick.surrogates.own import in_older_operators

HOP_SKIP_JUMP_INPUTS, BSR_INPUTS = 6, 20


class SpentError(Exception):
    """Foolbox cannot be given a hard budget, so the model stops it."""


class FooledError(Exception):
    """Ends BSR, which cannot be told to stop at its first success."""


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
        if len(nearest) == HOP_SKIP_JUMP_INPUTS:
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


class Rotation(torch.nn.Module):
    """The public surrogates, one for each step, as `auto` takes them."""

    def __init__(self) -> None:
        super().__init__()
        scouts = "timm:resnet18.tv_in1k", "timm:mobilenetv3_large_100.ra_in1k"
        names = *scouts, *PUBLIC
        self.turns = itertools.cycle([Backbone(name, "cpu") for name in names])

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return next(self.turns)(pictures).logits


class SteppingBSR(torchattack.BSR):
    """Each of its steps may be tried on the model, at the ball's edge, as `auto`'s rounds are."""

    def fools(self, model: Network, x: torch.Tensor, label: int) -> bool:
        self.is_wrong = lambda point: model(point).argmax() != label
        self.clean = x
        try:
            self._bsr_transform(self(x, torch.tensor([label])))
        except FooledError:
            return True
        return False

    def _bsr_transform(self, x: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            change = self.eps * (x - self.clean).sign()
            if change.any() and self.is_wrong((self.clean + change).clamp(0, 1)):
                raise FooledError
        return super()._bsr_transform(x)


def bsr() -> None:
    """On the processor, with 10 queries each. More shuffled copies a step cost BSR more time."""
    eps, model, team = 4 / 255, Network(RESNET).cpu().eval(), Rotation()
    options = {"eps": eps, "surrogate": "public", "budget": 10, "device": "cpu"}
    pinprick.run(model, IMAGENET / "eval100.csv", limit=1, **options)  # Loads the surrogates.
    heading("ResNet-50, Linf 4/255", "n", "Fooled", "CPU seconds an input")
    start = time.process_time()
    ours = pinprick.run(model, IMAGENET / "eval100.csv", limit=BSR_INPUTS, **options)
    outcomes = fooled(ours, 10)
    each = (time.process_time() - start) / len(outcomes)
    row("`--surrogate public`", len(outcomes), rate(outcomes), f"{each:.1f}")
    for copies in (2, 5):
        attack = SteppingBSR(team, lambda x: x, torch.device("cpu"), eps, num_scale=copies)
        start, attacked = time.process_time(), [s for s in ours.samples if s.attacked]
        outcomes = {s.id: attack.fools(model, tensor(IMAGENET / s.id), s.label) for s in attacked}
        each = (time.process_time() - start) / len(outcomes)
        row(f"BSR, {copies} copies a step", len(outcomes), rate(outcomes), f"{each:.1f}")


TABLES = {"hop-skip-jump": hop_skip_jump, "pgd": pgd, "bsr": bsr}

if __name__ == "__main__":
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table]()
