"""`--surrogate self`: the gradients of the model under test, where its weights are at hand."""

import copy
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from PIL import Image
from torch.nn import functional

from pinprick.core.errors import InputError, describe
from pinprick.core.extras import require
from pinprick.core.scans import ShownScan
from pinprick.core.settings import ModelOptions
from pinprick.core.space import Array, Space
from pinprick.core.stages import pass_through
from pinprick.models.base import Model
from pinprick.models.local import hubs
from pinprick.models.local.onnx_file import OnnxModel
from pinprick.models.local.published import PublishedModel
from pinprick.models.local.script import ScriptModel
from pinprick.models.local.torch_module import TorchModel
from pinprick.models.pipeline import Pipeline
from pinprick.models.tensors import fixed_size
from pinprick.readings.replies import USUAL_NAMES

Forward = Callable[[Any, Space], Any]
"""From a batch of rows, as floats, to the model's reply."""

NO_WEIGHTS = (
    "it takes a torch module, an ONNX file, timm:NAME or hf:NAME, whose weights it can read"
)
NEWEST_OPSET = 17
TRIAL_SIDE = 64
"""For trying a graph that takes any size."""
TOLERANCE = 1e-3
"""How far a converted graph's output may be from the original's, as a share of its range."""


class OwnNetwork:
    """A copy of the model, so that the one under test is asked nothing and left as it was."""

    def __init__(self, model: Model, options: ModelOptions, device: str | None) -> None:
        if reason := why_unavailable(model):
            raise InputError(f"--surrogate self cannot be used: {reason}. Try --surrogate public.")
        self.forward, self.output = _differentiable(model, options, device), options.output

    def __call__(self, row: Array, space: Space) -> Any:
        with torch.no_grad():
            return self._output(torch.tensor(row[None], dtype=torch.float32), space)

    def gradient(
        self, row: Array, space: Space, objective: Callable[[Any], Any]
    ) -> tuple[float, Array]:
        """The objective's value, and its gradient in the row's own layout."""
        x = torch.tensor(row[None], dtype=torch.float32, requires_grad=True)
        with torch.enable_grad():
            value = objective(self._output(x, space))
            (found,) = torch.autograd.grad(value, x)
        return float(value.detach()), np.asarray(found[0].nan_to_num())

    def check(self, row: Array, space: Space) -> None:
        if space.columns:
            raise InputError("--surrogate self does not work on tables; --sees scores does")
        try:
            self.gradient(row, space, torch.sum)
        except (RuntimeError, TypeError, LookupError, AttributeError) as error:
            raise InputError(
                f"--surrogate self needs an output that has gradients: {describe(error)}"
            ) from error

    def _output(self, x: Any, space: Space) -> Any:
        reply = self.forward(x, space)
        if isinstance(reply, Mapping) and self.output in reply:
            reply = reply[self.output]
        elif isinstance(reply, Mapping):
            usual = [reply[name] for name in USUAL_NAMES if name in reply and not self.output]
            reply = [part for part in usual if part.is_floating_point()] or list(reply.values())
        if isinstance(reply, tuple | list):
            reply = reply[int(self.output) if self.output and self.output.isdecimal() else 0]
        return reply[0].float()


def why_unavailable(model: Model) -> str | None:
    """A graph that passes here may yet have an operator that cannot be converted."""
    if isinstance(model, Pipeline | ScriptModel):
        return why_unavailable(model.inner)
    if isinstance(model, OnnxModel) and model.inputs.fixed:
        return "it takes only a graph with one input"
    return None if isinstance(model, TorchModel | PublishedModel | OnnxModel) else NO_WEIGHTS


def _differentiable(model: Model, options: ModelOptions, device: str | None) -> Forward:
    if isinstance(model, Pipeline):
        return _past_stages(model, _differentiable(model.inner, options, device))
    if isinstance(model, ScriptModel):
        return _differentiable(model.inner, options, device)
    if isinstance(model, TorchModel):
        return _of_module(copy.deepcopy(model.module), options, device)
    if isinstance(model, PublishedModel):
        forward = _of_module(hubs.load(model.capabilities.name)[0], ModelOptions(), device)
        return lambda x, space: forward(_channels_first(x, space), space)
    assert isinstance(model, OnnxModel)
    return _of_graph(model, options, device)


def _of_module(module: Any, options: ModelOptions, device: str | None) -> Forward:
    adapter = TorchModel(module, options, device)
    module.eval().requires_grad_(False).to(adapter.device)
    return lambda x, space: module(adapter.normalised(x.to(adapter.device), space))


def _channels_first(x: Any, space: Space) -> Any:
    """The adapter moves the channels of pictures, but not those of float arrays."""
    return x.movedim(3, 1) if space.kind != "image" and space.channel_axis == 2 else x


class _Graph(torch.nn.Module):  # type: ignore[misc]
    """A converted graph that takes its input as a torch module would, and names its outputs."""

    def __init__(self, model: OnnxModel) -> None:
        super().__init__()
        self.converted = require("onnx2torch", "torch").convert(in_older_operators(model.path))
        # It warns of its own way of indexing, about which a user can do nothing.
        warnings.filterwarnings("ignore", category=UserWarning, module="onnx2torch")
        self.names, self.spec = model.output_names, model.inputs.spec

    def forward(self, x: Any) -> dict[str, Any]:
        if self.spec.channel_axis == 2 and x.ndim == 4 and x.shape[1] == (self.spec.shape or ())[2]:
            x = x.movedim(1, 3)
        if self.spec.flat or (self.spec.shape and all(self.spec.shape)):
            x = x.reshape(1, *([-1] if self.spec.flat else self.spec.shape or ()))
        return self.outputs(x)

    def outputs(self, x: Any) -> dict[str, Any]:
        reply = self.converted(x)
        return dict(zip(self.names, [reply] if torch.is_tensor(reply) else reply, strict=True))


def in_older_operators(path: Path) -> Any:
    """onnx2torch knows none of the newer ones, which today's exporters write."""
    graph = onnx.load(path)
    if any(not used.domain and used.version > NEWEST_OPSET for used in graph.opset_import):
        graph = onnx.version_converter.convert_version(graph, NEWEST_OPSET)
    for attribute in (attribute for node in graph.graph.node for attribute in node.attribute):
        if attribute.name == "allowzero":  # It matters only to empty tensors.
            attribute.i = 0
    return graph


def _of_graph(model: OnnxModel, options: ModelOptions, device: str | None) -> Forward:
    shape = [fixed_size(size) or TRIAL_SIDE for size in model.session.get_inputs()[0].shape[1:]]
    x = np.random.default_rng(0).random((model.capabilities.fixed_rows or 1, *shape), np.float32)
    try:
        graph = _Graph(model).eval()
        with torch.no_grad():
            copies = graph.outputs(torch.from_numpy(x)).values()
        originals = model.session.run(None, {model.inputs.data.name: x})
        for copied, original in zip(copies, originals, strict=True):
            if np.abs(copied.numpy() - original).max() > TOLERANCE * (np.ptp(original) or 1):
                raise ValueError("the copy gives other outputs")
    except InputError:
        raise
    except Exception as error:  # The converter lacks many operators, and fails in many ways.
        raise InputError(
            f"--surrogate self cannot convert this graph to torch ({describe(error)}). "
            "Give the torch module that it came from as the surrogate."
        ) from error
    pictures, others = (
        _of_module(graph, o, device) for o in (model.inputs.picture_options, options)
    )
    return lambda x, space: (pictures if space.kind == "image" else others)(x, space)


def _past_stages(model: Pipeline, forward: Forward) -> Forward:
    """The model sees what the stages really make; the gradient takes them for a plain resize."""

    def through(x: Any, space: Space) -> Any:
        framing = model.framing_for(space)
        if isinstance(space, ShownScan):
            x, space = space.show(x), space.picture(framing.channels or 1)
        passed = pass_through(x[0].detach().round().numpy().astype(np.uint8), model.stages).pixels
        real = torch.tensor(framing.apply(passed)[None], dtype=torch.float32)
        # Framing a picture of its own coordinates shows where each of the model's pixels lies.
        places = np.dstack(np.meshgrid(*(np.linspace(0, 65535, n) for n in passed.shape[1::-1])))
        grid = framing.resize(places.astype(np.uint16), Image.Resampling.BILINEAR) / 32767.5 - 1
        small = functional.adaptive_avg_pool2d(x.movedim(3, 1), real.shape[1:3])
        smooth = functional.grid_sample(small, x.new_tensor(grid[None]), align_corners=True)
        return forward(real + (smooth - smooth.detach()).movedim(1, 3), space)

    return through
