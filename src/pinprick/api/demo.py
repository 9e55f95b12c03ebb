"""`pinprick demo`: a real classifier, and the photographs that come with scikit-image."""

import importlib.resources
import shutil
from pathlib import Path

MODEL = "timm:resnet50.a1_in1k"
PHOTOGRAPHS = (
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "coins.png"),
    *("grass.png", "hubble_deep_field.jpg", "motorcycle_left.png", "rocket.jpg"),
)


def copy_photographs(folder: Path) -> Path:
    """A copy stays with the run, so that the report's command can repeat it."""
    folder.mkdir(parents=True, exist_ok=True)
    bundled = Path(str(importlib.resources.files("skimage"))) / "data"
    for name in PHOTOGRAPHS:
        if (bundled / name).is_file() and not (folder / name).exists():
            shutil.copyfile(bundled / name, folder / name)
    return folder
