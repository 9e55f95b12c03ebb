"""TensorFlow Serving's REST API, which is also version 1 of KServe's."""

import re
from dataclasses import replace
from typing import Any

from msgspec import Struct, field

from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.models.base import Request
from pinprick.models.served import payloads, predictions
from pinprick.models.served.base import TENSOR_ADVICE, ServedModel
from pinprick.models.served.client import Client
from pinprick.models.served.transport import Response
from pinprick.models.tensors import TensorSpec, fixed_size

NUMPY_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
DEFAULT_SIGNATURE = "serving_default"


class Axis(Struct):
    size: int = -1


class Shape(Struct):
    dim: list[Axis] = []
    unknown_rank: bool = False


class Tensor(Struct):
    dtype: str = "DT_FLOAT"
    tensor_shape: Shape = field(default_factory=lambda: Shape(unknown_rank=True))


class Signature(Struct):
    inputs: dict[str, Tensor] = {}


class Version(Struct):
    version: str | int | None = None


class Metadata(Struct):
    model_spec: Version = field(default_factory=Version)
    metadata: dict[str, dict[str, dict[str, Signature]]] = {}

    @property
    def signatures(self) -> dict[str, Signature]:
        found = self.metadata.get("signature_def", {}).get("signature_def", {})
        return {name: signature for name, signature in found.items() if signature.inputs}


class TfServingModel(ServedModel):
    def __init__(self, client: Client, options: ModelOptions) -> None:
        super().__init__(client, options)
        self._refuse_binary()
        self.url = client.name.removesuffix(":predict")
        metadata = self._metadata(f"{self.url}/metadata", Metadata)
        if (version := metadata.model_spec.version) is not None:
            # Replies do not name their version, so ask for this one only.
            self._saw_version(str(version))
            self.url = re.sub(r"/(versions|labels)/[^/]+$", "", self.url) + f"/versions/{version}"
        self.signature = self._choose(metadata.signatures)
        inputs = metadata.signatures[self.signature].inputs if self.signature else {}
        self._refuse_several_inputs(list(inputs))
        # A signature of one input takes it bare. Otherwise each instance names it.
        self.input_name = None if len(inputs) == 1 else options.input_name
        tensor = inputs.get(self.input_name or next(iter(inputs), ""), Tensor())
        shape = [axis.size for axis in tensor.tensor_shape.dim]
        self.rank = None if tensor.tensor_shape.unknown_rank else len(shape)
        self.spec = None
        if not payloads.wants_files(options, declared=tensor.dtype == "DT_STRING"):
            kind = tensor.dtype.removeprefix("DT_").lower()
            # Where nothing is declared, TensorFlow's habit is channels last.
            dtype = NUMPY_NAMES.get(kind, kind)
            self.spec = TensorSpec.declared(dtype, shape[1:] or None, options, last=True)
        self.capabilities = replace(
            self._for_tensors(self.spec) if self.spec else self._for_files(),
            fixed_rows=1 if self.rank == 0 else fixed_size(shape[0]) if shape else None,
        )

    def predict(self, request: Request) -> Any:
        rows = self._instances(request)
        message = {"inputs": rows[0]} if self.rank == 0 else {"instances": rows}
        if self.signature not in (None, DEFAULT_SIGNATURE):
            message["signature_name"] = self.signature
        return self.client.post(
            f"{self.url}:predict",
            self._parse,
            request.on_retry,
            lambda _: TENSOR_ADVICE,
            **payloads.json_request(message),
        )

    def _choose(self, signatures: dict[str, Signature]) -> str | None:
        """--input-name may name a signature, or an input that tells which is meant."""
        if not signatures or (wanted := self.options.input_name) in signatures:
            return self.options.input_name if signatures else None
        fitting = [name for name, s in signatures.items() if not wanted or wanted in s.inputs]
        if DEFAULT_SIGNATURE in fitting:
            return DEFAULT_SIGNATURE
        if len(fitting) != 1:
            raise InputError(
                f"choose a signature of {self.client.name} with --input-name: "
                + ", ".join(signatures)
            )
        return fitting[0]

    def _instances(self, request: Request) -> Any:
        rows: Any
        if self.spec:
            rows = self.spec.prepare(request.batch, request.space, self.options)
        else:
            as_text = self.options.input_type == "base64"
            texts = (file.in_base64 for file in payloads.files(request))
            rows = [text if as_text else {"b64": text} for text in texts]
            rows = [[row] for row in rows] if self.rank == 2 else rows
        return [{self.input_name: row} for row in rows] if self.input_name else rows

    def _parse(self, response: Response) -> Any:
        reply = predictions.load(response)
        rows = [reply["outputs"]] if self.rank == 0 else reply["predictions"]
        return predictions.outputs(rows, self.options.output, declared=bool(self.signature))
