"""What served models share: a client, and a version that must not change."""

import json
from typing import Any

from pinprick.core.errors import IncompleteError, InputError
from pinprick.models.base import Capabilities, Model
from pinprick.models.served.client import Client
from pinprick.models.tensors import TensorSpec

REQUESTS_IN_FLIGHT = 8
"""Enough to hide a network's latency, and few enough not to crowd a server."""


class ServedModel(Model):
    def __init__(self, client: Client) -> None:
        self.client = client
        self._version: str | None = None

    @property
    def version(self) -> str | None:
        return self._version

    def close(self) -> None:
        self.client.close()

    def _metadata(self, url: str) -> dict[str, Any]:
        found = self.client.fetch(url, lambda response: json.loads(response.body))
        return found if isinstance(found, dict) else {}

    def _saw_version(self, version: str | None) -> None:
        if version and self._version and version != self._version:
            raise IncompleteError(
                f"{self.client.name} changed from version {self._version} to {version}"
            )
        self._version = self._version or version

    def _refuse_several_inputs(self, names: list[str]) -> None:
        if len(names) > 1:
            raise InputError(
                f"{self.client.name} takes several inputs ({', '.join(names)}); "
                "wrap it in a function"
            )

    def _capabilities(
        self, spec: TensorSpec, most_rows: int | None = None, fixed_rows: int | None = None
    ) -> Capabilities:
        return Capabilities(
            name=self.client.name,
            runtime="HTTP",
            framing=spec.framing,
            takes_floats=spec.dtype.kind == "f",
            scales_pictures=spec.dtype.kind == "f",
            most_rows=most_rows,
            fixed_rows=fixed_rows,
            concurrency=REQUESTS_IN_FLIGHT,
            remote=True,
        )
