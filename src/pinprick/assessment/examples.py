"""The examples with their true labels, in a layout that training code reads."""

import csv
import io
import re
from pathlib import Path, PurePosixPath

import numpy as np

from pinprick.assessment.assessor import Assessor
from pinprick.core import png
from pinprick.core.boxes import Box
from pinprick.core.labels import Truth, name_of
from pinprick.core.space import Array
from pinprick.data.formats import Npy, read_npy
from pinprick.store.files import EXAMPLES_HEADING, overwrite_own, write_new
from pinprick.store.samples import _as_text

LISTING = "examples.csv"
UNSAFE_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^\.|[. ]$')
LONGEST_NAME = 60


def export(assessor: Assessor, folder: Path) -> None:
    """A classifier's go in a folder for each class. Masks and boxes go beside them."""
    settled = assessor.database.settled
    labels = {item.id: item.label for item in assessor.plan.prepared.data.items}
    writer = csv.writer(listing := io.StringIO())
    writer.writerow(EXAMPLES_HEADING)
    for step, position, size, level in assessor.grid.examples:
        row, label = step.rows[position], labels[step.rows[position].id]
        name, content = step.example(position)
        saved, subfolder = PurePosixPath(name), PurePosixPath()
        if settled.task == "classification":
            clean = step.found[position].label
            label = name_of(clean or 0, settled.class_names) if label is None else label
            subfolder /= _folder_name(str(label))
        stem = f"{saved.stem}-{step.database.folder.name}"
        suffix, content = _as_picture(saved.suffix, content)
        file = "examples" / subfolder / f"{stem}{suffix}"
        write_new(folder / file, content)
        if assessor.plan.data.items[position].mask is not None:
            _write_mask(folder / "masks", stem, step.database.report_arrays(position)["mask"])
        if (scene := step.found[position].scene) and scene.truth:
            extent = step.database.report_arrays(position)["original"].shape[:2]
            write_new(folder / "boxes" / f"{stem}.txt", _as_yolo(scene.truth, *extent).encode())
        cells = (str(file), _cell(label), row.id, size.norm, size.text, level.name)
        writer.writerow(map(_as_text, cells))
    overwrite_own(folder / LISTING, listing.getvalue().encode())


def _as_picture(suffix: str, content: bytes) -> tuple[str, bytes]:
    """A picture that came as an array is stored as one, but training code reads image files."""
    if suffix == Npy.suffix:
        row = read_npy(content)
        if row.dtype == np.uint8 and row.ndim == 3 and row.shape[2] in (1, 3):
            return ".png", png.encode(row)
    return suffix, content


def _folder_name(label: str) -> str:
    return UNSAFE_IN_A_NAME.sub(lambda found: f"%{ord(found[0]):02X}", label[:LONGEST_NAME])


def _cell(label: Truth | None) -> object:
    return "|".join(map(str, label)) if isinstance(label, tuple) else label


def _as_yolo(boxes: list[Box], height: int, width: int) -> str:
    """A line for each object: its class, then its centre and size as shares of the picture."""
    lines = []
    for box in boxes:
        start, end = np.reshape(box.corners, (2, 2)) / [width, height]
        numbers = (f"{share:.6f}" for share in (*(start + end) / 2, *(end - start)))
        lines += [f"{box.label} {' '.join(numbers)}\n"] * (not box.crowd)
    return "".join(lines)


def _write_mask(folder: Path, stem: str, mask: Array) -> None:
    if mask.ndim == 2 and np.array_equal(as_bytes := mask.astype(np.uint8), mask):
        write_new(folder / f"{stem}.png", png.encode(as_bytes[..., None]))
    else:
        write_new(folder / f"{stem}.npy", Npy().encode(mask))
