"""What every form of DATA is turned into."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pinprick.core.space import Array


@dataclass(frozen=True, slots=True)
class Embedded:
    """A file that lies inside another, as pictures do in a Parquet set."""

    content: Array


type Source = str | Embedded | Array
"""One input or mask: a file's path, a file's content, or the values themselves."""


class Contents(NamedTuple):
    rows: Any
    """One array, or a list of sources."""
    ids: list[str] | None = None
    """By default, the rows' numbers."""
    labels: Any = None
    targets: Any = None
    column_names: list[str] | None = None
    masks: Any = None
    class_names: list[str] | None = None
    """What the data set itself calls its labels 0, 1 and so on."""


def as_array(values: Any) -> Array:
    """From any framework. NumPy has no bfloat16, and float32 holds each such value exactly."""
    if isinstance(values, Image.Image):
        values = values.convert("RGB")
    is_bfloat = "bfloat" in str(getattr(values, "dtype", ""))
    if hasattr(values, "detach"):
        values = (values.float() if is_bfloat else values).detach().cpu()
    return np.asanyarray(values, np.float32 if is_bfloat else None)
