"""Train the scout: the small network whose gradients the default attack follows, without torch.

    uv run python scripts/train_scout.py TUNE.csv src/pinprick/surrogates/scout.npz

Its first seven blocks are distilled from ResNet-18's, and start from their strongest filters. They
learn to give the same maps on crops of the tuning images, half of them under a shipped tile, since
they must answer to faint textures as their teacher does. The last block and the head are kept
whole, because a narrower one loses the classes. No ResNet-50 and no ViT-B/16 takes part: those are
kept for testing.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval
from train_tiles import load

from pinprick.attacks import patterns
from pinprick.attacks.auto import tiles
from pinprick.surrogates.backbones import viewed
from pinprick.surrogates.views import View

TEACHER = "resnet18.tv_in1k"
INNER_WIDTHS = (32, 32, 64, 64, 128, 128, 160)
"""Of each distilled block. The teacher's are 64, 64, 128, 128, 256, 256 and 512."""
STEPS, BATCH, CROP, RATE = 4000, 8, 128, 0.02
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LEVELS_A_DEVIATION = 6
"""Weights are stored as whole numbers, with this many to a filter's standard deviation."""


class Block(nn.Module):
    def __init__(self, published: nn.Module) -> None:
        super().__init__()
        self.first = fuse_conv_bn_eval(published.conv1, published.bn1)
        self.second = fuse_conv_bn_eval(published.conv2, published.bn2)
        self.shortcut = fuse_conv_bn_eval(*published.downsample) if published.downsample else None

    def forward(self, x: Tensor) -> Tensor:
        """Before its last ReLU."""
        return self.second(self.first(x).relu()) + (self.shortcut(x) if self.shortcut else x)

    def narrow(self, width: int, x: Tensor) -> None:
        """Keep the inner channels that do most for `x`. They stand in for the rest, linearly."""
        inner = self.first(x).relu().movedim(1, -1).flatten(0, 2)
        covariance = inner.T.cov() + 1e-6 * torch.eye(inner.shape[1], device=DEVICE)
        outgoing = self.second.weight.movedim(1, 0).flatten(1)
        unexplained, worth, kept = covariance.clone(), outgoing @ outgoing.T, []
        for _ in range(width):
            gains = ((unexplained @ worth) * unexplained).sum(1) / unexplained.diagonal().clamp(
                1e-6
            )
            kept.append(best := int(gains.argmax()))
            unexplained -= unexplained[best].outer(unexplained[best]) / unexplained[best, best]
        mixture = torch.linalg.solve(covariance[kept][:, kept], covariance[kept])
        offset = inner.mean(0) - inner.mean(0)[kept] @ mixture
        self.second.bias += self.second.weight.sum((2, 3)) @ offset
        self.second.weight.data = torch.einsum("oihw,ki->okhw", self.second.weight, mixture)
        self.first.weight.data, self.first.bias.data = (
            self.first.weight[kept],
            self.first.bias[kept],
        )


class Network(nn.Module):
    """It takes RGB in [0, 1], less one half."""

    def __init__(self) -> None:
        super().__init__()
        published = timm.create_model(TEACHER, pretrained=True).eval()
        mean, std = (torch.tensor(published.pretrained_cfg[key]) for key in ("mean", "std"))
        self.stem = fuse_conv_bn_eval(published.conv1, published.bn1)
        self.stem.weight.data /= std.view(3, 1, 1)
        self.stem.bias.data += self.stem.weight.sum((2, 3)) @ (0.5 - mean)
        stages = published.layer1, published.layer2, published.layer3, published.layer4
        self.blocks = nn.ModuleList(Block(block) for stage in stages for block in stage)
        self.head = published.fc

    def forward(self, pictures: Tensor) -> list[Tensor]:
        """What each block is given."""
        maps = [functional.max_pool2d(self.stem(pictures).relu(), 3, 2, 1)]
        for block in self.blocks[:-1]:
            maps.append(block(maps[-1]).relu())
        return maps


def crops(images: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    bank, whole = [tile for name, tile in tiles.tiles().items() if "sparse" not in name], []
    for image in images[rng.integers(len(images), size=count)]:
        crop = viewed(image[None] / 255, View.draw(rng, CROP / image.shape[-1]), (CROP, CROP))
        field = patterns.repeated(bank[rng.integers(len(bank))], (CROP, CROP, 3))
        texture = max(0, rng.uniform(-12, 12)) / 255 * torch.tensor(field).movedim(2, 0).sign()
        whole.append((crop + texture).clamp(0, 1) - 0.5)
    return torch.cat(whole).to(DEVICE, memory_format=torch.channels_last)


def train(images: Tensor, rng: np.random.Generator) -> Network:
    teacher, scout = Network().requires_grad_(False).to(DEVICE), Network().to(DEVICE)
    with torch.no_grad():
        for block, width, x in zip(
            scout.blocks, INNER_WIDTHS, teacher(crops(images, 128, rng)), strict=False
        ):
            block.narrow(width, x)
    scout.stem.requires_grad_(False)
    for network in teacher, scout:
        network.to(memory_format=torch.channels_last)
    # With no batch normalisation, the layers' scales differ widely, so each gets its own rate.
    weights = list(scout.blocks[:-1].parameters())
    rates = [RATE * float(weight.detach().std()) for weight in weights]
    optimiser = torch.optim.Adam([{"params": [weight]} for weight in weights])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, STEPS, pct_start=0.05)
    for step in range(STEPS):
        batch = crops(images, BATCH, rng)
        pairs = list(zip(scout(batch), teacher(batch), strict=True))[-3:]
        errors = [functional.mse_loss(ours, theirs) / theirs.var() for ours, theirs in pairs]
        optimiser.zero_grad()
        sum(errors).backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(step, *(f"{error:.3f}" for error in errors), flush=True)
    return scout


@torch.no_grad()
def spreads(scout: Network, batch: Tensor) -> dict[str, np.float32]:
    """The standard deviation of what each ReLU is given, by which its slope is smoothed."""
    given = {"stem": scout.stem(batch)}
    for number, (block, x) in enumerate(zip(scout.blocks, scout(batch), strict=True)):
        given |= {f"blocks.{number}.first": block.first(x), f"blocks.{number}.second": block(x)}
    return {f"{name}.spread": np.float32(values.std().item()) for name, values in given.items()}


def save(scout: Network, images: Tensor, rng: np.random.Generator, out: Path) -> None:
    arrays = spreads(scout, crops(images, 64, rng))
    for name, layer in scout.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            weight = layer.weight.numpy(force=True)
            each = {"axis": tuple(range(1, weight.ndim)), "keepdims": True}
            spread, peak = weight.std(**each), np.abs(weight).max(**each)
            unit = np.maximum(spread / LEVELS_A_DEVIATION, peak / 127) + 1e-12
            arrays[f"{name}.levels"] = np.rint(weight / unit).astype(np.int8, order="C")
            arrays[f"{name}.unit"], arrays[f"{name}.bias"] = unit, layer.bias.numpy(force=True)
    np.savez_compressed(out, **arrays)


if __name__ == "__main__":
    torch.manual_seed(0)
    images, rng = load(Path(sys.argv[1])), np.random.default_rng(0)
    save(train(images, rng), images, rng, Path(sys.argv[2]))
