"""Make the scout that is a MobileNetV3, whose gradients the default attack follows without torch.

    uv run python scripts/make_mobilenet_scout.py TUNE.csv mobilenet.npz

It is timm's MobileNetV3-Large, with its weights rounded to bytes. The tuning images show how large
each layer's values are, which sets how far its gradients are smoothed.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from make_resnet_scout import rounded, sample
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

SOURCE = "mobilenetv3_large_100.ra_in1k"
LEVELS_A_DEVIATION = 24
"""Its filters are small, so each weight counts for more than a ResNet's does."""


def convolutions(published: nn.Module) -> dict[str, tuple[nn.Module, nn.Module]]:
    """Each with its batch normalisation, by the name that the scout knows it by."""
    last = published.blocks[-1][0]
    found = {"stem": (published.conv_stem, published.bn1), "last": (last.conv, last.bn1)}
    for name, block in blocks(published).items():
        parts = [m for m in block.children() if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
        names = ("expand", "spatial", "project")[-len(pairs) :]
        found |= {f"{name}.{part}": pair for part, pair in zip(names, pairs, strict=True)}
    return found


def blocks(published: nn.Module) -> dict[str, nn.Module]:
    each = (block for stage in published.blocks[:-1] for block in stage)
    return {f"blocks.{number}": block for number, block in enumerate(each)}


def layers(published: nn.Module) -> dict[str, nn.Module]:
    """The stem takes bytes, less half of their range."""
    found = {name: fuse_conv_bn_eval(*pair) for name, pair in convolutions(published).items()}
    mean, std = (torch.tensor(published.pretrained_cfg[key]) for key in ("mean", "std"))
    stem = found["stem"]
    stem.weight.data /= 255 * std.view(3, 1, 1)
    stem.bias.data += stem.weight.data.sum((2, 3)) @ (255 * (0.5 - mean))
    for name, block in blocks(published).items():
        if not isinstance(block.se, nn.Identity):
            found[f"{name}.squeeze"] = block.se.conv_reduce
            found[f"{name}.excite"] = block.se.conv_expand
    head = nn.Conv2d(published.classifier.in_features, published.num_classes, 1)
    head.weight.data = published.classifier.weight[..., None, None]
    head.bias = published.classifier.bias
    return found | {"hidden": published.conv_head, "head": head}


def spreads(published: nn.Module, pictures: Tensor) -> dict[str, np.float32]:
    """The standard deviations of what each activation is given. The pictures run from 0 to 1."""
    found = {}
    for name, (_, norm) in convolutions(published).items():
        norm.act.register_forward_pre_hook(
            lambda _, given, name=name: found.update({f"{name}.spread": given[0].std().numpy()})
        )
    mean, std = (torch.tensor(published.pretrained_cfg[key]) for key in ("mean", "std"))
    with torch.no_grad():
        published((pictures - mean.view(3, 1, 1)) / std.view(3, 1, 1))
    return found


if __name__ == "__main__":
    network = timm.create_model(SOURCE, pretrained=True).eval()
    weights = rounded(layers(network), LEVELS_A_DEVIATION)
    np.savez_compressed(sys.argv[2], **weights, **spreads(network, sample(Path(sys.argv[1]))))
