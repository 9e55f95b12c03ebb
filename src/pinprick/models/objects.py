"""The adapter for a model that is a Python object."""

import sys
from typing import Any

from pinprick.errors import InputError
from pinprick.models.base import Model
from pinprick.models.function import FunctionModel
from pinprick.settings import Settings


def adapt(model: Any, settings: Settings) -> Model:
    # Whoever holds a torch module has already imported torch.
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        from pinprick.models.torch_module import TorchModel

        return TorchModel(model, settings)
    if not callable(model):
        raise InputError(
            f"a model is a name, a file, a URL or a callable, not {type(model).__name__}"
        )
    return FunctionModel(model, settings)
