"""The data files in a folder, and the classes that its subfolders name."""

import contextlib
import os
from pathlib import Path
from typing import Any

from pinprick.core.errors import InputError
from pinprick.data import dicom, formats, pairing

LITTER = ("__MACOSX", "@eaDir", "__pycache__")
OF_A_RUN = ("examples", "sent")
SPLITS = ("val", "valid", "validation", "test", "testing", "eval", "dev", "train", "training")
"""In the order in which to suggest them."""


def files_under(folder: Path) -> dict[str, Path]:
    """Data files by their relative path. Hidden files and runs' examples are passed over."""
    found, seen = {}, set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # A loop of links.
            folders.clear()
            continue
        seen.add(real)
        skipped = LITTER + OF_A_RUN * (parent != str(folder) and "run.db" in files)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in skipped)
        for name in files:
            if not name.startswith(".") and holds_data(path := Path(parent, name)):
                relative = os.fsencode(path.relative_to(folder).as_posix())
                found[relative.decode(errors="backslashreplace")] = path
    return dict(sorted(found.items()))


def read_folder(folder: Path, masks: Any) -> tuple[dict[str, Path], list[str] | None]:
    """The files, and their labels if they lie in class folders."""
    files = files_under(folder)
    if isinstance(masks, str | os.PathLike):
        files = _without_masks(files, folder.resolve(), Path(masks).resolve())
    elif (
        masks is None and (marked := pairing.marked_masks(files)) and 2 * len(marked) >= len(files)
    ):
        raise InputError(
            f"{folder} holds masks beside its inputs, such as {min(marked)}. Give --masks {folder} "
            "to score against them, or list the inputs in a CSV."
        )
    nested = ["/" in name for name in files]
    if masks is not None or not any(nested):
        return files, None
    if not all(nested):
        loose = list(files)[nested.index(False)]
        raise InputError(f"{folder} has class folders, but {loose} is in none of them")
    labels = [name.split("/")[0] for name in files]
    splits = {label for label in labels if label.lower() in SPLITS}
    holds_classes = any(name.count("/") > 1 and name.split("/")[0] in splits for name in files)
    if len(splits) > 1 or holds_classes:
        best = min(splits, key=lambda name: SPLITS.index(name.lower()))
        raise InputError(
            f"{folder} holds the splits of a data set, not its classes; name one, as in "
            f"{folder / best}"
        )
    return files, labels


def holds_data(path: Path) -> bool:
    """Scanners often give DICOM files no suffix, or name them with numbers and dots."""
    if path.name.lower().endswith(formats.SUFFIXES):
        return True
    if path.suffix.strip(".0123456789") or path.name == "DICOMDIR" or not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return dicom.is_dicom("", file.read(2 * dicom.PREAMBLE))
    return False


def _without_masks(files: dict[str, Path], folder: Path, masks_at: Path) -> dict[str, Path]:
    if folder.is_relative_to(masks_at):
        masks = pairing.masks_among(files)
    else:
        masks = {n for n, file in files.items() if file.parent.resolve().is_relative_to(masks_at)}
    return {name: file for name, file in files.items() if name not in masks}
