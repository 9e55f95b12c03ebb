"""TIFFs that hold measurements instead of a picture: many bands, floats, or a stack of planes."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinprick.core.space import Array, check_size

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PLACE_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42113)
"""GeoTIFF's position and projection, and GDAL's value for no data."""
COLOURS = {"RGB": 3, "YCBCR": 3, "CIELAB": 3, "SEPARATED": 4}
OPACITY = ((1,), (2,))
MOST_UNNAMED_BANDS = 16
"""Of a stack that does not say what its axes are, a longer end axis is taken for depth."""


@dataclass(frozen=True)
class Tiff:
    axes: str
    """As tifffile names them: Y and X, S for bands, C for channels, Q where it is not known."""
    tags: tuple[Any, ...]
    suffix = ".tif"

    def encode(self, row: Array) -> bytes:
        import tifffile

        tifffile.imwrite(
            buffer := io.BytesIO(),
            row,
            photometric="minisblack",
            planarconfig="contig" if "S" in self.axes else None,
            metadata={"axes": self.axes},
            extratags=self.tags,
        )
        return buffer.getvalue()

    def channel_axis(self, shape: tuple[int, ...]) -> int | None:
        if named := [self.axes.index(name) for name in "SC" if name in self.axes]:
            return named[0]
        shorter = 0 if shape[0] < shape[-1] else len(shape) - 1
        return shorter if self.axes == "QYX" and shape[shorter] <= MOST_UNNAMED_BANDS else None


def read(content: bytes) -> tuple[Array, Tiff] | None:
    """The values, with any bands last. None for an ordinary picture, or another kind of file."""
    if not content.startswith(SIGNATURES):
        return None
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        series, page = file.series[0], file.pages.first
        is_stack = bool(set(series.axes) - set("YXS"))
        # Pages that no metadata ties together are separate pictures.
        if series.kind in ("generic", "uniform") if is_stack else _is_picture(page):
            return None
        check_size(series.shape, series.dtype.itemsize)
        values, axes = series.asarray(), series.axes
        tags = [page.tags[code] for code in PLACE_TAGS if code in page.tags]
        kept = tuple((tag.code, tag.dtype, tag.count, tag.value, True) for tag in tags)
    if "S" in axes:
        values, axes = np.moveaxis(values, axes.index("S"), -1), axes.replace("S", "") + "S"
    return np.ascontiguousarray(values), Tiff(axes, kept)


def _is_picture(page: Any) -> bool:
    colours = COLOURS.get(getattr(page.photometric, "name", ""), 1)
    bands = page.samplesperpixel - (page.extrasamples in OPACITY)
    return page.dtype in (bool, np.uint8, np.uint16) and bands == colours
