"""What every model file that declares its own inputs has in common."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pinprick.core import fingerprints
from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.core.space import Array
from pinprick.models.base import Capabilities, Request
from pinprick.models.tensors import TensorSpec, fixed_size

LFS_POINTER = b"version https://git-lfs"


class Input(NamedTuple):
    name: str
    dtype: Any
    shape: Sequence[Any]
    """With the batch axis. A size that may vary is a name, None or -1."""


class GraphInputs:
    """The one input that takes the data, and the values that --fixed-input gives to the rest."""

    def __init__(self, declared: Sequence[Input], options: ModelOptions, file_name: str) -> None:
        by_name = {tensor.name: tensor for tensor in declared}
        stated = dict(entry.partition("=")[::2] for entry in options.fixed_input)
        names = ", ".join(by_name)
        if unknown := stated.keys() - by_name.keys():
            raise InputError(f"{file_name} has no input {min(unknown)}; it has {names}")
        if len(free := [tensor for tensor in declared if tensor.name not in stated]) != 1:
            raise InputError(
                f"{file_name} takes {names}. Give each but the one for the data a value, with "
                "--fixed-input NAME=VALUE."
            )
        (self.data,) = free
        self.fixed = [(by_name[name], _value(by_name[name], text)) for name, text in stated.items()]
        self.options = options
        self.spec = TensorSpec.declared(self.data.dtype, self.data.shape[1:] or None, options)
        self.picture_options = options
        """The same, with whatever the file declares of pictures and the user has left open."""

    def declare(self, value_range: tuple[float, float] | None, bgr: bool = False) -> None:
        options = self.options
        scaled_by_user = options.range or options.mean or options.std
        self.picture_options = replace(
            options, range=options.range if scaled_by_user else value_range, bgr=options.bgr or bgr
        )

    def capabilities(self, path: Path, runtime: str, files: Sequence[bytes]) -> Capabilities:
        values = [value.tobytes() for _, value in self.fixed]
        return Capabilities(
            name=str(path),
            runtime=runtime,
            fingerprint=" ".join(map(fingerprints.of_content, [*files, *values])),
            framing=self.spec.framing,
            takes_floats=self.spec.dtype.kind == "f",
            scales_pictures=self.spec.dtype.kind == "f",
            fixed_rows=fixed_size(self.data.shape[0]) if self.data.shape else None,
        )

    def feed(self, request: Request) -> dict[str, Array]:
        options = self.picture_options if request.space.kind == "image" else self.options
        batch = self.spec.prepare(request.batch, request.space, options)
        fixed = {tensor.name: _for_batch(tensor, value, len(batch)) for tensor, value in self.fixed}
        return {self.data.name: batch} | fixed


def check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"no such file: {path}")
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise InputError(
                f"{path.name} is a Git LFS pointer, not the model; fetch it with `git lfs pull`"
            )


def _value(tensor: Input, text: str) -> Array:
    try:
        is_file = text.lower().endswith(".npy")
        given = np.asarray(np.load(text, allow_pickle=False) if is_file else json.loads(text))
        value = given.astype(tensor.dtype, casting="unsafe")
        if value.dtype.kind != "f" and (value != given).any():
            raise ValueError(f"it takes {value.dtype}")
        _for_batch(tensor, value, 1)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"--fixed-input {tensor.name} takes JSON or an .npy file, of shape "
            f"{list(tensor.shape)}: {error}"
        ) from None
    return value


def _for_batch(tensor: Input, value: Array, rows: int) -> Array:
    """A value for one row is repeated for each, and a lone number fills its tensor."""
    given = (1,) * (len(tensor.shape) - value.ndim) + value.shape
    shape = [fixed_size(size) or have for size, have in zip(tensor.shape, given, strict=False)]
    if shape and not fixed_size(tensor.shape[0]) and given[0] == 1:
        shape[0] = rows
    return np.broadcast_to(value, shape).copy()
