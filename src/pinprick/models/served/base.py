"""What served models share: a client, and a version that must not change."""

import json
from dataclasses import replace

import msgspec

from pinprick.core.errors import IncompleteError, InputError
from pinprick.core.settings import ModelOptions, refuse_unused
from pinprick.models.base import Capabilities, Model, refuse_normalising
from pinprick.models.served.client import Client
from pinprick.models.tensors import TensorSpec

REQUESTS_IN_FLIGHT = 8
"""Enough to hide a network's latency, and few enough not to crowd a server."""
USUAL_REQUEST_BYTES = 6_000_000
"""The limit of SageMaker, Lambda and TorchServe. A server that takes less gets smaller batches."""
JSON_BYTES = {"float64": 21, "float32": 12, "float16": 12, "uint8": 4}
"""About what one entry takes in JSON."""
TENSOR_ADVICE = (
    "If it wants another tensor, describe that with --input-name, --input-type and --input-shape; "
    "if it wants encoded files, give --input-type bytes."
)


class ServedModel(Model):
    def __init__(self, client: Client, options: ModelOptions) -> None:
        self.client, self.options = client, options
        self._version: str | None = None

    @property
    def version(self) -> str | None:
        return self._version

    def close(self) -> None:
        self.client.close()

    def _metadata[Form: msgspec.Struct](self, url: str, form: type[Form]) -> Form:
        """What the server declares. Options stand in for what is missing or malformed."""
        try:
            found = self.client.fetch(url, lambda response: json.loads(response.body))
            return msgspec.convert(found, form, strict=False)
        except msgspec.ValidationError:
            return form()

    def _saw_version(self, version: str | None) -> None:
        if version and self._version and version != self._version:
            raise IncompleteError(
                f"{self.client.name} changed from version {self._version} to {version}"
            )
        self._version = self._version or version

    def _refuse_several_inputs(self, names: list[str]) -> None:
        """Unless the user names one, since the others may be optional."""
        if len(names) > 1 and self.options.input_name not in names:
            raise InputError(
                f"{self.client.name} takes several inputs ({', '.join(names)}). If only one is "
                "required, name it with --input-name; otherwise write the request with --body."
            )

    def _for_tensors(self, spec: TensorSpec, binary: bool = False) -> Capabilities:
        entry_bytes = spec.dtype.itemsize if binary else JSON_BYTES.get(spec.dtype.name, 7)
        return Capabilities(
            name=self.client.name,
            runtime="HTTP",
            framing=spec.framing,
            takes_floats=spec.dtype.kind == "f",
            scales_pictures=spec.dtype.kind == "f",
            most_entries=USUAL_REQUEST_BYTES // entry_bytes,
            concurrency=REQUESTS_IN_FLIGHT,
            remote=True,
        )

    def _for_files(self, depth: str = "uint8") -> Capabilities:
        """A file in base64 is no larger than its pixels would be in JSON."""
        refuse_normalising(self.options, self.client.name)
        return self._for_tensors(
            TensorSpec.declared(depth, None, replace(self.options, input_type=None))
        )

    def _refuse_binary(self) -> None:
        refuse_unused(self.client.options, "binary", "a server that does not speak Open Inference")
