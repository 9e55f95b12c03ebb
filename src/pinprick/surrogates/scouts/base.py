"""What the scouts share: they are shown views of a picture in bytes, and read their own weights."""

import functools
import importlib.resources
from abc import ABC, abstractmethod

import numpy as np
from PIL import Image

from pinprick.core.labels import ClassNames
from pinprick.core.space import Array
from pinprick.surrogates.networks import Activations, Depth, Pullback, Size
from pinprick.surrogates.scouts.byte_graphs import ZERO, from_bytes
from pinprick.surrogates.views import View


class Scout(ABC):
    """Its logits are for ImageNet's classes."""

    name: str
    fixed_size: Size | None = None
    class_names: ClassNames | None = None

    @abstractmethod
    def run(self, levels: Array, depth: Depth) -> tuple[Activations, Pullback]:
        """On H x W x 3 bytes. The pullback gives such bytes too, of no particular unit."""

    def look(
        self, picture: Array, view: View, size: Size, depth: Depth = "logits"
    ) -> tuple[Activations, Pullback]:
        levels = (picture * 255 + 0.5).astype(np.uint8)
        seen, in_view = self.run(_viewed(levels, view, size), depth)

        def pullback(slopes: Activations) -> Array:
            # Undoing the view is nearly the transpose of taking it.
            gradient = from_bytes(_viewed(in_view(slopes), view.inverse(), picture.shape[:2]), 1)
            return gradient if picture.shape[2] == 3 else gradient.sum(axis=2, keepdims=True)

        return seen, pullback


class Weights:
    """A file of layers, whose filters are stored as bytes."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name

    @functools.cached_property
    def arrays(self) -> dict[str, Array]:
        with importlib.resources.files(__package__).joinpath(self.file_name).open("rb") as file:
            return dict(np.load(file, allow_pickle=False))

    def __contains__(self, layer: str) -> bool:
        return f"{layer}.bias" in self.arrays

    def filters(self, layer: str) -> Array:
        return np.asarray(self.arrays[f"{layer}.levels"] * self.arrays[f"{layer}.unit"], np.float32)

    def bias(self, layer: str) -> Array:
        return self.arrays[f"{layer}.bias"]

    def spread(self, layer: str) -> float:
        """The standard deviation of the layer's values on photographs."""
        return float(self.arrays[f"{layer}.spread"])


def _viewed(levels: Array, view: View, size: Size) -> Array:
    """H x W x C bytes as a view shows them, in three channels."""
    image = Image.fromarray(levels if levels.shape[2] == 3 else levels.repeat(3, axis=2))
    matrix = view.in_pixels(size, levels.shape[:2])
    options = Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    return np.asarray(image.transform((size[1], size[0]), *options, fillcolor=(int(ZERO),) * 3))
