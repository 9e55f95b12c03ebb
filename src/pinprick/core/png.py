"""Pictures as PNG, for saving and for uploading."""

import imagecodecs

from pinprick.core.space import Array


def encode(pixels: Array) -> bytes:
    # Perturbed pictures barely compress, so spend little time on trying.
    return bytes(imagecodecs.png_encode(pixels, level=1, strategy=3, filter=16))
