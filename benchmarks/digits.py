"""A small model with ten classes: adversarial training, and what learning by class is worth.

    uv run --group benchmarks python benchmarks/digits.py [training by-class]

The data is the handwritten digits that scikit-learn bundles (Alpaydin and Kaynak), at 16 x 16.
"""

import math
import sys
from unittest import mock

import numpy as np
import torch
from shared import chosen, fooled, heading, rate, row
from sklearn.datasets import load_digits
from torch import nn

import pinprick
from pinprick.attacks.auto import selection

EPS, TESTED = 32 / 255, 200


def pgd(network, x, y, steps):
    point = (x + torch.empty_like(x).uniform_(-EPS, EPS)).clamp(0, 1)
    for _ in range(steps):
        loss = nn.functional.cross_entropy(network(point.requires_grad_()), y)
        step = 2.5 * EPS / steps * torch.autograd.grad(loss, point)[0].sign()
        point = (point.detach() + step).clamp(x - EPS, x + EPS).clamp(0, 1)
    return point


def train(x, y, adversarially):
    torch.manual_seed(0)
    layers = nn.Conv2d(1, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(512, 10))
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for batch in torch.randint(len(x), (600, 64)):
        seen = pgd(network, x[batch], y[batch], 4) if adversarially else x[batch]
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(seen), y[batch]).backward()
        optimiser.step()
    return network


def training(images, x, y):
    """Does a black-box test rank the two models as white-box PGD does?"""
    attacks = {
        "`auto`, 100": {"eps": "32/255"},
        "`auto`, 500, scores": {"eps": "32/255", "sees": "scores", "budget": 500},
        "LSDAT(R), L0 4%": {
            "attack": "lsdat",
            "norm": "l0",
            "eps": "4%",
            "param": {"order": "random"},
        },
        "LSDAT(D), L0 4%": {"attack": "lsdat", "norm": "l0", "eps": "4%"},
    }
    heading("Training", "n", "White-box PGD", *attacks)
    for name, adversarially in (("Ordinary", False), ("Adversarial", True)):
        network = train(x[TESTED:], y[TESTED:], adversarially)
        right = network(x[:TESTED]).argmax(1) == y[:TESTED]
        broken = network(pgd(network, x[:TESTED], y[:TESTED], 50)).argmax(1) != y[:TESTED]
        runs = (
            pinprick.run(network, images[:TESTED], y[:TESTED], **options)
            for options in attacks.values()
        )
        row(
            name,
            int(right.sum()),
            rate(dict(enumerate(broken[right].tolist()))),
            *(f"{rate(fooled(r, 500))}, {r.summary['mean_queries_to_fool']:.1f}" for r in runs),
        )


def by_class(images, x, y):
    network = train(x[TESTED:], y[TESTED:], adversarially=False)
    heading("Learning", "n", "1 query", "10")
    for name, learn, evidence in [
        ("None", False, math.inf),
        ("Overall", True, math.inf),
        ("By class too", True, selection.CLASS_EVIDENCE),
    ]:
        with mock.patch.object(selection, "CLASS_EVIDENCE", evidence):
            run = pinprick.run(network, images, y, eps="64/255", budget=10, param={"learn": learn})
        row(name, run.summary["correct"], rate(fooled(run, 1)), rate(fooled(run, 10)))


TABLES = {"training": training, "by-class": by_class}

if __name__ == "__main__":
    torch.set_num_threads(1)
    digits = load_digits()
    images = np.rint(digits.images.repeat(2, 1).repeat(2, 2) * 255 / 16).astype(np.uint8)[..., None]
    x, y = torch.from_numpy(images).permute(0, 3, 1, 2) / 255, torch.from_numpy(digits.target)
    for table in chosen(TABLES, sys.argv[1:]):
        TABLES[table](images, x, y)
