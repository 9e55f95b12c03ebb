"""Make the scout that is a ResNet-18, whose gradients the default attack follows without torch.

    uv run python scripts/make_resnet_scout.py TUNE.csv src/pinprick/surrogates/scouts/resnet.npz

It is torchvision's ResNet-18, with its weights rounded to bytes. The tuning images show how large
each layer's values and slopes are, so that those fit in bytes too.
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

from pinprick.surrogates.smoothing import Damping, SmoothedReLU

SOURCE = "resnet18.tv_in1k"
PICTURES = 64
LEVELS_A_DEVIATION = 6
"""Weights are stored as whole numbers, with this many to a filter's standard deviation."""


class Block(nn.Module):
    def __init__(self, published: nn.Module) -> None:
        super().__init__()
        self.first = fuse_conv_bn_eval(published.conv1, published.bn1)
        self.second = fuse_conv_bn_eval(published.conv2, published.bn2)
        self.shortcut = fuse_conv_bn_eval(*published.downsample) if published.downsample else None


class Network(nn.Module):
    """It takes RGB in [0, 1], less one half."""

    def __init__(self, published: nn.Module) -> None:
        super().__init__()
        mean, std = (torch.tensor(published.pretrained_cfg[key]) for key in ("mean", "std"))
        self.stem = fuse_conv_bn_eval(published.conv1, published.bn1)
        self.stem.weight.data /= std.view(3, 1, 1)
        self.stem.bias.data += self.stem.weight.data.sum((2, 3)) @ (0.5 - mean)
        stages = published.layer1, published.layer2, published.layer3, published.layer4
        self.blocks = nn.ModuleList(Block(block) for stage in stages for block in stage)
        self.head = published.fc

    def forward(self, pictures: Tensor) -> tuple[Tensor, dict[str, Tensor], dict[str, Tensor]]:
        """The logits; and by layer, what each ReLU is given and what it passes on."""
        given, passed = {"stem": self.stem(pictures)}, {}

        def rectified(layer: str, values: Tensor) -> Tensor:
            given.setdefault(layer, values)
            passed[layer] = SmoothedReLU.apply(values)
            return passed[layer]

        x = rectified("stem", functional.max_pool2d(given["stem"], 3, 2, 1))
        for number, block in enumerate(self.blocks):
            inner = rectified(f"blocks.{number}.first", block.first(x))
            skipped = block.shortcut(x) if block.shortcut else x
            x = rectified(f"blocks.{number}.second", Damping()(block.second(inner)) + skipped)
        return self.head(x.mean((2, 3))), given, passed


def spreads(network: Network, pictures: Tensor) -> dict[str, np.float32]:
    """The standard deviations of what each ReLU is given, and of the slopes that come back."""
    logits, given, passed = network(pictures.requires_grad_())
    passed["picture"] = pictures
    slopes = torch.autograd.grad(logits.amax(1).sum(), list(passed.values()))
    kinds = {"spread": given, "slope_spread": dict(zip(passed, slopes, strict=True))}
    return {
        f"{layer}.{kind}": np.float32(values.std().item())
        for kind, layers in kinds.items()
        for layer, values in layers.items()
    }


def rounded(layers: dict[str, nn.Module], levels_a_deviation: int) -> dict[str, np.ndarray]:
    arrays = {}
    for name, layer in layers.items():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            weight = layer.weight.numpy(force=True)
            each = {"axis": tuple(range(1, weight.ndim)), "keepdims": True}
            spread, peak = weight.std(**each), np.abs(weight).max(**each)
            unit = np.maximum(spread / levels_a_deviation, peak / 127) + 1e-12
            arrays[f"{name}.levels"] = np.rint(weight / unit).astype(np.int8, order="C")
            arrays[f"{name}.unit"], arrays[f"{name}.bias"] = unit, layer.bias.numpy(force=True)
    return arrays


def sample(table: Path) -> Tensor:
    """Some of the tuning images, from 0 to 1."""
    images = load(table)
    return images[np.random.default_rng(0).permutation(len(images))[:PICTURES]] / 255


if __name__ == "__main__":
    scout = Network(timm.create_model(SOURCE, pretrained=True).eval()).requires_grad_(False)
    weights = rounded(dict(scout.named_modules()), LEVELS_A_DEVIATION)
    np.savez_compressed(sys.argv[2], **weights, **spreads(scout, sample(Path(sys.argv[1])) - 0.5))
