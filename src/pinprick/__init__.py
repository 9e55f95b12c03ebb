"""Measure how few queries it takes to make a model fail."""

import importlib
from typing import TYPE_CHECKING, Any

from pinprick import telemetry
from pinprick.errors import IncompleteError, InputError, PinprickError

if TYPE_CHECKING:
    from pinprick.api import run
    from pinprick.attacks.base import Candidate, Target
    from pinprick.numerics.jacobian import amplified_directions
    from pinprick.numerics.rpca import decompose
    from pinprick.report.comparison import compare
    from pinprick.store.run import Run
    from pinprick.verification import verify

telemetry.switch_off()

__all__ = [
    "Candidate",
    "IncompleteError",
    "InputError",
    "PinprickError",
    "Run",
    "Target",
    "amplified_directions",
    "compare",
    "decompose",
    "run",
    "verify",
]

# Imported on first use, so that `pinprick --help` loads no numerical library.
_HOMES = {
    "Candidate": "attacks.base",
    "Run": "store.run",
    "Target": "attacks.base",
    "amplified_directions": "numerics.jacobian",
    "compare": "report.comparison",
    "decompose": "numerics.rpca",
    "run": "api",
    "verify": "verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pinprick' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pinprick.{_HOMES[name]}"), name)
