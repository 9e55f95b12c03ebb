"""`pinprick demo`: a real classifier, and photographs that come with scikit-image."""

import importlib.resources
from pathlib import Path

import numpy as np
from PIL import Image

from pinprick.core import png
from pinprick.store.files import write_new

MODEL = "timm:resnet18.a1_in1k"
BUDGET = 20
"""Few enough tries for about a minute on a laptop."""
SUBJECTS = {
    "Egyptian cat": ("chelsea.png", None),
    "espresso": ("coffee.png", None),
    "moped": ("motorcycle_left.png", None),
    "disk brake": ("motorcycle_left.png", (480, 230, 700, 460)),
    "tripod": ("camera.png", (220, 100, 420, 500)),
    "space shuttle": ("astronaut.png", (340, 0, 512, 290)),
}
"""The nearest ImageNet class to each subject, its photograph, and the part that shows it."""


def write_photographs(folder: Path) -> Path:
    """A folder for each class. They stay, so that the report's command can repeat it."""
    bundled = Path(str(importlib.resources.files("skimage"))) / "data"
    for label, (name, box) in SUBJECTS.items():
        with Image.open(bundled / name) as photograph:
            subject = photograph.convert("RGB").crop(box)
        write_new(folder / label / name, png.encode(np.asarray(subject)))
    return folder
