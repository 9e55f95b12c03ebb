"""The data files in a folder, and the classes that its subfolders name."""

import os
from pathlib import Path
from typing import Any

from pinprick.core.errors import InputError
from pinprick.data import formats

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
            if name.lower().endswith(formats.SUFFIXES) and not name.startswith("."):
                path = Path(parent, name)
                relative = os.fsencode(path.relative_to(folder).as_posix())
                found[relative.decode(errors="backslashreplace")] = path
    return dict(sorted(found.items()))


def read_folder(folder: Path, masks: Any) -> tuple[dict[str, Path], list[str] | None]:
    """The files, and their labels if they lie in class folders."""
    files = files_under(folder)
    if isinstance(masks, str | os.PathLike):  # Masks kept beside the inputs are not inputs.
        masks_at = Path(masks).resolve()
        files = {n: f for n, f in files.items() if not f.parent.resolve().is_relative_to(masks_at)}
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
