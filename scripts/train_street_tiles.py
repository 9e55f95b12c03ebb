"""Train the tiles that make a segmenter of street scenes see things that are not there.

    uv run python scripts/train_street_tiles.py CAMVID CACHE src/pinprick/attacks/auto/streets.npz

Each tile is repeated over crops of CamVid's training frames and optimised to raise one class in a
team of U-Nets, which are trained first and kept in CACHE. How well a tile carries over to another
network is mostly luck, which the team cannot foretell. So many car tiles are made, and those are
kept that put most false cars in the labels of CamVid's own U-Net, again on training frames.
"""

import functools
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import street_segmenters as streets
import torch
from street_segmenters import BACKBONES, CAR, VOID, Picture, UNet
from torch import Tensor

CAMVID, CACHE, OUT = map(Path, sys.argv[1:])
CROP, SIDE, STEPS = 128, 32, 130
TRAINING_SIZE, JUDGED_SIZE = 6, 4
CARS_MADE, CARS_KEPT = 14, 6
OTHER_CLASSES = (
    streets.BUILDING,
    streets.POLE,
    streets.PAVEMENT,
    streets.TREE,
    streets.SIGN,
    streets.FENCE,
    streets.WALKER,
    streets.CYCLIST,
)


@functools.cache
def workshop() -> tuple[list[Picture], list[UNet]]:
    frames = streets.frames(CAMVID / "train")
    return frames, [streets.segmenter(name, frames, CACHE) for name in BACKBONES]


def overlaid(image: Tensor, tile: Tensor, rng: np.random.Generator) -> Tensor:
    height, width = image.shape[1:]
    field = tile.roll(rng.integers(SIDE, size=2).tolist(), (1, 2))
    field = field.tile(height // SIDE + 1, width // SIDE + 1)[:, :height, :width]
    return (image + field).clamp(0, 255)[None]


def train(wanted: int, seed: int) -> Tensor:
    rng, (frames, team) = np.random.default_rng([wanted, seed]), workshop()
    tile = torch.tensor(rng.normal(0, 0.2, (3, SIDE, SIDE)), dtype=torch.float32).requires_grad_()
    optimiser = torch.optim.Adam([tile], betas=(0.8, 0.99), maximize=True)
    for rate in np.linspace(0.38, 0.03, STEPS):
        optimiser.param_groups[0]["lr"] = rate
        tile.grad = torch.zeros_like(tile)
        for network in team:
            image, mask = streets.crop(frames, CROP, rng)
            (logits,) = network(overlaid(image, TRAINING_SIZE * tile, rng))
            odds = logits[wanted] - logits[torch.arange(VOID) != wanted].logsumexp(0)
            (gradient,) = torch.autograd.grad((odds / 2).sigmoid()[mask != wanted].sum(), tile)
            tile.grad += torch.nn.functional.normalize(gradient, dim=(0, 1, 2))
        optimiser.step()
        tile.data.clamp_(-1, 1)
    return tile.detach()


def car_share(tile: Tensor) -> float:
    """How much of the picture the U-Net calls car, at the same offsets for every tile."""
    session, rng = onnxruntime.InferenceSession(CAMVID / "unet.onnx"), np.random.default_rng(0)
    inputs = (overlaid(image, JUDGED_SIZE * tile.sign(), rng) for image, _ in workshop()[0][::2])
    maps = (session.run(["car"], {"image": x.numpy() / 255})[0] > 0.5 for x in inputs)
    return float(np.mean([np.sqrt(found.mean()) for found in maps]))  # The root tempers dusk.


def main() -> None:
    workshop()
    with ProcessPoolExecutor(initializer=torch.set_num_threads, initargs=(1,)) as pool:
        cars = list(pool.map(functools.partial(train, CAR), range(CARS_MADE)))
        others = list(pool.map(functools.partial(train, seed=0), OTHER_CLASSES))
    cars = sorted(cars, key=car_share, reverse=True)[:CARS_KEPT]
    tiles = {
        f"dense-{family}-{index}": (31 * tile).round().permute(1, 2, 0).to(torch.int8).numpy()
        for family, bank in (("car", cars), ("street", others))
        for index, tile in enumerate(bank)
    }
    np.savez_compressed(OUT, **tiles)


if __name__ == "__main__":
    main()
