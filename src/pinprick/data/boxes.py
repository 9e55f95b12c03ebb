"""True boxes from COCO JSON, YOLO text or objects, paired with pictures and framed as they are."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pinprick.core.boxes import Boxes, areas, as_corners, clipped
from pinprick.core.errors import InputError, SampleError, describe
from pinprick.core.framing import Framing
from pinprick.data.formats import Loaded
from pinprick.data.images import ORIENTATION
from pinprick.data.pairing import finder, stem
from pinprick.data.text import read_text

LARGEST_SHARE = 1.05
"""Labelling tools round, and let a box overhang its picture a little."""
SAME_SHAPE = 0.02
"""A resized copy keeps its picture's aspect ratio this closely."""


@dataclass(frozen=True)
class Annotation:
    """One picture's boxes, as its file has them."""

    boxes: Boxes
    in_shares: bool = False
    extent: tuple[int, int] | None = None
    """The height and width of the picture that they were drawn on, if that is stated."""

    def __bytes__(self) -> bytes:
        return repr((self.boxes.stored(), self.boxes.corners.tolist(), self.extent)).encode()


@dataclass(frozen=True)
class TrueBoxes:
    annotations: Sequence[Annotation]
    """One for each input."""
    categories: dict[int, str] = field(default_factory=dict)
    """COCO's ids and names."""


def read_boxes(source: Any, ids: list[str]) -> TrueBoxes:
    if not isinstance(source, str | os.PathLike):
        return _from_objects(source, len(ids))
    if (path := Path(source)).is_dir():
        return _from_yolo(path, ids)
    try:
        return _from_coco(json.loads(read_text(path)), ids, path)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is neither a folder of YOLO text files nor COCO JSON, with images, "
            f"annotations and categories: {describe(error)}"
        ) from None


def fit_boxes(annotation: Annotation, loaded: Loaded, framing: Framing, source: Any) -> Boxes:
    """The boxes in the pixels of the loaded picture. `source` is its file, if it has one."""
    corners, upright = annotation.boxes.corners, loaded.source_extent
    if len(upright) != 2:
        raise SampleError("it has boxes, but it is no picture")
    if drawn_on := annotation.extent:
        corners = corners / (drawn_on[::-1] * 2)
        if abs(drawn_on[0] * upright[1] / (drawn_on[1] * upright[0]) - 1) > SAME_SHAPE:
            corners = _turned(corners, drawn_on, upright, source)
    if drawn_on or annotation.in_shares:
        corners = corners * (upright[::-1] * 2)
    extent = loaded.space.extent
    if extent != upright:
        corners = framing.placement(upright, extent).apply(corners)
    boxes = annotation.boxes.moved(clipped(corners, extent))
    return boxes[areas(boxes.corners) > 0]  # A crop may leave an object out.


def _turned(shares: Any, drawn_on: tuple[int, int], upright: tuple[int, ...], source: Any) -> Any:
    """Boxes that were drawn on a photograph as it is stored, before its EXIF turn."""
    orientation = 1
    if isinstance(source, str):
        with Image.open(source) as image:
            orientation = image.getexif().get(ORIENTATION, 1)
    if (
        orientation < 5
        or abs(drawn_on[0] * upright[0] / (drawn_on[1] * upright[1]) - 1) > SAME_SHAPE
    ):
        raise SampleError(
            f"its boxes were drawn on a picture of {drawn_on[1]} x {drawn_on[0]}, but it is "
            f"{upright[1]} x {upright[0]}"
        )
    xs, ys = shares[:, [1, 3]], shares[:, [0, 2]]
    xs = 1 - xs[:, ::-1] if orientation in (6, 7) else xs
    ys = 1 - ys[:, ::-1] if orientation in (7, 8) else ys
    return np.column_stack([xs[:, 0], ys[:, 0], xs[:, 1], ys[:, 1]])


def _from_coco(content: dict[str, Any], ids: list[str], path: Path) -> TrueBoxes:
    names = {int(category["id"]): str(category["name"]) for category in content["categories"]}
    by_image = defaultdict(list)
    for entry in content["annotations"]:
        by_image[str(entry["image_id"])].append(entry)
    annotations = []
    images = {Path(image["file_name"].replace("\\", "/")): image for image in content["images"]}
    for name, file in zip(ids, _paired(ids, {f.as_posix(): f for f in images}), strict=True):
        if file is None:
            raise InputError(f"{path} does not list {name}, so its objects are not known")
        image = images[file]
        entries = by_image[str(image["id"])]
        numbers = np.array([entry["bbox"] for entry in entries], float).reshape(len(entries), 4)
        if not np.isfinite(numbers).all() or (numbers[:, 2:] < 0).any():
            raise InputError(f"{path} gives {name} a box that is not left, top, width and height")
        boxes = Boxes.of(
            as_corners(numbers, "xywh"),
            [names[int(entry["category_id"])] for entry in entries],
            crowds=[int(entry.get("iscrowd") or 0) for entry in entries],
        )
        height, width = (int(image.get(side) or 0) for side in ("height", "width"))
        annotations.append(Annotation(boxes, extent=(height, width) if height and width else None))
    return TrueBoxes(annotations, names)


def _from_yolo(folder: Path, ids: list[str]) -> TrueBoxes:
    files = {
        path.relative_to(folder).as_posix(): path
        for path in folder.rglob("*")
        if path.suffix.lower() == ".txt" and not path.name.startswith(".")
    }
    if not any(paths := _paired(ids, files)):
        raise InputError(f"{folder} has no .txt file with the stem of any input, such as {ids[0]}")
    # By YOLO's custom, a picture without a file has no objects.
    boxes = (Boxes.of([]) if path is None else _yolo_file(path) for path in paths)
    return TrueBoxes([Annotation(found, in_shares=True) for found in boxes])


def _yolo_file(path: Path) -> Boxes:
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        # Among five cells that something else divides, a comma is a decimal point.
        cells = re.findall(r'[^\s;"]+', line)
        cells = cells if len(cells) == 5 else re.findall(r'[^\s;,"]+', line)
        if not cells:
            continue
        try:
            label, *shares = (float(cell.strip(",").replace(",", ".")) for cell in cells)
            if len(shares) != 4 or label < 0 or not label.is_integer():
                raise ValueError
            if not all(1 - LARGEST_SHARE <= share <= LARGEST_SHARE for share in shares):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number} is not a class's index and then centre x, centre y, width "
                "and height, as shares of the picture"
            ) from None
        rows.append([label, *shares])
    table = np.array(rows).reshape(-1, 5)
    return Boxes.of(as_corners(table[:, 1:], "cxcywh"), table[:, 0].astype(int))


def _from_objects(targets: Any, count: int) -> TrueBoxes:
    """As torchvision's data sets give them."""
    if len(targets) != count:
        raise InputError(f"there are {count} inputs, but boxes for {len(targets)}")
    annotations = []
    for target in targets:
        if not isinstance(target, Mapping) or not {"boxes", "labels"} <= target.keys():
            raise InputError(
                "give each input's boxes as {'boxes': corners in pixels, 'labels': ...}"
            )
        boxes = Boxes.of(target["boxes"], target["labels"], crowds=target.get("iscrowd"))
        if len(boxes.labels) != len(boxes) or (boxes.corners[:, 2:] < boxes.corners[:, :2]).any():
            raise InputError("each true box needs a label, and its left, top, right and bottom")
        annotations.append(Annotation(boxes))
    return TrueBoxes(annotations)


def _paired(ids: list[str], files: dict[str, Path]) -> list[Path | None]:
    find, paired = finder(ids, files, stem, stem), []
    for name in ids:
        if len(found := find(name)) > 1:
            raise InputError(f"{len(found)} sets of boxes have the same file stem as {name}")
        paired.append(found[0] if found else None)
    return paired
