"""A .tflite file, run by LiteRT. Quantised inputs and outputs are converted as the file says."""

import threading
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.extras import require
from pinprick.core.settings import ModelOptions
from pinprick.core.space import USUAL_RANGES, Array
from pinprick.models.base import Model, Request
from pinprick.models.local.graph import GraphInputs, Input, check_file
from pinprick.models.local.onnx_file import cores

RANGE_TOLERANCE = 0.02
"""Calibration leaves the levels this close to the range that the network was trained on."""

Details = dict[str, Any]
"""LiteRT's description of one tensor."""


class LiteRtModel(Model):
    _live = ("interpreter", "_turn")

    def __init__(self, path: Path, options: ModelOptions, device: str | None) -> None:
        check_file(path)
        if device not in (None, "cpu"):
            raise InputError(f"--device {device}: a .tflite file runs on the CPU")
        self.path, self.content = path.resolve(), path.read_bytes()
        tensors = {tensor["name"]: tensor for tensor in self.interpreter.get_input_details()}
        declared = [
            Input(
                name, np.float32 if _is_quantised(t) else t["dtype"], t["shape_signature"].tolist()
            )
            for name, t in tensors.items()
        ]
        self.inputs = GraphInputs(declared, options, path.name)
        capabilities = self.inputs.capabilities(self.path, "LiteRT", [self.content])
        # The interpreter is fastest with one row at a time, and few graphs allow more.
        self.capabilities = replace(capabilities, most_rows=1)
        self.unusual_range = None
        if _is_quantised(data := tensors[self.inputs.data.name]):
            self.capabilities = replace(self.capabilities, takes_floats=False)
            covered = _covered_range(data)
            self.inputs.declare(covered)
            if not (options.range or options.mean or options.std or _is_usual(covered)):
                self.unusual_range = covered

    def predict(self, request: Request) -> Any:
        if self.unusual_range and request.space.kind == "image":
            low, high = self.unusual_range
            raise InputError(
                f"{self.path.name} takes values from {low:.3g} to {high:.3g}. Say how pictures are "
                "scaled for it, with --range or with --mean and --std."
            )
        feed = self.inputs.feed(request)
        with self._turn:
            interpreter = self.interpreter
            tensors = interpreter.get_input_details()
            for tensor in tensors:
                if (shape := feed[tensor["name"]].shape) != tuple(tensor["shape"]):
                    interpreter.resize_tensor_input(tensor["index"], shape)
            interpreter.allocate_tensors()  # It does nothing unless a shape has changed.
            for tensor in tensors:
                interpreter.set_tensor(tensor["index"], _quantised(feed[tensor["name"]], tensor))
            interpreter.invoke()
            return {
                self._output_names.get(tensor["index"], tensor["name"]): _real(
                    interpreter.get_tensor(tensor["index"]), tensor
                )
                for tensor in interpreter.get_output_details()
            }

    @cached_property
    def interpreter(self) -> Any:
        litert = require("ai_edge_litert.interpreter", "litert")
        try:
            interpreter = litert.Interpreter(model_content=self.content, num_threads=cores())
            interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise InputError(f"cannot load {self.path.name} as a LiteRT model: {error}") from error
        return interpreter

    @cached_property
    def _output_names(self) -> dict[int, str]:
        """As the model's author gave them. The tensors' own are the converter's."""
        if len(self.interpreter.get_signature_list()) != 1:
            return {}
        outputs = self.interpreter.get_signature_runner().get_output_details()
        return {tensor["index"]: name for name, tensor in outputs.items()}

    @cached_property
    def _turn(self) -> threading.Lock:
        return threading.Lock()


def _is_quantised(tensor: Details) -> bool:
    return bool(tensor["quantization"][0])


def _quantised(values: Array, tensor: Details) -> Array:
    if not _is_quantised(tensor):
        return values
    (scale, zero), limits = tensor["quantization"], np.iinfo(tensor["dtype"])
    return np.asarray(np.rint(values / scale + zero).clip(limits.min, limits.max), tensor["dtype"])


def _real(levels: Array, tensor: Details) -> Array:
    scale, zero = tensor["quantization"]
    return (levels.astype(np.float32) - zero) * np.float32(scale) if scale else levels


def _covered_range(tensor: Details) -> tuple[float, float]:
    (scale, zero), limits = tensor["quantization"], np.iinfo(tensor["dtype"])
    return (limits.min - zero) * scale, (limits.max - zero) * scale


def _is_usual(covered: tuple[float, float]) -> bool:
    """If so, a picture's bytes are the tensor's levels, one for one."""
    return any(
        np.allclose(covered, (low, high), rtol=0, atol=RANGE_TOLERANCE * (high - low))
        for low, high in USUAL_RANGES
    )
