"""Speed beside the peers, as ratios within one run.

uv run --group benchmarks python benchmarks/speed.py IMAGENET_DIR [rpca engine whole-run ...]
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from shared import RESNET, bare, chosen, heading, listed, row, seconds

import pinprick
from pinprick.attacks.catalogue import ATTACKS, traits_of

EPS = {"linf": "12/255", "l2": "20", "l0": "1%"}


def photographs(folder, count):
    listing = listed(folder / "eval100.csv")[:count]
    return np.stack([np.array(Image.open(folder / name).convert("RGB")) for name, _ in listing])


def rpca(folder):
    """Error is the distance of the sparse part from the fully converged one."""
    from pyrpca import rpca_pcp_ialm
    from threadpoolctl import threadpool_limits

    def peer(image, tolerance):
        planes = np.moveaxis(image / 255, 2, 0)
        parts = [rpca_pcp_ialm(p, 224**-0.5, tol=tolerance, verbose=False)[1] for p in planes]
        return np.dstack(parts) * 255

    def ours(image, tolerance, solver="ialm"):
        return pinprick.decompose(image, tolerance=tolerance, solver=solver).sparse

    def converged(image):
        planes = np.moveaxis(image / 255, 2, 0)
        parts = [rpca_pcp_ialm(p, 224**-0.5, rho=1.15, tol=1e-5, verbose=False)[1] for p in planes]
        return np.dstack(parts) * 255

    images = photographs(folder, 6)
    ours(images[0], 0.01)
    heading("Solver, one core", "Tolerance", "ms an image", "Error")
    with threadpool_limits(1):
        exact = [converged(image) for image in images]
        for name, solve, tolerance in [
            ("pyrpca", peer, 1e-7),
            ("pyrpca", peer, 1e-3),
            ("pinprick", ours, 1e-3),
            ("pyrpca", peer, 1e-2),
            ("pinprick", ours, 1e-2),
            ("pinprick, IRCUR", lambda image, tolerance: ours(image, tolerance, "ircur"), 1e-3),
        ]:
            found = []
            spent = seconds(found.extend, (solve(image, tolerance) for image in images))
            errors = [
                np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(found, exact, strict=True)
            ]
            row(name, tolerance, f"{1000 * spent / len(images):.0f}", f"{np.mean(errors):.1%}")


def engine(folder):
    """The cost of a query to a model that does almost nothing."""
    import foolbox
    import torch

    images = photographs(folder, 8)

    class Corner(torch.nn.Module):
        rows = 0

        def forward(self, x):
            self.rows += len(x)
            value = x[:, 0, 0, 0] - 0.5
            return torch.stack([value, -value], 1)

    x, corner = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous() / 255, Corner().eval()
    model, attack = foolbox.PyTorchModel(corner, (0, 1)), foolbox.attacks.HopSkipJumpAttack(steps=2)
    labels = corner(x).argmax(1)
    peer = seconds(attack, model, x, labels, epsilons=None) / corner.rows

    def idle(batch):
        return np.zeros(len(batch), int)

    def premade(target):
        point = target.x.copy()
        for count in range(target.budget):
            point.flat[count] = 255 - point.flat[count]
            yield point

    heading("224 x 224 x 3, no model", "ms a query", "Share of Foolbox's")
    row("Foolbox HopSkipJump", f"{1000 * peer:.2f}", 1)
    pinprick.run(idle, images, budget=1)
    for name, attack in [("The engine alone", premade), ("The engine and `noise`", "noise")]:
        run = pinprick.run(idle, images, attack=attack, budget=500)
        cost = run.summary["seconds"] / run.queries
        row(name, f"{1000 * cost:.2f}", f"{cost / peer:.2f}")


def candidates(folder):
    """Each attack's whole cost for a query, when the model is fooled only well outside the ball."""
    images, resnet = photographs(folder, 8), bare(RESNET)
    query = min(seconds(resnet, images) for _ in range(4)) / len(images)
    sampled = images[:, ::16, ::16].astype(float)

    def far(batch):
        gaps = np.abs(batch[:, None, ::16, ::16] - sampled).mean(axis=(2, 3, 4)).min(axis=1)
        return np.stack([np.full(len(batch), 20.0), gaps], axis=1)

    heading("Attack", "Ball", "ms a query", "Share of a ResNet-50 query")
    for name, attack in ATTACKS.items():
        for norm in traits_of(attack).norms:
            eps = EPS[norm] if norm != "l2" else "5"
            run = pinprick.run(far, images, attack=name, norm=norm, eps=eps, budget=300)
            cost = run.summary["seconds"] / run.queries
            row(name, norm, f"{1000 * cost:.2f}", f"{cost / query:.2f}")


def whole_run(folder):
    """From the call to the written report, against timm's own model at its best batch size."""
    import timm
    import torch

    network = timm.create_model(RESNET.removeprefix("timm:"), pretrained=True).eval()
    pinprick.run(RESNET, folder / "eval100.csv", limit=1, budget=1)  # Converts it, once.

    def eager():
        rates = {}
        with torch.no_grad():
            for size in (1, 2, 4, 8, 16, 32):
                x, calls = torch.rand(size, 3, 224, 224), max(1, 32 // size)
                network(x)
                rates[size] = size * calls / sum(seconds(network, x) for _ in range(calls))
        return max(rates.values()), max(rates, key=rates.get)

    heading("ResNet-50", "Queries", "Queries a second", "Ratio")
    alone, size = eager()
    row(f"Eager torch alone, batch {size}", "", f"{alone:.1f}", 1)
    for attack, eps in [("lsdat", "20"), ("auto", "10")]:
        with tempfile.TemporaryDirectory() as out:
            options = {
                "attack": attack,
                "norm": "l2",
                "eps": eps,
                "donors": folder / "tune.csv",
                "out": out,
            }
            spent = seconds(pinprick.run, RESNET, folder / "eval100.csv", **options)
            queries = pinprick.Run(out).queries
        row(
            f"`{attack}`, L2 {eps}",
            queries,
            f"{queries / spent:.1f}",
            f"{queries / spent / alone:.2f}",
        )


TABLES = {"rpca": rpca, "engine": engine, "candidates": candidates, "whole-run": whole_run}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in chosen(TABLES, sys.argv[2:]):
        TABLES[name](Path(sys.argv[1]))
