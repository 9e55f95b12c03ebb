"""One adapter for each kind of model. Each imports its own framework, and only when used."""

import os
import re
from pathlib import Path
from typing import Any

from pinprick.core.errors import InputError
from pinprick.core.settings import ExecutionOptions, ModelOptions, ServerOptions, refuse_unused
from pinprick.core.userfile import UserObject
from pinprick.models.base import Model
from pinprick.models.local.objects import adapt
from pinprick.models.local.script import ScriptModel

GRAPH_SUFFIXES = (".onnx", ".ort")


def open_model(
    model: Any, options: ModelOptions, execution: ExecutionOptions, server: ServerOptions
) -> Model:
    spec = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    if spec and re.match(r"https?://", spec, re.I):
        return _served(spec, options, server, execution.workers)
    refuse_unused(server, "rate header binary", "a model that is not served")
    refuse_unused(options, "input_name", "a model that is not served")
    if spec is None:
        return adapt(model, options, execution.device)
    if spec.startswith(("timm:", "hf:")):
        from pinprick.models.local.published import PublishedModel

        return PublishedModel(spec, options, execution.device)
    if spec.lower().endswith(GRAPH_SUFFIXES):
        from pinprick.models.local.onnx_file import OnnxModel

        return OnnxModel(Path(spec), options, execution.device)
    if source := UserObject.find(spec):
        return ScriptModel(source, options, execution.device)
    # A mistyped URL may hold a password.
    shown = "that address" if re.search(r"[@?]", spec) else spec
    raise InputError(
        f"cannot tell what model {shown} is: give model.onnx, timm:NAME, hf:NAME, "
        "file.py:function or an http(s) URL"
    )


def is_graph_file(name: str) -> bool:
    """Whether loading this name reads a local graph, and so runs no code and contacts nothing."""
    local = not re.match(r"(https?|timm|hf):|[/\\]{2}", name, re.I)
    return local and name.lower().endswith(GRAPH_SUFFIXES)


def _served(url: str, options: ModelOptions, server: ServerOptions, workers: int) -> Model:
    from pinprick.models.served.client import Client
    from pinprick.models.served.open_inference import OpenInferenceModel
    from pinprick.models.served.tf_serving import TfServingModel
    from pinprick.models.served.upload import UploadModel

    client, path = Client(url, server, workers), url.partition("?")[0]
    if "/v2/models/" in path:
        return OpenInferenceModel(client, options, server.binary)
    if "/v1/models/" in path:
        return TfServingModel(client, options)
    return UploadModel(client, options, trailing_slash=path.endswith("/"))
