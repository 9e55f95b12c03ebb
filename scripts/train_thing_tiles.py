"""Train the tiles of things: each pushes a classifier toward one kind of thing.

    uv run python scripts/train_thing_tiles.py TUNE.csv src/pinprick/attacks/auto/things.npz

A tile is repeated over the tuning images, seen through random zooms, turns and flips, and optimised
on public networks in turn. A `dense` tile raises one ImageNet class and the rest of its family. A
`broad` tile raises a whole family, on convolutional networks alone or on transformers alone. No
ResNet-50 and no ViT-B/16 takes part: those are kept for testing. Tiles that the file already
holds are kept, so an interrupted script goes on.
"""

import itertools
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from train_tiles import load

from pinprick.surrogates.backbones import Backbone, viewed
from pinprick.surrogates.views import View

NETWORKS = (
    "timm:resnet18.tv_in1k",
    "timm:vit_small_patch16_224.augreg_in21k_ft_in1k",
    "timm:resnet34.tv_in1k",
    "timm:convnext_tiny.fb_in1k",
    "timm:deit_tiny_patch16_224.fb_in1k",
)
# For each family: the ImageNet classes that belong to it, and those that get a tile.
FAMILIES = {
    "mammal": (
        [*range(151, 300), *range(330, 389)],
        {"dalmatian": 251, "cheetah": 293, "zebra": 340, "porcupine": 334, "tabby": 281,
         "gorilla": 366, "retriever": 207},
    ),
    "bird": (
        [*range(7, 25), *range(80, 101), *range(127, 147)],
        {"peacock": 84, "owl": 24, "macaw": 88, "flamingo": 130},
    ),
    "reptile": (range(25, 69), {"python": 62, "gila": 45, "turtle": 37, "snake": 55}),
    "fish": (
        [*range(7), *range(107, 127), *range(389, 398)],
        {"coral": 109, "lionfish": 396, "crab": 118, "clownfish": 393},
    ),
    "insect": (
        [*range(69, 80), *range(300, 327)], {"monarch": 323, "tarantula": 76, "bee": 309},
    ),
    "plant": (range(984, 999), {"daisy": 985, "corn": 987, "agaric": 992}),
    "food": (range(924, 970), {"pineapple": 953, "pizza": 963, "broccoli": 937}),
    "vehicle": (
        [404, 436, 466, 468, 510, 511, 555, 569, 654, 656, 665, 670, 671, 675, 717, 751, 779, 817,
         820, 864, 867, 874],
        {"car": 817, "bus": 779, "bicycle": 671, "ship": 510, "airliner": 404},
    ),
    "place": (
        [425, 483, 497, 624, 663, 668, 698, 821, 839, 873, *range(972, 981)],
        {"church": 497, "bridge": 821, "library": 624, "cliff": 972},
    ),
    "person": (
        [445, 457, 515, 578, 610, 617, 652, 655, 834, 837, 903, 906, 981, 982],
        {"groom": 982, "suit": 834, "bikini": 445, "wig": 903},
    ),
    "device": (
        [409, 413, 487, 508, 531, 620, 754, 759, 763, 764, 783, 826],
        {"keyboard": 508, "clock": 409, "rifle": 413, "screw": 783},
    ),
    "fabric": (
        [474, 539, 741, 750, 794, 824, 854, 904],
        {"curtain": 794, "rug": 741, "cardigan": 474, "screen": 904},
    ),
    "print": (
        [549, 611, 646, 692, *range(916, 923)],
        {"jigsaw": 611, "comic": 917, "maze": 646, "sign": 919},
    ),
    "object": (
        [455, 488, 504, 506, 737, 765, 790, 815, 971],
        {"chain": 488, "bubble": 971, "web": 815, "coil": 506},
    ),
}  # fmt: skip
TEAMS = {"conv": (0, 2, 0, 2, 3), "attention": (1, 4, 1, 3)}
"""The turns that the networks take on a broad tile."""
SIDES, BROAD_SIDE = (48, 40, 56), 64
BATCH, VIEW, MOMENTUM = 2, (128, 128), 0.85


class Recipe(NamedTuple):
    """A tile that is trained larger than it is used, and with small steps, carries over best."""

    gain: Callable[[Tensor], Tensor]
    """What to raise, from a batch of logits."""
    side: int
    team: Sequence[int] = range(len(NETWORKS))
    steps: int = 200
    size: float = 14 / 255
    rate: float = 0.1


def recipes() -> Iterator[tuple[str, Recipe]]:
    for family, (members, things) in FAMILIES.items():
        for number, (thing, index) in enumerate(things.items()):
            gain = partial(one_thing, index, list(members))
            yield f"dense-{family}-{thing}", Recipe(gain, SIDES[number % len(SIDES)])
        for name, team in TEAMS.items():
            gain = partial(whole_family, list(members))
            yield f"broad-{family}-{name}", Recipe(gain, BROAD_SIDE, team, 350, 10 / 255, 0.2)


def one_thing(index: int, members: list[int], logits: Tensor) -> Tensor:
    return logits[:, index].sum() + logits[:, members].mean(1).sum()


def whole_family(members: list[int], logits: Tensor) -> Tensor:
    return (logits[:, members].mean(1) - logits.mean(1)).sum()


def laid(tile: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    repeats, shift = side // tile.shape[-1] + 1, rng.integers(tile.shape[-1], size=2).tolist()
    return tile.roll(shift, (1, 2)).repeat(1, repeats, repeats)[:, :side, :side]


def train(images: Tensor, networks: list[Backbone], name: str, recipe: Recipe) -> np.ndarray:
    rng = np.random.default_rng(zlib.crc32(name.split("-")[-1].encode()))
    tile, momentum, whole = torch.zeros(3, recipe.side, recipe.side), 0, images.shape[-1]
    for step, turn in zip(range(recipe.steps), itertools.cycle(recipe.team), strict=False):
        tile.requires_grad_()
        pictures = [
            (image / 255 + recipe.size * laid(tile, whole, rng)).clamp(0, 1)[None]
            for image in images[rng.integers(len(images), size=BATCH)]
        ]
        views = [viewed(picture, View.draw(rng, VIEW[0] / whole), VIEW) for picture in pictures]
        gain = recipe.gain(networks[turn](torch.cat(views)).logits)
        (gradient,) = torch.autograd.grad(gain, tile)
        momentum = MOMENTUM * momentum + gradient / gradient.square().mean().sqrt()
        rate = recipe.rate * (1.1 - step / recipe.steps)
        tile = (tile.detach() + rate * momentum / momentum.square().mean().sqrt()).clamp(-1, 1)
    return np.rint(tile.permute(1, 2, 0).numpy() * 15).astype(np.int8)


def main(table: Path, out: Path) -> None:
    images, networks = load(table), [Backbone(name) for name in NETWORKS]
    tiles = dict(np.load(out)) if out.exists() else {}
    for name, recipe in recipes():
        if name not in tiles:
            tiles[name] = train(images, networks, name, recipe)
            np.savez_compressed(out, **tiles)
            print(name, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
