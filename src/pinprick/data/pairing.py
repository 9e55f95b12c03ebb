"""Which mask file belongs to which input."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from pinprick.core.errors import InputError

MASK_WORDS = "masks?|seg|segmentation|labels?|gt|truth|annotation"
# The last suffixes of each are those of CamVid, Cityscapes, DeepGlobe and nnU-Net.
MASK_AFFIX = re.compile(
    rf"(^|(?<=/))({MASK_WORDS})[_-](?=[^/]+$)|[_. -]({MASK_WORDS}|L|gtFine_labelIds)$", re.I
)
INPUT_AFFIX = re.compile(
    r"(^|(?<=/))(image|img)[_-](?=[^/]+$)|[_. -](image|img|leftImg8bit|sat|0000)$", re.I
)


def stem(name: str) -> str:
    return re.sub(r"(\.nii\.gz|\.[^./]+)$", "", name, flags=re.I)


def pair(ids: list[str], masks: dict[str, Path]) -> list[Path]:
    """Each input's mask: one with the same stem, or else with a stem such as x_mask."""
    exact = finder(ids, masks, stem, stem)
    marked = finder(ids, masks, _bare_input, _bare_mask)
    paired = []
    for name in ids:
        found = exact(name) or marked(name)
        if not found and stem(PurePosixPath(name).name) in {path.stem for path in masks.values()}:
            raise InputError(f"{name} has no mask at its own path, and other inputs share its stem")
        if len(found) != 1:
            raise InputError(f"{len(found) or 'no'} masks have the same file stem as {name}")
        paired.append(found[0])
    return paired


def marked_masks(names: Iterable[str]) -> set[str]:
    """The files whose names mark them as another's mask, as x_mask.png beside x.png."""
    marked = {name for name in names if MASK_AFFIX.search(stem(name))}
    inputs = {_bare_input(name) for name in set(names) - marked}
    return {name for name in marked if _bare_mask(name) in inputs}


def masks_among(names: Iterable[str]) -> set[str]:
    """For a folder that is said to hold both. Beside x.jpg, x.png is a mask too."""
    photographs = {stem(name) for name in names if name.lower().endswith((".jpg", ".jpeg"))}
    drawn = {name for name in names if name.lower().endswith(".png") and stem(name) in photographs}
    return marked_masks(names) or drawn


def finder(
    ids: list[str],
    masks: dict[str, Path],
    input_key: Callable[[str], str],
    mask_key: Callable[[str], str],
) -> Callable[[str], list[Path]]:
    """Finds the masks at an input's relative path, or else those with its name in any folder.

    A name that several inputs share says nothing, and a mask at one's own path is not another's.
    """
    by_path, by_name = defaultdict(list), defaultdict(list)
    for name, path in masks.items():
        by_path[mask_key(name)].append(path)
        by_name[PurePosixPath(mask_key(name)).name].append(path)
    inputs = Counter(PurePosixPath(key).name for key in set(map(input_key, ids)))

    def find(name: str) -> list[Path]:
        own = PurePosixPath(input_key(name)).name
        return by_path.get(input_key(name)) or (by_name[own] if inputs[own] == 1 else [])

    return find


def _bare_input(name: str) -> str:
    return INPUT_AFFIX.sub("", stem(name))


def _bare_mask(name: str) -> str:
    return INPUT_AFFIX.sub("", MASK_AFFIX.sub("", stem(name)))
