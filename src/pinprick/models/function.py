"""Any callable. It is handed batches in the form in which the data came."""

from collections.abc import Callable
from typing import Any

from pinprick.errors import InputError
from pinprick.models.base import Model
from pinprick.models.tensors import TensorSpec
from pinprick.settings import Settings
from pinprick.space import Array, Space


class FunctionModel(Model):
    reopenable = False

    def __init__(self, function: Callable[[Array], Any], settings: Settings) -> None:
        super().__init__(settings)
        if self.inputs.mean or self.inputs.std or self.inputs.bgr:
            raise InputError(
                "a function is handed the data as it is, so apply --mean, --std and --bgr inside it"
            )
        self.function = function
        self.name = getattr(function, "__qualname__", type(function).__qualname__)
        self.framing = TensorSpec.declared("uint8", None, self.inputs).framing

    def call(self, batch: Array, space: Space) -> Any:
        return self.function(batch)
