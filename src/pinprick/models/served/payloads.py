"""Inputs as they travel: encoded files, named records and JSON."""

import base64
from typing import Any, NamedTuple

import numpy as np
import orjson

from pinprick.core import png, wav
from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.core.space import Array, Space
from pinprick.models.base import Request

FILE_TYPES = ("bytes", "base64", "str", "string")
"""The values of --input-type that send each input as an encoded file."""


class File(NamedTuple):
    name: str
    content: bytes
    media_type: str

    @property
    def in_base64(self) -> str:
        return base64.b64encode(self.content).decode()


def wants_files(options: ModelOptions, declared: bool = False) -> bool:
    return options.input_type.lower() in FILE_TYPES if options.input_type else declared


def has_file_form(space: Space) -> bool:
    return bool(space.rate) or (space.kind == "image" and len(space.extent) == 2)


def files(request: Request) -> list[File]:
    """Each row as a file that loses nothing, unless the last stage of --through made a JPEG."""
    space = request.space
    if not has_file_form(space):
        raise InputError(
            f"the server takes pictures or sounds as files, but the data is {space.dtype} of "
            f"shape {space.shape}. Give image files, uint8 arrays or sound files."
        )
    if request.jpegs:
        return [File("input.jpg", content, "image/jpeg") for content in request.jpegs]
    if space.rate:
        return [File("input.wav", wav.encode(row, space), "audio/wav") for row in request.batch]
    batch, axis = request.batch, space.channel_axis
    pictures = np.ascontiguousarray(batch if axis is None else np.moveaxis(batch, axis + 1, 3))
    return [File("input.png", png.encode(pixels), "image/png") for pixels in pictures]


def record(row: Array, space: Space) -> dict[str, int | float]:
    """A row of a table. Whole numbers are written as such, since schemas tell the two apart."""
    return {
        column.name: int(value) if float(value).is_integer() else value
        for column, value in zip(space.columns, row.tolist(), strict=True)
    }


def to_json(message: Any) -> bytes:
    """Arrays must be contiguous. A float32 is written with no more digits than it has."""
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)


def json_request(message: Any) -> dict[str, Any]:
    return {"content": to_json(message), "headers": {"content-type": "application/json"}}
