"""The two papers' rivals, run by Foolbox and ART themselves and counted from outside.

uv run --group benchmarks python benchmarks/peers.py IMAGENET_DIR [race boundary ...]
"""

import contextlib
import sys
import time
import warnings
from pathlib import Path

import foolbox
import numpy as np
from art.attacks.evasion import PixelAttack, SignOPTAttack, SquareAttack, ZooAttack
from art.estimators.classification import BlackBoxClassifierNeuralNetwork
from PIL import Image
from scipy import ndimage, special
from shared import RESNET, bare, chosen, fooled, heading, listed, measure, rate, row

import pinprick

IMAGES, BUDGET, RADII = 10, 1000, (5, 10, 20)
RACED_IMAGES, HANDICAP = 10, 50
np.random.seed(0)  # noqa: NPY002 - both libraries draw from the global generator.


class SpentError(Exception):
    """Neither library can be given a hard budget, so the model stops it."""


class Referee:
    """The model as a library sees it. Any query that fools counts, returned as a result or not."""

    def __init__(self, model, file, label, is_over, order=2):
        self.model, self.label, self.is_over, self.order = model, int(label), is_over, order
        self.x, self.queries, self.nearest = (
            np.array(Image.open(file).convert("RGB")) / 255,
            0,
            np.inf,
        )

    def __call__(self, batch):
        scores = []
        for point in np.asarray(batch, np.float32).clip(0, 1):
            if self.is_over(self):
                raise SpentError
            self.queries += 1
            scores.append(np.ravel(self.model(255 * point[None])))
            if scores[-1].argmax() != self.label:
                distance = np.linalg.norm((point - self.x).ravel(), self.order)
                self.nearest = min(self.nearest, distance)
        return np.array(scores)

    def nearest_from(self, attack):
        with contextlib.suppress(SpentError):
            attack(self)
        return self.nearest


def in_foolbox(attack):
    def run(referee):
        model = foolbox.models.NumPyModel(referee, (0, 1), "channels_last")
        attack(model, referee.x[None].astype(np.float32), np.array([referee.label]), epsilons=None)

    return run


def in_art(predict, shape, classes, top=1):
    return BlackBoxClassifierNeuralNetwork(predict, shape, classes, False, clip_values=(0, top))


def sign_opt(referee):
    """With its default of 100 starting directions, it would spend most of the budget on those."""
    model = in_art(referee, referee.x.shape, 1000)
    attack = SignOPTAttack(model, targeted=False, num_trial=10, k=100)
    attack.generate(referee.x[None].astype(np.float32), np.array([referee.label]))


def square(referee):
    attack = SquareAttack(
        in_art(referee, referee.x.shape, 1000), max_iter=10_000, eps=12 / 255, verbose=False
    )
    attack.generate(referee.x[None].astype(np.float32), np.eye(1000)[[referee.label]])


def race(folder):
    """Each peer gets fifty times `auto`'s seconds for a picture, and keeps what it does not use."""
    model, lines = bare(RESNET), listed(folder / "eval100.csv")
    hop = foolbox.attacks.HopSkipJumpAttack
    linf = {"HopSkipJump": in_foolbox(hop(constraint="linf")), "Square, with scores": square}
    l2 = {"HopSkipJump": in_foolbox(hop()), "Sign-OPT": sign_opt}
    heading("Ball", "Attack", "Seconds a picture", "n", "Fooled")
    for norm, eps, order, budget, peers in [
        ("linf", 12 / 255, np.inf, 2, linf),
        ("l2", 20, 2, 1, l2),
    ]:
        start = time.perf_counter()
        run = pinprick.run(RESNET, folder / "eval100.csv", norm=norm, eps=eps, budget=budget)
        each, ours = (time.perf_counter() - start) / len(lines), fooled(run, budget)
        row(norm, f"`auto`, budget {budget}", f"{each:.2f}", len(ours), rate(ours))
        for name, attack in peers.items():
            start, outcomes = time.perf_counter(), {}
            for count, (file, label) in enumerate(lines[:RACED_IMAGES], 1):

                def is_over(referee, end=start + count * HANDICAP * each, eps=eps):
                    return time.perf_counter() > end or referee.nearest <= eps * 1.0001

                referee = Referee(model, folder / file, label, is_over, order)
                outcomes[file] = referee.nearest_from(attack) <= eps * 1.0001
            spent = (time.perf_counter() - start) / len(outcomes)
            row(norm, name, f"{spent:.2f}", len(outcomes), rate(outcomes))


def boundary(folder):
    def is_over(referee):
        return referee.queries == BUDGET or referee.nearest <= min(RADII)

    model = bare(RESNET)
    heading(f"{BUDGET} queries", "Paper, L2 5 / 10 / 20", "n", *(f"L2 {r}" for r in RADII))
    for name, paper, attack in [
        ("Boundary", "8.5 / 15.4 / 27.0", in_foolbox(foolbox.attacks.BoundaryAttack())),
        ("HopSkipJump", "7.0 / 14.8 / 28.4", in_foolbox(foolbox.attacks.HopSkipJumpAttack())),
        ("Sign-OPT", "7.5 / 15.8 / 32.5", sign_opt),
    ]:
        nearest = {
            file: Referee(model, folder / file, label, is_over).nearest_from(attack)
            for file, label in listed(folder / "eval100.csv")[:IMAGES]
        }
        rates = (rate({file: d <= radius for file, d in nearest.items()}) for radius in RADII)
        row(name, paper, len(nearest), *rates)


def low_frequency(target):
    """The Bayes attack's space, sampled at random: until it ends, it too has only heard "no"."""
    height, width, channels = target.x.shape
    while True:
        real, imaginary = target.rng.uniform(-1, 1, (2, 12, 12, channels))
        waves = np.fft.ifft2(real + 1j * imaginary, (height, width), (0, 1)).real
        yield target.ball.fill(waves.astype(np.float32))


def stand_in(folder):
    heading("Low frequencies, 200 queries", "Paper's Bayes attack", "n", "Fooled", "Mean queries")
    for norm, eps, paper in [("l2", "20", "66.7, 55.0"), ("linf", "0.05", "67.5, 45.9")]:
        options = {"attack": low_frequency, "norm": norm, "eps": eps, "budget": 200, "limit": 20}
        run = measure(RESNET, folder / "eval100.csv", **options)
        average = f"{run.summary['mean_queries_to_fool'] or 0:.1f}"
        row(f"{norm} {eps}", paper, run.summary["correct"], rate(fooled(run, 200)), average)


class Segmenter:
    """A small nonlinear filter. For ART, which needs classes, its mean decides between two."""

    queries = 0

    def map(self, plane):
        self.queries += 1
        return special.expit(20 * (ndimage.gaussian_filter(plane.astype(float), 1) - 0.4))

    def classify(self, batch, top):
        shares = np.array([self.map(x.mean(axis=2) / top).mean() for x in batch])
        return np.stack([shares, 1 - shares], axis=1)


def cost(folder):
    """Queries to get one perturbation: an eigenvector, a whole gradient, or a best pixel."""
    photograph = Image.open(folder / listed(folder / "eval100.csv")[0][0]).convert("L")

    def penetrative(model, x):
        pinprick.amplified_directions(model.map, x[..., 0], queries=1000, solver="eigsh")

    def zoo(model, x):
        classifier = in_art(lambda batch: model.classify(batch, 1), x.shape, 2)
        plain = {"use_resize": False, "use_importance": False, "verbose": False}
        ZooAttack(classifier, max_iter=1, nb_parallel=x.size, **plain).generate(x[None])

    def one_pixel(model, x):
        classifier = in_art(lambda batch: model.classify(batch, 255), x.shape, 2, top=255)
        PixelAttack(classifier, th=1, es=1, verbose=False).generate(np.rint(255 * x[None]))

    heading("Queries", "Penetrative", "ZOO, one gradient", "One-pixel")
    for side in (16, 32, 64):
        x, models = np.array(photograph.resize((side, side)), np.float32)[..., None] / 255, []
        for attack in (penetrative, zoo, one_pixel):
            models.append(Segmenter())
            attack(models[-1], x)
        row(f"{side} x {side}", *(model.queries for model in models))


TABLES = {"race": race, "boundary": boundary, "low-frequency": stand_in, "cost": cost}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in chosen(TABLES, sys.argv[2:]):
        TABLES[table](Path(sys.argv[1]))
