"""One adapter for each kind of model. Each imports its own framework, and only when used."""

import os
import re
from pathlib import Path
from typing import Any

from pinprick.core.settings import ExecutionOptions, ModelOptions, ServerOptions, refuse_unused
from pinprick.core.stages import Stage
from pinprick.core.userfile import UserObject
from pinprick.models.base import Model
from pinprick.models.local import paths
from pinprick.models.local.objects import adapt
from pinprick.models.local.script import ScriptModel
from pinprick.models.pipeline import Pipeline


def open_model(
    model: Any, options: ModelOptions, execution: ExecutionOptions, server: ServerOptions
) -> Model:
    stages = [Stage.parse(text) for text in options.through]
    adapter = _adapter(model, options, execution, server)
    return Pipeline(adapter, stages) if stages else adapter


def _adapter(
    model: Any, options: ModelOptions, execution: ExecutionOptions, server: ServerOptions
) -> Model:
    spec = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    is_url = bool(spec and re.match(r"https?://", spec, re.I))
    is_graph = bool(spec and not is_url and spec.lower().endswith(paths.GRAPH_SUFFIXES))
    if not is_graph:
        refuse_unused(options, "fixed_input", "a model that is no .onnx, .tflite or .pt2 file")
    if spec and is_url:
        from pinprick.models.served.protocols import connect

        return connect(spec, options, server, execution.workers)
    refuse_unused(server, "rate header binary", "a model that is not served")
    refuse_unused(options, "input_name upload_field body", "a model that is not served")
    if spec is None:
        return adapt(model, options, execution.device)
    if name := paths.hub_name(spec):
        from pinprick.models.local.published import open_published

        return open_published(name, options, execution.device)
    if is_graph:
        return paths.open_graph(Path(spec), options, execution.device)
    if source := UserObject.find(spec):
        return ScriptModel(source, options, execution.device)
    raise paths.refusal(spec)


def is_graph_file(name: str) -> bool:
    """Whether loading this name reads a local graph, and so runs no code and contacts nothing."""
    local = not re.match(r"(https?|timm|hf):|[/\\]{2}", name, re.I)
    return local and name.lower().endswith(paths.DATA_SUFFIXES) and not Path(name).is_dir()
