"""Switch off the requests that dependencies make on their own.

Each library reads its switch as it loads, so importing pinprick sets them. Worker processes
inherit them, and a cluster's workers import pinprick before they load a model.
"""

import os
import sys

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # Otherwise transformers asks a web service to convert any model that lacks safetensors.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    # Otherwise transformers may download compiled kernels from other repositories.
    "USE_HUB_KERNELS": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise, under `uv run`, Ray uploads the working directory and installs it anew.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


def switch_off() -> None:
    os.environ.update(SWITCHES)
    # A library that the caller loaded first has already read its switch.
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()
    if hub_constants := sys.modules.get("huggingface_hub.constants"):
        vars(hub_constants)["HF_HUB_DISABLE_TELEMETRY"] = True
