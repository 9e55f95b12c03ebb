"""Endpoints that take one picture and answer in JSON, such as Hugging Face's and TorchServe's."""

import json
from typing import Any

import numpy as np

from pinprick.core import png
from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.models.base import Request, refuse_normalising
from pinprick.models.served.base import ServedModel
from pinprick.models.served.client import Client, Response
from pinprick.models.tensors import TensorSpec

STATUS_KEYS = {"code", "status", "status_code", "statusCode"}
ERROR_KEYS = {"error", "errors", "detail", "message", "msg", "type", "success", *STATUS_KEYS}


class UploadModel(ServedModel):
    def __init__(self, client: Client, options: ModelOptions, trailing_slash: bool) -> None:
        super().__init__(client)
        refuse_normalising(options, client.name)
        self.url, self.wanted = client.name + "/" * trailing_slash, options.output
        self.capabilities = self._capabilities(TensorSpec.declared("uint8", None, options), 1)

    def predict(self, request: Request) -> Any:
        (pixels,), space = request.batch, request.space
        if space.kind != "image" or len(space.extent) != 2:
            raise InputError(
                f"{self.client.name} is taken for an endpoint that pictures are uploaded to, "
                "but the data is not pictures"
            )
        if space.channel_axis is not None:
            pixels = np.moveaxis(pixels, space.channel_axis, 2)
        content = png.encode(np.ascontiguousarray(pixels))
        headers = {"content-type": "image/png", "accept": "application/json"}
        send = self.client.send
        return [
            send("POST", self.url, self._parse, request.on_retry, content=content, headers=headers)
        ]

    def _parse(self, response: Response) -> Any:
        reply = json.loads(response.body)
        if isinstance(reply, dict) and self.wanted not in reply and _reports_failure(reply):
            raise ValueError("a failure, sent with a status of success")
        batch_of_one = isinstance(reply, list) and len(reply) == 1 and isinstance(reply[0], list)
        return reply[0] if batch_of_one and self.wanted is None else reply


def _reports_failure(reply: dict[str, Any]) -> bool:
    if isinstance(said := reply.get("error") or reply.get("errors"), str | dict | list) and said:
        return True
    statuses = [str(reply[key]) for key in STATUS_KEYS & reply.keys()]
    failed = any(status.isdecimal() and 400 <= int(status) < 600 for status in statuses)
    return reply.keys() <= ERROR_KEYS and (failed or "error" in statuses)
