"""The Open Inference Protocol, version 2, over HTTP: Triton, KServe and MLServer."""

from typing import Any

import msgspec
import numpy as np

from pinprick.core.settings import ModelOptions
from pinprick.core.space import Array
from pinprick.models.base import Request
from pinprick.models.served.base import ServedModel
from pinprick.models.served.client import Client, Response
from pinprick.models.tensors import TensorSpec, fixed_size

JSON_LENGTH = "Inference-Header-Content-Length"


class OpenInferenceModel(ServedModel):
    def __init__(self, client: Client, options: ModelOptions, binary: bool | None) -> None:
        super().__init__(client)
        self.options, self.url = options, client.name.removesuffix("/infer")
        server = self._metadata(self.url.rpartition("/v2/models/")[0] + "/v2")
        metadata, extensions = self._metadata(self.url), server.get("extensions") or []
        config = self._metadata(self.url + "/config") if "model_configuration" in extensions else {}
        most_rows, fixed_rows = config.get("max_batch_size") or None, None
        self.binary = "binary_tensor_data" in extensions if binary is None else binary

        declared = metadata.get("inputs") or [{}]
        self._refuse_several_inputs([tensor.get("name", "") for tensor in declared])
        self.input_name = options.input_name or declared[0].get("name", "input")
        shape = declared[0].get("shape")
        # Triton without batching may declare a picture with no batch axis at all.
        self.unbatched = bool(
            config and not most_rows and shape and len(shape) == 3 and shape[0] > 1
        )
        if shape:
            fixed_rows = 1 if self.unbatched else fixed_size(shape[0])
            shape = shape if self.unbatched else shape[1:]
        dtype = _numpy_type(declared[0].get("datatype", "FP32"))
        self.spec = TensorSpec.declared(dtype, shape, options)
        self.capabilities = self._capabilities(self.spec, most_rows, fixed_rows)

        # Some outputs, such as MLServer's predict_proba, are sent only if asked for by name.
        outputs, wanted = (
            [tensor["name"] for tensor in metadata.get("outputs") or []],
            options.output,
        )
        by_name = wanted in outputs or (wanted and not outputs and not wanted.isdecimal())
        self.requested = {"outputs": [{"name": wanted}]} if by_name else {}

    def predict(self, request: Request) -> Any:
        values = self.spec.prepare(request.batch, request.space, self.options)
        tensor: dict[str, Any] = {
            "name": self.input_name,
            "shape": values.shape[self.unbatched :],
            "datatype": values.dtype.name.upper().replace("FLOAT", "FP"),
        }
        message: dict[str, Any] = {"inputs": [tensor], **self.requested}
        if self.binary:
            tensor["parameters"] = {"binary_data_size": values.nbytes}
            message["parameters"] = {"binary_data_output": True}
            head = msgspec.json.encode(message)
            body = head + values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
            headers = {JSON_LENGTH: str(len(head)), "content-type": "application/octet-stream"}
        else:
            tensor["data"] = values.ravel().tolist()
            body, headers = msgspec.json.encode(message), {"content-type": "application/json"}
        version, outputs = self.client.send(
            "POST", f"{self.url}/infer", _parse, request.on_retry, content=body, headers=headers
        )
        self._saw_version(version)
        return {name: value[None] if self.unbatched else value for name, value in outputs.items()}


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
            values = _strings(body[start : start + size])
        else:
            values = np.frombuffer(body[start : start + size], np.dtype(kind).newbyteorder("<"))
        start += size or 0
        outputs[output["name"]] = values.reshape(output["shape"])
    return reply.get("model_version"), outputs


def _numpy_type(datatype: str) -> str:
    return "str" if datatype in ("BYTES", "STRING") else datatype.lower().replace("fp", "float")


def _strings(raw: bytes) -> Array:
    found, start = [], 0
    while start < len(raw):
        end = start + 4 + int.from_bytes(raw[start : start + 4], "little")
        found.append(raw[start + 4 : end].decode())
        start = end
    return np.array(found)
