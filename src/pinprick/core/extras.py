"""Libraries that are installed only on request."""

import importlib
from typing import Any

from pinprick.core.errors import InputError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}, which comes with pinprick's `{extra}` extra: "
            f'install with pip install ".[{extra}]", or use uv run --extra {extra}'
        ) from error
