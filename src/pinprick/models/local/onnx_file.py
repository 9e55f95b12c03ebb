"""An ONNX file, run by ONNX Runtime. Its layout, type and size are read from the graph."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import onnxruntime

from pinprick.core import fingerprints
from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.models.base import Capabilities, Model, Request
from pinprick.models.tensors import TensorSpec, fixed_size

NUMPY_NAMES = {"float": "float32", "double": "float64"}
BOX_TASKS = ("detect", "segment", "pose", "obb")
"""The values of `task` in an Ultralytics export's metadata whose outputs are boxes."""


class OnnxModel(Model):
    _live = ("session", "shared_session")

    def __init__(self, path: Path, options: ModelOptions, device: str | None) -> None:
        if not path.is_file():
            raise InputError(f"no such file: {path}")
        self.path, self.options, self.device = path.resolve(), options, device
        self.shipped: dict[str, bytes] = {}
        """The model's files, in a worker, which may not see the disk that they came from."""
        if len(declared := self.session.get_inputs()) != 1:
            names = ", ".join(tensor.name for tensor in declared)
            raise InputError(f"{path.name} takes several inputs ({names}); wrap it in a function")
        (tensor,) = declared
        kind = tensor.type.removeprefix("tensor(").rstrip(")")
        shape = tensor.shape[1:] or None
        self.spec = TensorSpec.declared(NUMPY_NAMES.get(kind, kind), shape, options)
        self.input_name = tensor.name
        self.output_names = [output.name for output in self.session.get_outputs()]
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.capabilities = Capabilities(
            name=str(self.path),
            runtime="ONNX Runtime",
            fingerprint=" ".join(map(fingerprints.of_content, self._files().values())),
            task="detection" if metadata.get("task") in BOX_TASKS else None,
            framing=self.spec.framing,
            takes_floats=self.spec.dtype.kind == "f",
            scales_pictures=self.spec.dtype.kind == "f",
            fixed_rows=fixed_size(tensor.shape[0]) if tensor.shape else None,
        )

    def predict(self, request: Request) -> Any:
        tensor = self.spec.prepare(request.batch, request.space, self.options)
        session = self.shared_session if request.crowded else self.session
        outputs = session.run(None, {self.input_name: tensor})
        return dict(zip(self.output_names, outputs, strict=True))

    @cached_property
    def session(self) -> Any:
        return self._open(cores())

    @cached_property
    def shared_session(self) -> Any:
        """For two calls at once. Each caller's own thread works too, so the pool has one fewer."""
        return self._open(max(1, cores() - 1))

    def _open(self, threads: int) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers: list[Any] = ["CPUExecutionProvider"]
        if (
            self.device != "cpu"
            and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        ):
            providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))  # Full precision.
        weights = dict(self.shipped)
        graph = weights.pop(self.path.name, str(self.path))
        if weights:
            options.add_external_initializers_from_files_in_memory(
                list(weights), list(weights.values()), list(map(len, weights.values()))
            )
        try:
            return onnxruntime.InferenceSession(graph, options, providers)
        except Exception as error:  # The runtime's errors share no base class.
            raise InputError(f"cannot load {self.path.name} as an ONNX model: {error}") from error

    def _files(self) -> dict[str, bytes]:
        return self.shipped or _read_with_weights(self.path)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"shipped": self._files()}


def cores() -> int:
    """As OMP_NUM_THREADS says, which workers are given, or else the physical cores at hand."""
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(stated))
    return int(joblib.cpu_count(only_physical_cores=True))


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
