"""A .pt2 file from `torch.export.save`. Loading one unpickles it, so it is trusted as code is."""

import io
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch.export.passes import move_to_device_pass

from pinprick.core.errors import InputError, describe
from pinprick.core.settings import ModelOptions
from pinprick.models.base import Model, Request, naming_input_shape
from pinprick.models.local.graph import GraphInputs, Input, check_file
from pinprick.models.local.torch_module import device_named, full_precision


class ExportedModel(Model):
    _live = ("program", "module")

    def __init__(self, path: Path, options: ModelOptions, device: str | None) -> None:
        check_file(path)
        self.path, self.content = path.resolve(), path.read_bytes()
        self.device = device_named(device)
        examples = {node.name: node.meta.get("val") for node in self.program.graph.nodes}
        names = self.program.graph_signature.user_inputs
        arguments: dict[str, Any] = {name: examples.get(name) for name in names}
        if not all(map(torch.is_tensor, arguments.values())):
            raise InputError(f"{path.name} takes more than tensors; wrap it in a function")
        self.dtypes = {name: example.dtype for name, example in arguments.items()}
        declared = [
            Input(name, _numpy_type(example.dtype), [str(size) for size in example.shape])
            for name, example in arguments.items()
        ]
        self.inputs = GraphInputs(declared, options, path.name)
        runtime = f"torch ({self.device.type})"
        capabilities = self.inputs.capabilities(self.path, runtime, [self.content])
        self.capabilities = replace(
            capabilities, batch_size=128 if self.device.type == "cuda" else 8
        )

    def predict(self, request: Request) -> Any:
        feed = self.inputs.feed(request)
        tensors = [torch.from_numpy(feed[n]).to(self.device, t) for n, t in self.dtypes.items()]
        positional, named = self.program.call_spec.in_spec.unflatten(tensors)
        with torch.no_grad(), full_precision(), naming_input_shape(request, self.capabilities):
            return self.module(*positional, **named)

    @cached_property
    def program(self) -> Any:
        try:
            return torch.export.load(io.BytesIO(self.content))
        except Exception as error:  # Archives and their graphs fail in many ways.
            raise InputError(
                f"cannot load {self.path.name} as a program from torch.export: {describe(error)}"
            ) from error

    @cached_property
    def module(self) -> Any:
        return move_to_device_pass(self.program, self.device).module()


def _numpy_type(dtype: Any) -> str:
    return str(torch.float32 if dtype == torch.bfloat16 else dtype).removeprefix("torch.")
