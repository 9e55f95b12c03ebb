"""Train the tiles that ship with pinprick.

    uv run python scripts/train_tiles.py TUNE.csv src/pinprick/attacks/auto/tiles.npz

Each tile is repeated over random crops of the tuning images and optimised to turn the middle-layer
features of a few public networks away from their clean values. No ResNet-50 and no ViT-B/16 takes
part: those are kept for testing.
"""

import csv
import functools
import sys
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from torch import Tensor

SEED = 0
CROP, BATCH = 112, 4
SPARSE_SHARE = 0.02  # Twice the usual ball: attacks spend it on part of the picture.

# A network, and the stages or blocks whose output may be disturbed.
NETWORKS = {
    "resnet18": ("resnet18.tv_in1k", [3]),
    "resnet34": ("resnet34.tv_in1k", [3]),
    "densenet": ("densenet121.tv_in1k", [9]),
    "mobilenet": ("mobilenetv3_large_100.ra_in1k", [3]),
    "efficientnet": ("efficientnet_b0.ra_in1k", [3]),
    "convnext": ("convnext_tiny.fb_in1k", [2]),
    "deit": ("deit_tiny_patch16_224.fb_in1k", [7, 8, 9]),
    "vit-small": ("vit_small_patch16_224.augreg_in21k_ft_in1k", [7, 8, 9]),
    "dinov2": ("facebook/dinov2-small", [7, 8]),
}
TEAMS = {
    "conv": [
        ["resnet18", "resnet34", "densenet"],
        ["resnet18", "resnet34"],
        ["resnet18", "densenet"],
        ["resnet18", "resnet34", "efficientnet"],
    ],
    "mixed": [
        ["resnet18", "convnext", "vit-small"],
        ["resnet34", "convnext", "mobilenet"],
        ["resnet18", "efficientnet", "deit"],
    ],
    "attention": [
        ["vit-small", "convnext", "deit"],
        ["vit-small", "dinov2", "deit"],
        ["vit-small", "convnext", "dinov2"],
    ],
}


class Family(NamedTuple):
    form: Literal["dense", "sparse"]
    team: str
    count: int
    sides: tuple[int, ...]
    steps: int


FAMILIES = [
    Family("dense", "conv", 32, (24, 32, 40, 48), 100),
    Family("dense", "attention", 15, (40, 48, 56), 120),
    Family("sparse", "conv", 16, (32, 40, 48, 56), 240),
    Family("dense", "mixed", 9, (40, 48), 100),
    Family("sparse", "attention", 6, (40, 56), 160),
]


@functools.cache
def network(name: str) -> torch.nn.Module:
    source = NETWORKS[name][0]
    if name == "dinov2":
        model = transformers.AutoModel.from_pretrained(source)
        del model.encoder.layer[max(NETWORKS[name][1]) + 1 :]
    else:
        size = {"img_size": CROP} if "patch" in source else {}
        model = timm.create_model(source, pretrained=True, **size)
    return model.eval().requires_grad_(False).to(torch.bfloat16, memory_format=torch.channels_last)


def features(name: str, layer: int, images: Tensor) -> Tensor:
    model = network(name)
    config = getattr(model, "pretrained_cfg", network("resnet18").pretrained_cfg)
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    x = ((images - mean) / std).to(torch.bfloat16, memory_format=torch.channels_last)
    if name == "dinov2":
        return model(x, output_hidden_states=True).hidden_states[layer + 1].mT.float()
    if name == "densenet":
        return model.features[:layer](x).float()
    found = model.forward_intermediates(
        x, indices=[layer], stop_early=True, intermediates_only=True
    )
    return found[0].float()


def shaped(latent: Tensor, form: str) -> Tensor:
    """The tile as a ball will let it be. Gradients pass straight through a sparse selection."""
    if form == "dense":
        return latent / latent.square().mean().sqrt()
    cut = latent.abs().flatten().topk(round(SPARSE_SHARE * latent.numel())).values[-1]
    return latent + (latent.sign() * (latent.abs() >= cut) - latent).detach()


def perturbed(images: Tensor, tile: Tensor, form: str, size: float) -> Tensor:
    side = tile.shape[-1]
    shifts = torch.randint(side, (len(images), 2)).tolist()
    repeats = CROP // side + 1
    field = torch.stack([tile.roll(s, (1, 2)).repeat(1, repeats, repeats) for s in shifts])
    field = field[..., :CROP, :CROP]
    if form == "dense":
        return (images + size * field).clamp(0, 1)
    room = torch.where(field > 0, 1 - images, torch.where(field < 0, images, 0.5))
    return images + field * room


def train(images: Tensor, family: Family, index: int, rng: np.random.Generator) -> np.ndarray:
    teams = TEAMS[family.team]
    layers = {name: int(rng.choice(NETWORKS[name][1])) for name in teams[index % len(teams)]}
    side = int(rng.choice(family.sides))
    size = rng.uniform(7, 12) / 255 if family.team == "conv" else rng.uniform(11, 15) / 255
    latent = (0.3 * torch.randn(3, side, side)).requires_grad_()
    optimiser = torch.optim.Adam([latent], betas=(0.8, 0.99))
    for step in range(family.steps):
        optimiser.param_groups[0]["lr"] = 0.02 + 0.3 * (1 - step / family.steps)
        top, left = rng.integers(24, images.shape[-1] - CROP - 24, size=2)
        chosen = rng.integers(len(images), size=BATCH)
        clean = images[chosen, :, top : top + CROP, left : left + CROP] / 255
        latent.grad = torch.zeros_like(latent)
        for name, layer in layers.items():
            attacked = perturbed(clean, shaped(latent, family.form), family.form, size)
            pair = features(name, layer, attacked), features(name, layer, clean)
            (gradient,) = torch.autograd.grad(torch.cosine_similarity(*pair).mean(), latent)
            latent.grad += gradient / gradient.norm()
        optimiser.step()
        latent.data /= latent.data.square().mean().sqrt()
    # Sparse tiles keep their unselected entries, as a ranking for balls of other sizes.
    tile = latent.detach().permute(1, 2, 0).numpy()
    return np.rint(tile / np.abs(tile).max() * 31).astype(np.int8)


def load(table: Path) -> Tensor:
    with table.open() as rows:
        files = [table.parent / row["file"] for row in csv.DictReader(rows)]
    pixels = np.stack([np.array(Image.open(file).convert("RGB")) for file in files])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def main(table: Path, out: Path) -> None:
    images, tiles = load(table), {}
    for number, family in enumerate(FAMILIES):
        for index in range(family.count):
            rng = np.random.default_rng([SEED, number, index])
            torch.manual_seed(int(rng.integers(2**31)))
            name = f"{family.form}-{family.team}-{index}"
            tiles[name] = train(images, family, index, rng)
            np.savez_compressed(out, **tiles)
            print(name, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
