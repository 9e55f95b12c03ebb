"""`file.py:name`: a function or a torch module in the user's own file."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from pinprick.core.settings import ModelOptions
from pinprick.core.userfile import UserObject
from pinprick.models.base import Model, Request
from pinprick.models.local.objects import adapt


class ScriptModel(Model):
    _live = ("inner",)

    def __init__(self, source: UserObject, options: ModelOptions, device: str | None) -> None:
        self.source, self.options, self.device = source, options, device
        self.capabilities = replace(
            self.inner.capabilities,
            name=source.spec,
            reopenable=True,
            fingerprint=source.fingerprint,
        )

    @cached_property
    def inner(self) -> Model:
        return adapt(self.source.load(), self.options, self.device)

    def predict(self, request: Request) -> Any:
        return self.inner.predict(request)

    def close(self) -> None:
        self.inner.close()
