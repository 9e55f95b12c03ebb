"""A torch module. By default, pictures reach it as N x C x H x W floats in [0, 1]."""

import contextlib
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch

from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions
from pinprick.core.space import Space
from pinprick.models.base import Capabilities, Model, Request, naming_input_shape
from pinprick.models.tensors import Scaling, TensorSpec


class TorchModel(Model):
    _live = ("_borrowed", "_turn")

    def __init__(self, module: Any, options: ModelOptions, device: str | None) -> None:
        self.module, self.options = module, options
        weights = [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
        self.home = weights[0].device if weights else torch.device("cpu")
        self.dtype = weights[0].dtype if weights else torch.float32
        self.device = device_named(device) if device else self.home
        on_gpu = self.device.type == "cuda"
        self.spec = TensorSpec.declared("float32", None, options)
        self.capabilities = Capabilities(
            name=type(module).__qualname__,
            runtime=f"torch ({self.device.type})",
            reopenable=False,
            framing=self.spec.framing,
            takes_floats=True,
            scales_pictures=True,
            batch_size=128 if on_gpu else 8,
            concurrency=2 if on_gpu else 1,  # One batch is uploaded while the other runs.
        )

    def predict(self, request: Request) -> Any:
        batch = request.batch
        # Bytes cross to the device, and become floats there.
        x = torch.from_numpy(batch.astype(np.int32) if batch.dtype == np.uint16 else batch)
        x = x.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else x
        with self._turn, torch.no_grad(), full_precision():
            self._borrowed  # noqa: B018 (takes the module over at first use)
            x = self.normalised(x.to(self.device), request.space)
            with naming_input_shape(request, self.capabilities):
                return self.module(x)

    def close(self) -> None:
        if borrowed := vars(self).pop("_borrowed", None):
            borrowed.close()

    @cached_property
    def _borrowed(self) -> contextlib.ExitStack:
        """Put the module in eval mode and on the device. Closing the result undoes both."""
        modes = [(part, part.training) for part in self.module.modules()]

        def restore() -> None:
            # A module may override `train`, so it is called; parents come before their children.
            for part, training in modes:
                if part.training != training:
                    part.train(training)
            if self.device != self.home:
                self.module.to(self.home)

        self.module.eval()
        if self.device != self.home:
            self.module.to(self.device)
        (undo := contextlib.ExitStack()).callback(restore)
        return undo

    @cached_property
    def _turn(self) -> threading.Lock:
        return threading.Lock()

    def normalised(self, x: Any, space: Space) -> Any:
        axis = None if space.channel_axis is None else space.channel_axis + 1
        if (space.kind == "image" or space.is_raster) and x.ndim == 4:
            x, axis = x.movedim(axis, 1), 1
        scaling = Scaling.of(self.options, space)
        x = x.flip(axis) if scaling.reverse and axis is not None else x
        exact = np.float64 if self.dtype == torch.float64 else np.float32
        gain, offset = (
            torch.from_numpy(a).to(x.device) for a in scaling.along(axis, x.ndim, exact)
        )
        x = (x.contiguous() * gain + offset).to(self.dtype)
        return x.reshape(len(x), *self.spec.fitted(x.shape[1:])) if x.ndim < 4 else x


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Recent GPUs run float32 convolutions in TF32 by default, which would test another model."""
    switches = (torch.backends.cudnn, torch.backends.cuda.matmul)
    before = [switch.allow_tf32 for switch in switches]
    for switch in switches:
        switch.allow_tf32 = False
    try:
        yield
    finally:
        for switch, allowed in zip(switches, before, strict=True):
            switch.allow_tf32 = allowed


def device_named(name: str | None) -> Any:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        raise InputError(f"--device {name} is no device; try cpu, cuda or cuda:1") from None
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {name}: torch sees no such GPU")
    return device
