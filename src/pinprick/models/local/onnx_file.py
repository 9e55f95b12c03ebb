"""An ONNX file, run by ONNX Runtime. Its layout, type and size are read from the graph."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import onnxruntime

from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.models.base import Model, Request, naming_input_shape
from pinprick.models.local import ultralytics
from pinprick.models.local.graph import GraphInputs, Input, check_file

NUMPY_NAMES = {"float": "float32", "double": "float64"}
PIXEL_RANGES = {
    "nominalrange_0_255": (0.0, 255.0),
    "nominalrange_16_235": (16.0, 235.0),
    "normalized_0_1": (0.0, 1.0),
    "normalized_1_1": (-1.0, 1.0),
}
"""The values of `Image.NominalPixelRange` in the ONNX standard's metadata, which ignores case."""
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxModel(Model):
    _live = ("session", "shared_session")

    def __init__(self, path: Path, options: ModelOptions, device: str | None) -> None:
        check_file(path)
        self.path, self.device = path.resolve(), device
        self.shipped: dict[str, bytes] = {}
        """The model's files, in a worker, which may not see the disk that they came from."""
        declared = [Input(t.name, _numpy_type(t.type), t.shape) for t in self.session.get_inputs()]
        self.inputs = GraphInputs(declared, options, path.name)
        self.output_names = [output.name for output in self.session.get_outputs()]
        metadata = self.session.get_modelmeta().custom_metadata_map
        standard = {key.lower(): value.lower() for key, value in metadata.items()}
        self.inputs.declare(
            PIXEL_RANGES.get(standard.get("image.nominalpixelrange", "")),
            bgr=standard.get("image.bitmappixelformat") == "bgr8",
        )
        runtime = f"ONNX Runtime, {self.session.get_providers()[0]}"
        plain = self.inputs.capabilities(self.path, runtime, list(self._files().values()))
        self.capabilities = ultralytics.described(plain, metadata)

    def predict(self, request: Request) -> Any:
        feed = self.inputs.feed(ultralytics.letterboxed(request, self.capabilities))
        session = self.shared_session if request.crowded else self.session
        with naming_input_shape(request, self.capabilities):
            return dict(zip(self.output_names, session.run(None, feed), strict=True))

    @cached_property
    def session(self) -> Any:
        return self._open(cores())

    @cached_property
    def shared_session(self) -> Any:
        """For two calls at once. Each caller's own thread works too, so the pool has one fewer."""
        return self._open(max(1, cores() - 1))

    def _open(self, threads: int) -> Any:
        options, weights = session_options(threads), dict(self.shipped)
        graph = weights.pop(self.path.name, str(self.path))
        if weights:
            options.add_external_initializers_from_files_in_memory(
                list(weights), list(weights.values()), list(map(len, weights.values()))
            )
        providers = _providers(self.device)
        try:
            session = onnxruntime.InferenceSession(graph, options, providers)
        except Exception as error:  # The runtime's errors share no base class.
            raise InputError(f"cannot load {self.path.name} as an ONNX model: {error}") from error
        if self.device not in (None, "cpu"):
            # When a GPU fails, the runtime would otherwise carry on with the CPU.
            session.disable_fallback()
            if session.get_providers()[0] != CUDA:
                raise InputError(
                    f"--device {self.device}: onnxruntime-gpu could not start on it. Check that "
                    "there is such a GPU, and that its CUDA and cuDNN libraries are installed."
                )
        return session

    def _files(self) -> dict[str, bytes]:
        return self.shipped or _read_with_weights(self.path)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"shipped": self._files()}


def session_options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def cores() -> int:
    """As OMP_NUM_THREADS says, which workers are given, or else the physical cores at hand."""
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(stated))
    return int(joblib.cpu_count(only_physical_cores=True))


def _providers(device: str | None) -> list[Any]:
    has_cuda = CUDA in onnxruntime.get_available_providers()
    if device == "cpu" or (device is None and not has_cuda):
        return [CPU]
    if not (named := re.fullmatch(r"cuda(?::(\d+))?", device or "cuda")):
        raise InputError(f"--device {device}: an ONNX file runs on cpu, cuda or cuda:N")
    if not has_cuda:
        raise InputError(
            f"--device {device}: to run an ONNX file on a GPU, install onnxruntime-gpu in place "
            "of onnxruntime"
        )
    return [(CUDA, {"device_id": int(named[1] or 0), "use_tf32": 0}), CPU]  # In full precision.


def _numpy_type(onnx_type: str) -> str:
    kind = onnx_type.removeprefix("tensor(").rstrip(")")
    return NUMPY_NAMES.get(kind, kind)


def _read_with_weights(path: Path) -> dict[str, bytes]:
    """The graph's file, and then each file of external weights that it names."""
    files = {path.name: path.read_bytes()}
    if path.suffix.lower() == ".onnx" and b"location" in files[path.name]:  # Parsing is slow.
        import onnx

        graph = onnx.load_model_from_string(files[path.name])
        names = {entry.value for entry in _external_data(graph) if entry.key == "location"}
        files |= {name: (path.parent / name).read_bytes() for name in sorted(names)}
    return files


def _external_data(message: Any) -> Iterator[Any]:
    """Tensors may lie anywhere in a graph: in attributes, in subgraphs and in functions."""
    for field, value in message.ListFields():
        if field.name == "external_data":
            yield from value
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _external_data(part)
