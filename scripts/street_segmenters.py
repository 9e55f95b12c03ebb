"""Small U-Nets on public backbones, trained on CamVid's tuning frames to teach the street tiles."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from pinprick.surrogates.backbones import quickest_dtype

# No EfficientNet-B3: that is the encoder of the U-Net which is kept for testing.
BACKBONES = (
    "efficientnet_b0.ra_in1k",
    "resnet18.tv_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "tf_efficientnetv2_b0.in1k",
    "resnet50.tv_in1k",
    "mobilenetv2_100.ra_in1k",
    "resnet34.tv_in1k",
    "densenet121.tv_in1k",
)
SKY, BUILDING, POLE, ROAD, PAVEMENT, TREE, SIGN, FENCE, CAR, WALKER, CYCLIST, VOID = range(12)
STEPS, BATCH, CROP, STRIDE = 900, 4, 192, 4
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), 0.226


class Picture(NamedTuple):
    image: Tensor
    mask: Tensor


def frames(folder: Path) -> list[Picture]:
    return [
        Picture(
            torch.tensor(np.array(Image.open(file))).permute(2, 0, 1),
            torch.tensor(np.array(Image.open(folder / "masks" / f"{file.stem}.png"))).long(),
        )
        for file in sorted((folder / "images").iterdir())
    ]


def crop(frames: list[Picture], side: int, rng: np.random.Generator, cars: float = 0) -> Picture:
    """A random square, with its mask on the U-Nets' grid. A share of them is placed over a car."""
    image, mask = frames[rng.integers(len(frames))]
    room = np.array(mask.shape) - side
    top, left = rng.integers(room + 1)
    if rng.random() < cars and len(places := np.argwhere(mask.numpy() == CAR)):
        top, left = (rng.choice(places) - rng.integers(side, size=2)).clip(0, room)
    image, mask = (each[..., top : top + side, left : left + side] for each in (image, mask))
    if rng.random() < 0.5:
        image, mask = image.flip(-1), mask.flip(-1)
    centres = slice(STRIDE // 2, None, STRIDE)
    return Picture(255 * (image / 255) ** rng.lognormal(0, 0.2), mask[centres, centres])


def block(channels: int, width: int) -> nn.Module:
    layers: list[nn.Module] = []
    for given in (channels, width):
        layers += nn.Conv2d(given, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.encoder = timm.create_model(backbone, pretrained=True, features_only=True)
        deepest, *skips = self.encoder.feature_info.channels()[::-1]
        widths = (deepest, 96, 48, 32)
        self.decoder = nn.ModuleList(block(widths[n] + skips[n], widths[n + 1]) for n in range(3))
        self.head = nn.Conv2d(widths[-1], VOID, 3, padding=1)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        x = (images / 255 - MEAN.to(images.device)) / DEVIATION
        x = x.contiguous(memory_format=torch.channels_last)
        has_half = quickest_dtype(x.device.type) == torch.bfloat16
        with torch.autocast(x.device.type, torch.bfloat16, has_half):
            y, *skips = self.encoder(x)[::-1]
            for stage, skip in zip(self.decoder, skips, strict=False):
                y = stage(torch.cat([nn.functional.interpolate(y, skip.shape[2:]), skip], 1))
            return self.head(y).float()


def train(model: UNet, frames: list[Picture]) -> None:
    rng, device = np.random.default_rng(0), model.head.weight.device
    weights = 1.0 + (torch.arange(VOID, device=device) == CAR)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, STEPS, pct_start=0.1)
    for _ in range(STEPS):
        batch = [crop(frames, CROP, rng, cars=0.5) for _ in range(BATCH)]
        images, masks = map(torch.stack, zip(*batch, strict=True))
        images += torch.randn_like(images) * (8 * torch.rand(BATCH, 1, 1, 1) - 4).relu()
        images, masks = images.to(device), masks.to(device)
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images), masks, weights, ignore_index=VOID).backward()
        optimiser.step()
        schedule.step()


def segmenter(backbone: str, frames: list[Picture], cache: Path, device: str = "cpu") -> UNet:
    torch.manual_seed(0)
    model, file = UNet(backbone).to(device), cache / f"{backbone}.pt"
    if not file.exists():
        train(model, frames)
        cache.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), file)
    model.load_state_dict(torch.load(file, device))
    return model.eval().requires_grad_(False)
