"""TensorFlow Serving's REST API."""

import base64
import json
import re
from typing import Any

import msgspec

from pinprick.core.settings import ModelOptions
from pinprick.models.base import Request
from pinprick.models.served.base import ServedModel
from pinprick.models.served.client import Client, Response
from pinprick.models.tensors import TensorSpec, fixed_size

NUMPY_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


class TfServingModel(ServedModel):
    def __init__(self, client: Client, options: ModelOptions) -> None:
        super().__init__(client)
        self.options, self.url = options, client.name.removesuffix(":predict")
        metadata = self._metadata(f"{self.url}/metadata")
        self._saw_version(metadata.get("model_spec", {}).get("version"))
        if self.version:  # Replies do not name their version, so ask for this one only.
            model = re.sub(r"/(versions|labels)/[^/]+$", "", self.url)
            self.url = f"{model}/versions/{self.version}"
        signatures = metadata.get("metadata", {}).get("signature_def", {}).get("signature_def", {})
        declared = signatures.get("serving_default", {}).get("inputs", {})
        self._refuse_several_inputs(list(declared))
        tensor: dict[str, Any] = next(iter(declared.values()), {})
        shape = [axis["size"] for axis in tensor.get("tensor_shape", {}).get("dim", [])]
        kind = tensor.get("dtype", "DT_FLOAT").removeprefix("DT_").lower()
        # Where nothing is declared, TensorFlow's habit is channels last.
        dtype = NUMPY_NAMES.get(kind, kind)
        self.spec = TensorSpec.declared(dtype, shape[1:] or None, options, last=True)
        fixed_rows = fixed_size(shape[0]) if shape else None
        self.capabilities = self._capabilities(self.spec, fixed_rows=fixed_rows)

    def predict(self, request: Request) -> Any:
        rows = self.spec.prepare(request.batch, request.space, self.options).tolist()
        body, headers = (
            msgspec.json.encode({"instances": rows}),
            {"content-type": "application/json"},
        )
        return self.client.send(
            "POST", f"{self.url}:predict", _parse, request.on_retry, content=body, headers=headers
        )


def _parse(response: Response) -> Any:
    # Replies may hold bare NaN, which only the standard library's parser takes.
    rows = json.loads(response.body, object_hook=_unwrapped)["predictions"]
    if rows and isinstance(rows[0], dict):
        return {name: [row[name] for row in rows] for name in rows[0]}
    return rows


def _unwrapped(value: dict[str, Any]) -> Any:
    return base64.b64decode(value["b64"]).decode() if value.keys() == {"b64"} else value
