"""Any callable. It is handed batches in the form in which the data came."""

from collections.abc import Callable
from typing import Any

from pinprick.models.base import Model
from pinprick.models.tensors import TensorSpec
from pinprick.settings import Settings
from pinprick.space import Array, Space


class FunctionModel(Model):
    reopenable = False

    def __init__(self, function: Callable[[Array], Any], settings: Settings) -> None:
        super().__init__(settings)
        self.function = function
        self.name = getattr(function, "__qualname__", type(function).__qualname__)
        self.refuse_normalising()
        self.framing = TensorSpec.declared("uint8", None, self.inputs).framing

    def call(self, batch: Array, space: Space) -> Any:
        return self.function(batch)
