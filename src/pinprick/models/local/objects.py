"""The adapter for a model that is a Python object."""

import sys
from typing import Any

from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.models.base import Model
from pinprick.models.local.function import FunctionModel


def adapt(model: Any, options: ModelOptions, device: str | None) -> Model:
    # Whoever holds a torch module has already imported torch.
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        from pinprick.models.local.torch_module import TorchModel

        return TorchModel(model, options, device)
    if not callable(model):
        methods = [name for name in ("predict_proba", "predict") if hasattr(model, name)]
        raise InputError(
            f"a model is a name, a file, a URL or a callable, not {type(model).__name__}"
            + (f"; pass its method {methods[0]}" if methods else "")
        )
    return FunctionModel(model, options)
