"""An ONNX file, run by ONNX Runtime. Its layout, type and size are read from the graph."""

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import onnxruntime

from pinprick.errors import InputError
from pinprick.models.base import Model
from pinprick.models.tensors import TensorSpec, fixed_size
from pinprick.settings import Settings
from pinprick.space import Array, Space

NUMPY_NAMES = {"float": "float32", "double": "float64"}


class OnnxModel(Model):
    runtime = "ONNX Runtime"
    _live = ("session", "shared_session")

    def __init__(self, path: Path, settings: Settings) -> None:
        super().__init__(settings)
        if not path.is_file():
            raise InputError(f"no such file: {path}")
        self.path, self.name = path.resolve(), str(path.resolve())
        self.shipped: dict[str, bytes] = {}
        if len(declared := self.session.get_inputs()) != 1:
            names = ", ".join(tensor.name for tensor in declared)
            raise InputError(f"{path.name} takes several inputs ({names}); wrap it in a function")
        (tensor,) = declared
        kind = tensor.type.removeprefix("tensor(").rstrip(")")
        self.spec = TensorSpec.declared(
            NUMPY_NAMES.get(kind, kind), tensor.shape[1:] or None, self.inputs
        )
        self.input_name = tensor.name
        self.output_name = self.reader.choose(
            [output.name for output in self.session.get_outputs()]
        )
        self.fixed_rows = fixed_size(tensor.shape[0]) if tensor.shape else None
        self.framing, self.takes_floats = self.spec.framing, self.spec.dtype.kind == "f"

    @cached_property
    def fingerprint(self) -> str:  # type: ignore[override]
        digest = hashlib.sha256()
        for content in self._files().values():
            digest.update(content)
        return digest.hexdigest()

    def _files(self) -> dict[str, bytes]:
        return self.shipped or read_with_weights(self.path)

    @cached_property
    def session(self) -> Any:
        return self._open(_cores())

    @cached_property
    def shared_session(self) -> Any:
        """For two calls at once. Each caller's own thread works too, so the pool has one fewer."""
        return self._open(max(1, _cores() - 1))

    def overlap_calls(self) -> None:
        """For a heavy graph: keep every core busy while the engine works on the other call."""
        self.batch_size, self.concurrency = max(1, _cores() // 2), min(2, _cores())

    def _open(self, threads: int) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        usable = onnxruntime.get_available_providers()
        wanted = ["CUDAExecutionProvider"] * (self.execution.device != "cpu") + [
            "CPUExecutionProvider"
        ]
        try:
            source: str | bytes = str(self.path)
            if self.shipped:
                weights = dict(self.shipped)
                source = weights.pop(self.path.name)
                if weights:
                    options.add_external_initializers_from_files_in_memory(
                        list(weights), list(weights.values()), list(map(len, weights.values()))
                    )
            return onnxruntime.InferenceSession(source, options, [p for p in wanted if p in usable])
        except Exception as error:  # The runtime's errors share no base class.
            raise InputError(f"cannot load {self.path.name} as an ONNX model: {error}") from error

    def call(self, batch: Array, space: Space) -> Any:
        tensor = self.spec.prepare(batch, space, self.inputs)
        session = self.shared_session if self.crowded else self.session
        return session.run([self.output_name], {self.input_name: tensor})[0]

    def __getstate__(self) -> dict[str, Any]:
        """Workers need no shared disk, so the graph travels with the adapter."""
        return super().__getstate__() | {"shipped": self._files()}


def read_with_weights(path: Path) -> dict[str, bytes]:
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


def _cores() -> int:
    """As OMP_NUM_THREADS says, which Ray sets, or else the physical cores that we may use."""
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(stated))
    return int(joblib.cpu_count(only_physical_cores=True))
