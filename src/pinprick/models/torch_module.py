"""A torch module. By default, pictures reach it as N x C x H x W floats in [0, 1]."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
import torch

from pinprick.errors import InputError
from pinprick.models.base import Model
from pinprick.models.tensors import Scaling, TensorSpec
from pinprick.settings import Settings
from pinprick.space import Array, Space


class TorchModel(Model):
    reopenable = False
    takes_floats = True
    batch_size = 8
    _live = ("_borrowed", "_turn")

    def __init__(self, module: Any, settings: Settings) -> None:
        super().__init__(settings)
        self.module, self.name = module, type(module).__qualname__
        self.framing = TensorSpec.declared("float32", None, self.inputs).framing
        weights = [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
        self.home = weights[0].device if weights else torch.device("cpu")
        self.dtype = weights[0].dtype if weights else torch.float32
        self.device = device_named(self.execution.device) if self.execution.device else self.home
        self.runtime = f"torch ({self.device.type})"
        if self.device.type == "cuda":
            # One batch is prepared and uploaded while the other runs.
            self.batch_size, self.concurrency = 128, 2

    @cached_property
    def _borrowed(self) -> list[tuple[Any, bool]]:
        modes = [(part, part.training) for part in self.module.modules()]
        for part, _ in modes:
            part.training = False
        if self.device != self.home:
            self.module.to(self.device)
        return modes

    @cached_property
    def _turn(self) -> threading.Lock:
        return threading.Lock()

    def call(self, batch: Array, space: Space) -> Any:
        # Bytes cross to the device, and become floats there.
        x = torch.from_numpy(batch.astype(np.int32) if batch.dtype == np.uint16 else batch)
        x = x.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else x
        with self._turn, torch.no_grad():
            self._borrowed  # noqa: B018 (takes the module over at first use)
            return self.module(self._normalised(x.to(self.device), space))

    def _normalised(self, x: Any, space: Space) -> Any:
        axis = None if space.channel_axis is None else space.channel_axis + 1
        if space.kind == "image" and x.ndim == 4:
            x, axis = x.movedim(axis, 1), 1
        scaling = Scaling.of(self.inputs, space)
        x = x.flip(axis) if scaling.reverse and axis is not None else x
        exact = np.float64 if self.dtype == torch.float64 else np.float32
        gain, offset = (
            torch.from_numpy(a).to(x.device) for a in scaling.along(axis, x.ndim, exact)
        )
        return (x.contiguous() * gain + offset).to(self.dtype)

    def close(self) -> None:
        if modes := vars(self).pop("_borrowed", None):
            for part, training in modes:
                part.training = training
            if self.device != self.home:
                self.module.to(self.home)


def device_named(name: str | None) -> Any:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        raise InputError(f"--device {name} is no device; try cpu, cuda or cuda:1") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {name}: torch sees no such GPU")
    return device
