"""`file.py:name`: a function or a torch module in the user's own file."""

from functools import cached_property
from typing import Any

from pinprick.models.base import Model
from pinprick.models.objects import adapt
from pinprick.settings import Settings
from pinprick.space import Array, Space
from pinprick.userfile import UserObject


class ScriptModel(Model):
    _live = ("inner",)

    def __init__(self, source: UserObject, settings: Settings) -> None:
        super().__init__(settings)
        self.source, self.settings = source, settings
        self.name, self.fingerprint = source.spec, f"{source.name} {source.digest}"
        for trait in ("runtime", "framing", "takes_floats", "batch_size", "concurrency"):
            setattr(self, trait, getattr(self.inner, trait))

    @cached_property
    def inner(self) -> Model:
        return adapt(self.source.load(), self.settings)

    def call(self, batch: Array, space: Space) -> Any:
        return self.inner.call(batch, space)

    def close(self) -> None:
        self.inner.close()
