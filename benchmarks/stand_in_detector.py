"""Make a small detector on which the constants of the attacks on detectors are tuned.

    python benchmarks/stand_in_detector.py COCO stand-in.onnx [BACKBONE]

COCO holds tune/ and tune.json. A head is fitted to those pictures on a frozen ImageNet backbone, so
it knows only them. That is enough to tune on, and no figure is reported for it. Besides the default
backbone, regnety_002.pycls_in1k and mobilenetv2_100.ra_in1k were used.
"""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

SIDE, STRIDE, VIEWS, STEPS = 352, 16, 12, 900
GRID = SIDE // STRIDE
CENTRES = (torch.stack(torch.meshgrid(*[torch.arange(GRID)] * 2, indexing="xy")) + 0.5) / GRID


class Detector(nn.Module):
    def __init__(self, classes, backbone):
        super().__init__()
        self.backbone = timm.create_model(backbone, True, features_only=True, out_indices=(3, 4))
        width = sum(self.backbone.eval().feature_info.channels())
        self.head = nn.Sequential(
            *(nn.BatchNorm2d(width), nn.Dropout2d(0.2), nn.Conv2d(width, 64, 1), nn.ReLU()),
            *(nn.Conv2d(64, 64, 5, padding=2, groups=64), nn.Conv2d(64, 64, 1), nn.ReLU()),
            nn.Conv2d(64, 5 + classes, 1),
        )

    def features(self, x):
        fine, coarse = self.backbone((x - 0.45) / 0.225)
        return torch.cat([fine, functional.interpolate(coarse, scale_factor=2.0)], 1)

    def decode(self, features):
        maps = self.head(features)
        boxes = torch.cat([CENTRES + maps[:, :2] / GRID, maps[:, 2:4].sigmoid()], 1)
        return boxes, maps[:, 4:5], maps[:, 5:]

    def forward(self, x):
        """In YOLO's layout."""
        boxes, objectness, classes = self.decode(self.features(x))
        return torch.cat([boxes * SIDE, objectness.sigmoid() * classes.softmax(1)], 1).flatten(2)


def random_view(photo, annotations, numbers, rng):
    """A crop, and for each cell the box and class of the smallest object centred near it."""
    size = np.array(photo.size) * rng.uniform(0.75, 1, 2)
    origin = (photo.size - size) * rng.random(2)
    view = photo.resize((SIDE, SIDE), box=(*origin, *(origin + size)))
    boxes, labels = torch.zeros(4, GRID, GRID), torch.full((GRID, GRID), -1)
    for entry in sorted(annotations, key=lambda entry: -entry["area"]):
        corner, sides = np.reshape(entry["bbox"], (2, 2))
        low, high = (((point - origin) / size).clip(0, 1) for point in (corner, corner + sides))
        if (high - low).min() > 1 / GRID and not entry["iscrowd"]:
            box = torch.tensor([*(low + high) / 2, *(high - low)], dtype=torch.float32)
            near = ((CENTRES - box[:2, None, None]).abs() < 1 / GRID).all(0)
            boxes[:, near], labels[near] = box[:, None], numbers[entry["category_id"]]
    return torch.tensor(np.array(view)).permute(2, 0, 1) / 255, boxes, labels


def main(folder, out, backbone="mobilenetv3_small_100.lamb_in1k"):
    torch.manual_seed(0)
    coco, rng = json.loads((folder / "tune.json").read_text()), np.random.default_rng(0)
    numbers = {category["id"]: n for n, category in enumerate(coco["categories"])}
    model, views = Detector(len(numbers), backbone), []
    for image in coco["images"]:
        photo = Image.open(folder / "tune" / image["file_name"]).convert("RGB")
        own = [entry for entry in coco["annotations"] if entry["image_id"] == image["id"]]
        for _ in range(VIEWS):
            x, *truth = random_view(photo, own, numbers, rng)
            with torch.no_grad():
                views.append((model.features(x[None])[0].half(), *truth))
    optimiser = torch.optim.AdamW(model.head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        batch = [views[n] for n in rng.integers(len(views), size=8)]
        features, true_boxes, labels = map(torch.stack, zip(*batch, strict=True))
        (boxes, objectness, classes), there = model.decode(features.float()), labels >= 0
        errors = (boxes - true_boxes).abs() / true_boxes[:, [2, 3, 2, 3]].clamp(min=0.05)
        loss = (
            20 * functional.binary_cross_entropy_with_logits(objectness[:, 0], there.float())
            + functional.cross_entropy(classes, labels, ignore_index=-1)
            + errors.sum(1)[there].mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    torch.onnx.export(model.eval(), torch.zeros(1, 3, SIDE, SIDE), out, dynamo=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
