"""Endpoints that take one picture and return labels with scores: Hugging Face, TorchServe."""

import json
from typing import Any

import numpy as np

from pinprick.data import images
from pinprick.errors import InputError
from pinprick.models.client import Response
from pinprick.models.http import ServedModel
from pinprick.models.tensors import TensorSpec
from pinprick.settings import Settings
from pinprick.space import Array, Space


class UploadModel(ServedModel):
    most_rows = 1

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(url, settings)
        self.refuse_normalising()
        self.url += "/" * url.partition("?")[0].endswith("/")
        self.framing = TensorSpec.declared("uint8", None, self.inputs).framing

    def call(self, batch: Array, space: Space) -> Any:
        if space.kind != "image" or len(space.extent) != 2:
            raise InputError(
                f"{self.name} is taken for an endpoint that pictures are uploaded to, "
                "but the data is not pictures"
            )
        pixels = (
            batch[0] if space.channel_axis is None else np.moveaxis(batch[0], space.channel_axis, 2)
        )
        headers = {"content-type": "image/png", "accept": "application/json"}
        return [
            self.send(
                "POST",
                self.url,
                1,
                _read,
                content=images.encode(np.ascontiguousarray(pixels)),
                headers=headers,
            )
        ]


def _read(response: Response) -> Any:
    reply = json.loads(response.body)
    if isinstance(reply, list) and len(reply) == 1 and isinstance(reply[0], list):
        reply = reply[0]
    entries = reply if isinstance(reply, list) else [reply]
    if isinstance(entries[0], dict) and "class" in entries[0]:
        return [(entry["class"], entry["probability"]) for entry in entries]
    return reply
