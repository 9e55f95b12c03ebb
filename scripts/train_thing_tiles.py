"""Train the tiles of things: each pushes a classifier toward one kind of thing.

    uv run python scripts/train_thing_tiles.py TUNE.csv src/pinprick/attacks/auto/things.npz

A tile is repeated over the tuning images, seen through random zooms, turns and flips, and optimised
to raise one ImageNet class, and the rest of its family, on five public networks in turn. No
ResNet-50 and no ViT-B/16 takes part: those are kept for testing. Tiles that the file already
holds are kept, so an interrupted script goes on.
"""

import itertools
import sys
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from train_tiles import load

from pinprick.surrogates.backbones import Backbone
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
SIDES = (48, 40, 56)
STEPS, BATCH, VIEW = 200, 2, (128, 128)
SIZE, RATE, MOMENTUM = 14 / 255, 0.1, 0.85
"""A tile that is trained larger than it is used, and with small steps, carries over best."""


def laid(tile: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    repeats, shift = side // tile.shape[-1] + 1, rng.integers(tile.shape[-1], size=2).tolist()
    return tile.roll(shift, (1, 2)).repeat(1, repeats, repeats)[:, :side, :side]


def train(images: Tensor, networks: list[Backbone], family: str, thing: str) -> np.ndarray:
    rng = np.random.default_rng(zlib.crc32(thing.encode()))
    members, things = FAMILIES[family]
    side, whole = SIDES[list(things).index(thing) % len(SIDES)], images.shape[-1]
    tile, momentum = torch.zeros(3, side, side), torch.zeros(())
    for step in range(STEPS):
        tile.requires_grad_()
        pictures = [
            (image / 255 + SIZE * laid(tile, whole, rng)).clamp(0, 1)[None]
            for image in images[rng.integers(len(images), size=BATCH)]
        ]
        views = [View.draw(rng, VIEW[0] / whole)(picture, VIEW) for picture in pictures]
        logits = networks[step % len(networks)](torch.cat(views)).logits
        gain = logits[:, things[thing]].sum() + logits[:, list(members)].mean(1).sum()
        (gradient,) = torch.autograd.grad(gain, tile)
        momentum = MOMENTUM * momentum + gradient / gradient.square().mean().sqrt()
        rate = RATE * (1.1 - step / STEPS)
        tile = (tile.detach() + rate * momentum / momentum.square().mean().sqrt()).clamp(-1, 1)
    return np.rint(tile.permute(1, 2, 0).numpy() * 15).astype(np.int8)


def main(table: Path, out: Path) -> None:
    images, networks = load(table), [Backbone(name) for name in NETWORKS]
    tiles = dict(np.load(out)) if out.exists() else {}
    by_family = ([(family, thing) for thing in things] for family, (_, things) in FAMILIES.items())
    for family, thing in filter(None, itertools.chain(*itertools.zip_longest(*by_family))):
        if (name := f"dense-{family}-{thing}") not in tiles:
            tiles[name] = train(images, networks, family, thing)
            np.savez_compressed(out, **tiles)
            print(name, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
