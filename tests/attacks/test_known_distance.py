"""A linear model's nearest failure is known: no attack may beat it, and good ones near it."""

import numpy as np
import pytest

import pinprick
from pinprick.attacks.catalogue import ATTACKS, traits_of

SIDE = 16
WEIGHTS = np.cos(np.linspace(0, np.pi, SIDE))[:, None, None] * np.ones((SIDE, SIDE, 3))
X = np.random.default_rng(0).integers(122, 134, (1, SIDE, SIDE, 3), dtype=np.uint8)
MARGIN = {"linf": 12, "l2": 8, "l0": 8}
CLASSIFIERS = [
    (name, norm)
    for name, function in ATTACKS.items()
    for norm in traits_of(function).norms
    if not traits_of(function).needs_boxes
]


def attack(name, norm, times, **options):
    """Run in a ball so many times the true distance."""
    margin = MARGIN[norm]
    true = {
        "linf": margin / np.abs(WEIGHTS).sum(),
        "l2": margin / np.linalg.norm(WEIGHTS),
        "l0": 16,
    }[norm]

    def model(batch):
        lead = margin + ((batch - X.astype(float)) / 255 * WEIGHTS).sum(axis=(1, 2, 3))
        return np.stack([lead, -lead], axis=1)

    eps = int(true * times) if norm == "l0" else true * times
    return pinprick.run(model, X, attack=name, norm=norm, eps=eps, **options).samples[0], true


@pytest.mark.parametrize(("name", "norm"), CLASSIFIERS)
def test_nothing_is_found_nearer_than_the_boundary(name, norm):
    assert attack(name, norm, 0.95, budget=300)[0].status == "survived"


@pytest.mark.parametrize(
    ("name", "norm"), [c for c in CLASSIFIERS if c[0] not in ("noise", "lsdat")]
)
def test_searching_attacks_get_near_the_boundary(name, norm):
    sample, true = attack(name, norm, 4, budget=3000)
    assert sample.status == "fooled"
    assert true <= sample.distance


@pytest.mark.parametrize(
    ("name", "norm"), [("auto", "l2"), ("cgba", "l2"), ("adba", "linf"), ("noise", "linf")]
)
def test_minimize_shrinks_the_first_example(name, norm):
    sample, true = attack(name, norm, 30, budget=1500, minimize=True)
    assert true <= sample.distance < 4 * true
    assert sample.queries == sample.trace[0][0]
