"""One adapter for each kind of model. Each imports its own framework, and only when used."""

import os
import re
from pathlib import Path
from typing import Any

from pinprick.errors import InputError
from pinprick.models.base import Model
from pinprick.models.objects import adapt
from pinprick.models.script import ScriptModel
from pinprick.settings import Settings
from pinprick.userfile import UserObject


def open_model(model: Any, settings: Settings) -> Model:
    if not isinstance(model, str | os.PathLike):
        return adapt(model, settings)
    spec = os.fspath(model)
    if re.match(r"https?://", spec, re.I):
        return _served(spec, settings)
    if spec.startswith(("timm:", "hf:")):
        from pinprick.models.published import PublishedModel

        return PublishedModel(spec, settings)
    if spec.lower().endswith((".onnx", ".ort")):
        from pinprick.models.onnx_file import OnnxModel

        return OnnxModel(Path(spec), settings)
    if source := UserObject.find(spec):
        return ScriptModel(source, settings)
    # A mistyped URL may hold a password.
    shown = "that address" if re.search(r"[@?]", spec) else spec
    raise InputError(
        f"cannot tell what model {shown} is: give model.onnx, timm:NAME, hf:NAME, "
        "file.py:function or an http(s) URL"
    )


def is_graph_file(name: str) -> bool:
    """Whether loading this name reads a local graph, and so runs no code and contacts nothing."""
    local = not re.match(r"(https?|timm|hf):|[/\\]{2}", name, re.I)
    return local and name.lower().endswith((".onnx", ".ort"))


def _served(url: str, settings: Settings) -> Model:
    from pinprick.models.open_inference import OpenInferenceModel
    from pinprick.models.tf_serving import TfServingModel
    from pinprick.models.upload import UploadModel

    path = url.partition("?")[0]
    if "/v2/models/" in path:
        return OpenInferenceModel(url, settings)
    return (TfServingModel if "/v1/models/" in path else UploadModel)(url, settings)
