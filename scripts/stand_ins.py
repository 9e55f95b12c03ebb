"""Train the two small networks on which `auto`'s constants for small pictures are tuned.

    uv run python scripts/stand_ins.py cifar-tune.npz OUT_DIR

They stand in for the networks whose figures are reported, which must take no part in tuning. Each
learns from the first 1,500 tuning pictures, and the rest are written out to be attacked.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

TRAINING, BATCH = 1500, 50


def hardened() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 24, 5, 2, 2), nn.ReLU(), nn.Conv2d(24, 32, 3, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 8 * 8, 128), nn.ReLU(), nn.Linear(128, 10)),
    )


def ordinary() -> nn.Module:
    shapes = [(3, 16, 1), (16, 16, 1), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1)]
    layers = [
        layer
        for inputs, outputs, stride in shapes
        for layer in (nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU())
    ]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def train(body: nn.Module, x: Tensor, y: Tensor, epochs: int, size: float) -> nn.Module:
    """With `size`, each batch is first attacked by one signed gradient step of that size."""
    network = nn.Sequential(nn.BatchNorm2d(3, affine=False), body)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, epochs * len(x) // BATCH)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(BATCH):
            top, left, mirrored = torch.randint(7, (3,)).tolist()
            batch = functional.pad(x[rows], (3,) * 4, "reflect")[..., top:, left:][..., :32, :32]
            batch = batch.flip(3) if mirrored % 2 else batch
            if size:
                loss = functional.cross_entropy(network(batch.requires_grad_()), y[rows])
                batch = (batch + size * torch.autograd.grad(loss, batch)[0].sign()).detach()
            optimiser.zero_grad()
            functional.cross_entropy(network(batch), y[rows]).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


def main(pictures: Path, out: Path) -> None:
    torch.manual_seed(0)
    data = np.load(pictures)
    order = np.random.default_rng(0).permutation(len(data["x"]))
    pixels, labels = data["x"][order], data["y"][order]
    np.savez(out / "held-out.npz", x=pixels[TRAINING:], y=labels[TRAINING:])
    x, y = torch.tensor(pixels).permute(0, 3, 1, 2) / 255, torch.tensor(labels).long()
    for make, epochs, size in ((hardened, 40, 2 / 255), (ordinary, 40, 0)):
        network = train(make(), x[:TRAINING], y[:TRAINING], epochs, size)
        right = (network(x[TRAINING:]).argmax(1) == y[TRAINING:]).float().mean()
        print(f"{make.__name__}: {right:.0%} right", flush=True)
        file, axes = out / f"{make.__name__}.onnx", {"x": {0: "n"}}
        torch.onnx.export(network, x[:1], file, input_names=["x"], dynamic_axes=axes, dynamo=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
