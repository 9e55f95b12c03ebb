"""The Open Inference Protocol, version 2, over HTTP: Triton, KServe and MLServer."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from pinprick.core.settings import ModelOptions
from pinprick.core.space import Array
from pinprick.models.base import Request
from pinprick.models.served import payloads
from pinprick.models.served.base import TENSOR_ADVICE, ServedModel
from pinprick.models.served.client import Client
from pinprick.models.served.transport import Response
from pinprick.models.tensors import TensorSpec, fixed_size

JSON_LENGTH = "Inference-Header-Content-Length"
LENGTH_BYTES = 4
"""In a binary tensor of strings, each follows its length."""


class Server(Struct):
    extensions: list[str] | None = None


class Tensor(Struct):
    name: str = "input"
    datatype: str = "FP32"
    shape: list[int] | None = None


class Metadata(Struct):
    inputs: list[Tensor] | None = None
    outputs: list[Tensor] | None = None


class Config(Struct):
    """Triton's own. A limit of 0 means that it adds no batch axis."""

    max_batch_size: int | None = None


class OpenInferenceModel(ServedModel):
    def __init__(self, client: Client, options: ModelOptions) -> None:
        super().__init__(client, options)
        self.url, binary = client.name.removesuffix("/infer"), client.options.binary
        root = self.url.rpartition("/v2/models/")[0]
        extensions = self._metadata(f"{root}/v2", Server).extensions or []
        metadata, config = self._metadata(self.url, Metadata), Config()
        if "model_configuration" in extensions:
            config = self._metadata(f"{self.url}/config", Config)
        self.binary = "binary_tensor_data" in extensions if binary is None else binary

        inputs = {tensor.name: tensor for tensor in metadata.inputs or [Tensor()]}
        self._refuse_several_inputs(list(inputs))
        self.input_name = options.input_name or next(iter(inputs))
        self._describe(inputs.get(self.input_name) or next(iter(inputs.values())), config)

        # Some outputs, such as MLServer's predict_proba, are sent only if asked for by name.
        outputs, wanted = [tensor.name for tensor in metadata.outputs or []], options.output
        by_name = wanted in outputs or (wanted and not outputs and not wanted.isdecimal())
        self.requested = {"outputs": [{"name": wanted}]} if by_name else {}

    def _describe(self, tensor: Tensor, config: Config) -> None:
        shape, dtype, most_rows = tensor.shape or [], _numpy_type(tensor.datatype), None
        self.rank, self.spec = len(shape), None
        as_files = payloads.wants_files(self.options, declared=dtype == "str")
        self.unbatched = not as_files and _lacks_batch_axis(shape, config)
        # With no word on batching, this is one picture of any size, or else a batch of points.
        self.may_be_points = self.unbatched and config.max_batch_size is None and shape[0] < 0
        fixed_rows = 1 if self.unbatched else fixed_size(shape[0]) if shape else None
        if as_files:
            capabilities = self._for_files()
        else:
            row_shape = shape if self.unbatched else shape[1:]
            self.spec = TensorSpec.declared(dtype, row_shape or None, self.options)
            capabilities = self._for_tensors(self.spec, self.binary)
            most_rows = 1 if self._may_be_file_bytes else None
        self.capabilities = replace(
            capabilities,
            most_rows=most_rows or config.max_batch_size or None,
            fixed_rows=fixed_rows,
        )

    @property
    def _may_be_file_bytes(self) -> bool:
        """Triton's DALI models take an encoded picture as a row of bytes of any length."""
        return bool(self.spec and self.spec.dtype == np.uint8 and self.spec.shape == (None,))

    def predict(self, request: Request) -> Any:
        shape, datatype, data = self._tensor(request) if self.spec else self._strings(request)
        tensor: dict[str, Any] = {"name": self.input_name, "shape": shape, "datatype": datatype}
        message: dict[str, Any] = {"inputs": [tensor], **self.requested}
        if self.binary:
            tensor["parameters"] = {"binary_data_size": len(data)}
            head = payloads.to_json(message | {"parameters": {"binary_data_output": True}})
            headers = {JSON_LENGTH: str(len(head)), "content-type": "application/octet-stream"}
            content = {"content": head + data, "headers": headers}
        else:
            tensor["data"] = data
            content = payloads.json_request(message)
        version, outputs = self.client.post(
            f"{self.url}/infer", _parse, request.on_retry, lambda _: TENSOR_ADVICE, **content
        )
        self._saw_version(version)
        if self.capabilities.fixed_rows != 1:
            return outputs
        # A model that takes one input at a time may answer without a batch axis.
        return {name: v if v.shape[:1] == (1,) else v[None] for name, v in outputs.items()}

    def _tensor(self, request: Request) -> tuple[Any, str, Any]:
        assert self.spec is not None
        if self._may_be_file_bytes and payloads.has_file_form(request.space):
            values = np.frombuffer(payloads.files(request)[0].content, np.uint8)[None]
        elif self.may_be_points and len(request.space.shape) == 2:
            points = replace(self.spec, shape=(None, 3))
            values = points.prepare(request.batch, request.space, self.options)
        else:
            values = self.spec.prepare(request.batch, request.space, self.options)
        little_endian = values.astype(values.dtype.newbyteorder("<"), copy=False)
        return (
            values.shape[-self.rank :] if self.unbatched else values.shape,
            values.dtype.name.upper().replace("FLOAT", "FP"),
            little_endian.tobytes() if self.binary else values.ravel(),
        )

    def _strings(self, request: Request) -> tuple[Any, str, Any]:
        """JSON cannot hold a file's own bytes, so there they are always in base64."""
        files = payloads.files(request)
        shape = [len(files)] + [1] * (self.rank - 1)
        if not self.binary:
            return shape, "BYTES", [file.in_base64 for file in files]
        as_text = self.options.input_type == "base64"
        strings = (file.in_base64.encode() if as_text else file.content for file in files)
        data = b"".join(len(s).to_bytes(LENGTH_BYTES, "little") + s for s in strings)
        return shape, "BYTES", data


def _lacks_batch_axis(shape: list[int], config: Config) -> bool:
    """Whether the declared shape is that of one input: a vector, or a picture."""
    if config.max_batch_size is None:
        is_fixed = len(shape) == 3 and shape[0] > 1 and 3 in (shape[0], shape[2])
        return is_fixed or shape == [-1, -1, 3]
    is_picture = len(shape) == 3 and (shape[0] > 1 or shape[2] == 3)
    return not config.max_batch_size and (len(shape) == 1 or is_picture)


def _parse(response: Response) -> tuple[str | None, dict[str, Array]]:
    """The model's version, and its outputs."""
    body = response.body
    start = int(response.headers.get(JSON_LENGTH, len(body)))
    reply, outputs = msgspec.json.decode(body[:start]), {}
    for output in reply["outputs"]:
        kind = _numpy_type(output["datatype"])
        if not (size := (output.get("parameters") or {}).get("binary_data_size")):
            values = np.array(output["data"], kind)  # A null stands for NaN, and becomes one.
        elif kind == "str":
            values = _split_strings(body[start : start + size])
        else:
            values = np.frombuffer(body[start : start + size], np.dtype(kind).newbyteorder("<"))
        start += size or 0
        outputs[output["name"]] = values.reshape(output["shape"])
    return reply.get("model_version"), outputs


def _numpy_type(datatype: str) -> str:
    return "str" if datatype in ("BYTES", "STRING") else datatype.lower().replace("fp", "float")


def _split_strings(raw: bytes) -> Array:
    found, start = [], LENGTH_BYTES
    while start <= len(raw):
        end = start + int.from_bytes(raw[start - LENGTH_BYTES : start], "little")
        found.append(raw[start:end].decode())
        start = end + LENGTH_BYTES
    return np.array(found)
