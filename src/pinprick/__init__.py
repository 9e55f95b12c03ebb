"""Measure how few queries it takes to make a model fail."""

import lazy_loader

from pinprick.core import telemetry

telemetry.switch_off()

# The names in __init__.pyi load on first use, so `pinprick --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
