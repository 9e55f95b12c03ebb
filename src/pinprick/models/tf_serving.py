"""TensorFlow Serving's REST API."""

import base64
import json
import re
from typing import Any

import msgspec

from pinprick.errors import InputError
from pinprick.models.client import Response
from pinprick.models.http import ServedModel
from pinprick.models.tensors import TensorSpec, fixed_size
from pinprick.settings import Settings
from pinprick.space import Array, Space

NUMPY_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


class TfServingModel(ServedModel):
    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        self.url = self.url.removesuffix(":predict")
        metadata = self.fetch(f"{self.url}/metadata") or {}
        self.saw_version(metadata.get("model_spec", {}).get("version"))
        if self.version:  # Replies do not name their version, so ask for this one only.
            self.url = (
                re.sub(r"/(versions|labels)/[^/]+$", "", self.url) + f"/versions/{self.version}"
            )
        signatures = metadata.get("metadata", {}).get("signature_def", {}).get("signature_def", {})
        declared = signatures.get("serving_default", {}).get("inputs", {})
        if len(declared) > 1:
            raise InputError(
                f"{self.name} takes several inputs ({', '.join(declared)}); wrap it in a function"
            )
        tensor: dict[str, Any] = next(iter(declared.values()), {})
        shape = [axis["size"] for axis in tensor.get("tensor_shape", {}).get("dim", [])]
        kind = tensor.get("dtype", "DT_FLOAT").removeprefix("DT_").lower()
        # Where nothing is declared, TensorFlow's habit is channels last.
        self.spec = TensorSpec.declared(
            NUMPY_NAMES.get(kind, kind), shape[1:] or None, self.inputs, last=True
        )
        self.fixed_rows = fixed_size(shape[0]) if shape else None
        self.framing, self.takes_floats = self.spec.framing, self.spec.dtype.kind == "f"

    def call(self, batch: Array, space: Space) -> Any:
        body = msgspec.json.encode(
            {"instances": self.spec.prepare(batch, space, self.inputs).tolist()}
        )
        headers = {"content-type": "application/json"}
        return self.send(
            "POST", f"{self.url}:predict", len(batch), _read, content=body, headers=headers
        )


def _read(response: Response) -> Any:
    # Replies may hold bare NaN, which only the standard library's parser takes.
    rows = json.loads(response.body, object_hook=_unwrapped)["predictions"]
    if rows and isinstance(rows[0], dict):
        return {name: [row[name] for row in rows] for name in rows[0]}
    return rows


def _unwrapped(value: dict[str, Any]) -> Any:
    return base64.b64decode(value["b64"]).decode() if value.keys() == {"b64"} else value
