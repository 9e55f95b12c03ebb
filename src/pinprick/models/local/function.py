"""Any callable. It is handed batches in the form in which the data came."""

from collections.abc import Callable
from typing import Any

from pinprick.core.settings import ModelOptions
from pinprick.core.space import Array
from pinprick.models.base import Capabilities, Model, Request, refuse_normalising
from pinprick.models.tensors import TensorSpec


class FunctionModel(Model):
    def __init__(self, function: Callable[[Array], Any], options: ModelOptions) -> None:
        name = getattr(function, "__qualname__", type(function).__qualname__)
        refuse_normalising(options, name)
        self.function = function
        self.capabilities = Capabilities(
            name=name, reopenable=False, framing=TensorSpec.declared("uint8", None, options).framing
        )

    def predict(self, request: Request) -> Any:
        return self.function(request.batch)
