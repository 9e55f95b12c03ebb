"""The Open Inference Protocol, version 2, over HTTP: Triton, KServe and MLServer."""

from typing import Any

import msgspec
import numpy as np

from pinprick.errors import InputError
from pinprick.models.client import Response
from pinprick.models.http import ServedModel
from pinprick.models.tensors import TensorSpec, fixed_size
from pinprick.settings import Settings
from pinprick.space import Array, Space

JSON_LENGTH = "Inference-Header-Content-Length"


class OpenInferenceModel(ServedModel):
    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        self.url = self.url.removesuffix("/infer")
        server = self.fetch(self.url.rpartition("/v2/models/")[0] + "/v2") or {}
        metadata = self.fetch(self.url) or {}
        extensions = server.get("extensions") or []
        config = self.fetch(self.url + "/config") if "model_configuration" in extensions else None
        self.most_rows = (config or {}).get("max_batch_size") or None

        tensor = self._input(metadata.get("inputs") or [])
        self.input_name = self.inputs.input_name or tensor.get("name", "input")
        shape = tensor.get("shape")
        # Triton without batching may declare a picture with no batch axis at all.
        self.unbatched = bool(
            config and not self.most_rows and shape and len(shape) == 3 and shape[0] > 1
        )
        if shape:
            self.fixed_rows = 1 if self.unbatched else fixed_size(shape[0])
            shape = shape if self.unbatched else shape[1:]
        self.spec = TensorSpec.declared(
            _numpy_type(tensor.get("datatype", "FP32")), shape, self.inputs
        )
        self.framing, self.takes_floats = self.spec.framing, self.spec.dtype.kind == "f"

        outputs = [output["name"] for output in metadata.get("outputs") or []]
        self.output_name = self.reader.choose(outputs) if outputs else self.inputs.output
        advertised = "binary_tensor_data" in extensions
        self.binary = advertised if self.execution.binary is None else self.execution.binary

    def _input(self, declared: list[dict[str, Any]]) -> dict[str, Any]:
        if len(declared) > 1:
            names = ", ".join(tensor["name"] for tensor in declared)
            raise InputError(f"{self.name} takes several inputs ({names}); wrap it in a function")
        return declared[0] if declared else {}

    def call(self, batch: Array, space: Space) -> Any:
        values = self.spec.prepare(batch, space, self.inputs)
        tensor: dict[str, Any] = {
            "name": self.input_name,
            "shape": values.shape[self.unbatched :],
            "datatype": values.dtype.name.upper().replace("FLOAT", "FP"),
        }
        request: dict[str, Any] = {"inputs": [tensor]}
        if self.output_name and not self.output_name.isdecimal():
            request["outputs"] = [{"name": self.output_name}]
        if self.binary:
            tensor["parameters"] = {"binary_data_size": values.nbytes}
            request["parameters"] = {"binary_data_output": True}
            head = msgspec.json.encode(request)
            body = head + values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
            headers = {JSON_LENGTH: str(len(head)), "content-type": "application/octet-stream"}
        else:
            tensor["data"] = values.ravel().tolist()
            body, headers = msgspec.json.encode(request), {"content-type": "application/json"}
        reply = self.send(
            "POST", f"{self.url}/infer", len(batch), self._read, content=body, headers=headers
        )
        return {name: value[None] if self.unbatched else value for name, value in reply.items()}

    def _read(self, response: Response) -> dict[str, Array]:
        body = response.body
        start = int(response.headers.get(JSON_LENGTH, len(body)))
        reply, outputs = msgspec.json.decode(body[:start]), {}
        self.saw_version(reply.get("model_version"))
        for output in reply["outputs"]:
            kind = _numpy_type(output["datatype"])
            if size := (output.get("parameters") or {}).get("binary_data_size"):
                raw, start = body[start : start + size], start + size
                values = (
                    _strings(raw)
                    if kind == "str"
                    else np.frombuffer(raw, np.dtype(kind).newbyteorder("<"))
                )
            else:
                values = np.array(output["data"], kind)  # A null stands for NaN, and becomes one.
            outputs[output["name"]] = values.reshape(output["shape"])
        return outputs


def _numpy_type(datatype: str) -> str:
    return "str" if datatype in ("BYTES", "STRING") else datatype.lower().replace("fp", "float")


def _strings(raw: bytes) -> Array:
    found, start = [], 0
    while start < len(raw):
        end = start + 4 + int.from_bytes(raw[start : start + 4], "little")
        found.append(raw[start + 4 : end].decode())
        start = end
    return np.array(found)
