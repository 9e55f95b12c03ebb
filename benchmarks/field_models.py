"""Models of the kinds that people ship, built from public weights and the tuning pictures."""

import csv
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from shared import WORK, listed
from torch import Tensor, nn

from pinprick.models.local import hubs
from pinprick.surrogates.backbones import quickest_dtype

RESNET, VIT = "timm:resnet50.tv_in1k", "hf:google/vit-base-patch16-224"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HALF = quickest_dtype(DEVICE)
"""Half precision makes the benchmark about three times as quick, where the processor has it."""


def animal(label: int) -> int:
    return int(label < 398)


def five_kinds(label: int) -> int:
    """Dog, other mammal, other animal, food or plant, and anything else."""
    if 151 <= label < 269:
        return 0
    if 269 <= label < 389 or 101 <= label < 107 or 147 <= label < 151:
        return 1
    return 2 if label < 398 else 3 if 924 <= label < 970 or 984 <= label < 999 else 4


class Network(nn.Module):
    """A published classifier, with its last layer in full precision and open to replacement."""

    def __init__(self, name: str) -> None:
        super().__init__()
        body = hubs.load(name)[0]
        path, self.head = [(p, m) for p, m in body.named_modules() if isinstance(m, nn.Linear)][-1]
        body.set_submodule(path, nn.Identity())
        self.body = body.to(HALF, memory_format=torch.channels_last)
        self.to(DEVICE)

    def features(self, pictures: Tensor) -> Tensor:
        output = self.body(pictures.to(HALF, memory_format=torch.channels_last))
        return (output[0] if isinstance(output, tuple) else output).float()

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.features(pictures))


def with_head(name: str, weight: np.ndarray, bias: np.ndarray) -> Network:
    network = Network(name)
    network.head = nn.Linear(*weight.shape[::-1])
    network.head.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return network.to(DEVICE).eval()


def fitted(name: str, task: Callable[[int], int], listing: Path) -> Network:
    """Logistic regression on the network's last features."""
    features = _features(name, listing)
    labels = torch.tensor([task(int(label)) for _, label in listed(listing)])
    mean, spread = features.mean(0), features.std()
    torch.manual_seed(0)
    head = nn.Linear(features.shape[1], int(labels.max()) + 1)
    optimiser = torch.optim.LBFGS(head.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        fit = nn.functional.cross_entropy(head((features - mean) / spread), labels)
        (total := fit + 0.01 * head.weight.square().sum()).backward()
        return total

    optimiser.step(loss)
    weight = head.weight.detach() / spread
    return with_head(name, weight.numpy(), (head.bias.detach() - weight @ mean).numpy())


@functools.cache
def _features(name: str, listing: Path) -> Tensor:
    kept = WORK / f"{name.split('/')[-1].split(':')[-1]}-{listing.stem}.npy"
    if not kept.exists():
        files = [listing.parent / file for file, _ in listed(listing)]
        pixels = torch.tensor(np.stack([Image.open(file).convert("RGB") for file in files]))
        pixels = pixels.to(DEVICE)
        network = Network(name).eval()
        with torch.no_grad():
            parts = [network.features(part.movedim(3, 1) / 255) for part in pixels.split(16)]
        WORK.mkdir(parents=True, exist_ok=True)
        np.save(kept, torch.cat(parts).numpy(force=True))
    return torch.from_numpy(np.load(kept))


def relisted(listing: Path, task: Callable[[int], int]) -> Path:
    """The same pictures, labelled for another task."""
    rows = [(file, task(int(label))) for file, label in listed(listing)]
    return write_listing(f"{task.__name__}-{listing.name}", listing, ["file", "label"], rows)


def with_random_targets(listing: Path) -> Path:
    rng = np.random.default_rng(0)
    rows = [(f, label, (int(label) + rng.integers(1, 1000)) % 1000) for f, label in listed(listing)]
    return write_listing(f"targets-{listing.name}", listing, ["file", "label", "target"], rows)


def write_listing(name: str, source: Path, header: list[str], rows: list[tuple]) -> Path:
    WORK.mkdir(parents=True, exist_ok=True)
    with (WORK / name).open("w", newline="") as file:
        whole = (((source.parent / first).resolve(), *rest) for first, *rest in rows)
        csv.writer(file).writerows([header, *whole])
    return WORK / name
