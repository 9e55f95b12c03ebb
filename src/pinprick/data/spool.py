"""Inputs that can be read only in sequence, kept in a temporary file to spare memory."""

import tempfile
from collections.abc import Iterable

import numpy as np

from pinprick.core.space import Array

ALIGNMENT = 8


def spooled(arrays: Iterable[Array]) -> Array | list[Array]:
    """The same arrays, mapped from disk: as one batch if they are alike, or else as a list."""
    with tempfile.TemporaryFile() as file:  # The mapping outlives it, and then frees the space.
        places = []
        for array in arrays:
            file.write(bytes(-file.tell() % min(array.itemsize, ALIGNMENT)))
            places.append((file.tell(), array.nbytes, array.dtype, array.shape))
            file.write(array.tobytes())
        if not file.tell():
            return []
        file.flush()
        whole = np.memmap(file, mode="r")
    if len({place[2:] for place in places}) == 1:
        return whole.view(places[0][2]).reshape(len(places), *places[0][3])
    return [whole[at : at + size].view(kind).reshape(shape) for at, size, kind, shape in places]
