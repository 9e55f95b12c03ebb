"""A surrogate network, and the gradient that disturbs its features and its answer."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pinprick.core.errors import InputError, describe
from pinprick.core.space import Array
from pinprick.core.userfile import UserObject
from pinprick.models.local import hubs
from pinprick.models.local.torch_module import device_named

LABEL_WEIGHT = 0.15
JITTER, NOISE = 0.15, 0.008
COARSEST_STRIDE = 16


class _TappedError(Exception):
    """Ends a forward pass whose features are all that is wanted."""


class Guide:
    def __init__(self, model: Any, device: str | None, extent: tuple[int, ...]) -> None:
        self.size = extent
        if isinstance(model, str) and model.startswith(("timm:", "hf:")):
            network, card = hubs.load(model)
            self.size, self.name = card.framing.size or extent, model
        else:
            source = UserObject.find(model) if isinstance(model, str) else None
            network = source.load() if source else model
            if not isinstance(network, torch.nn.Module):
                raise InputError(
                    "a surrogate must have gradients: give public, timm:NAME, hf:NAME or a torch "
                    "module (as file.py:name) that takes RGB in [0, 1]"
                )
            self.name = source.spec if source else type(network).__qualname__
            network = copy.deepcopy(network).eval().requires_grad_(False)
        self.device = device_named(device)
        # Only a direction is wanted of a surrogate, so half precision loses nothing that counts.
        self.half = self.device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
        self.dtype = torch.bfloat16 if self.half else torch.float32
        self.network = network.to(self.device, self.dtype, memory_format=torch.channels_last)
        try:
            self._middle_block().register_forward_hook(self._tap)
        except RuntimeError as error:
            raise InputError(f"the surrogate {self.name} failed: {describe(error)}") from error

    def answer(self, picture: Array) -> int | None:
        """Its class for a picture, if it is a classifier."""
        with torch.no_grad():
            scores = self._run(self._framed(self._tensor(picture), None), whole=True)[1]
        classifies = torch.is_tensor(scores) and scores.ndim == 2 and scores.shape[1] > 1
        return int(scores.argmax()) if classifies else None

    def gradient(
        self, picture: Array, clean: Array, answer: int | None, rng: np.random.Generator
    ) -> Array:
        """Through a random shift, zoom and noise, so as to find what any network would mind."""
        zoom = 1 + rng.uniform(-JITTER, JITTER)
        view = [
            [zoom, 0, rng.uniform(-JITTER, JITTER) / 2],
            [0, zoom, rng.uniform(-JITTER, JITTER) / 2],
        ]
        noise = self._tensor(NOISE * rng.standard_normal(picture.shape, dtype=np.float32))
        with torch.no_grad():
            reference = self._run(self._framed(self._tensor(clean), view), whole=False)[0]
        with torch.enable_grad():
            x = self._tensor(picture).requires_grad_()
            features, scores = self._run(self._framed(x + noise, view), whole=answer is not None)
            axis = 1 if features.ndim == 4 else -1
            damage = -torch.cosine_similarity(features.float(), reference.float(), axis).mean()
            if answer is not None:
                others = torch.cat([scores[0, :answer], scores[0, answer + 1 :]]).float()
                damage = damage + LABEL_WEIGHT * (others.logsumexp(0) - scores[0, answer])
            (gradient,) = torch.autograd.grad(damage, x)
        return np.ascontiguousarray(gradient[0].nan_to_num().permute(1, 2, 0).cpu())

    def _tensor(self, picture: Array) -> Any:
        return torch.tensor(picture, dtype=torch.float32, device=self.device).permute(2, 0, 1)[None]

    def _framed(self, x: Any, view: list[list[float]] | None) -> Any:
        matrix = torch.tensor([view or [[1, 0, 0], [0, 1, 0]]], dtype=x.dtype, device=x.device)
        grid = functional.affine_grid(matrix, (1, 3, *self.size), align_corners=False)
        x = functional.grid_sample(x, grid, padding_mode="reflection", align_corners=False)
        return x.expand(-1, 3, -1, -1).to(self.dtype, memory_format=torch.channels_last)

    def _run(self, x: Any, whole: bool) -> tuple[Any, Any]:
        self._whole = whole
        try:
            scores = self.network(x)
        except _TappedError:
            scores = None
        return self._features, scores

    def _tap(self, module: Any, inputs: Any, output: Any) -> None:
        self._features = _first(output).clone()
        if not self._whole:
            raise _TappedError

    def _middle_block(self) -> Any:
        """The last block before the maps get coarse, or else one about two thirds of the way in."""
        finished: list[tuple[Any, Any]] = []
        handles = [
            module.register_forward_hook(lambda m, _, output: finished.append((m, _first(output))))
            for module in self.network.modules()
        ]
        with torch.no_grad():
            self.network(self._framed(torch.zeros(1, 3, 8, 8, device=self.device), None))
        for handle in handles:
            handle.remove()
        tensors = [(m, out) for m, out in finished if torch.is_tensor(out)]
        maps = [(m, out) for m, out in tensors if out.ndim >= 3] or tensors
        stacks = torch.nn.Sequential | torch.nn.ModuleList
        stacked = {child for m in self.network.modules() if isinstance(m, stacks) for child in m}
        blocks = [
            (m, out) for m, out in maps if m in stacked and any(True for _ in m.children())
        ] or maps
        for index, (_, out) in enumerate(blocks):
            if (
                index
                and out.ndim == 4
                and math.prod(out.shape[2:]) * COARSEST_STRIDE**2 < 0.9 * math.prod(self.size)
            ):
                return blocks[index - 1][0]
        return blocks[len(blocks) * 2 // 3][0]


def _first(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) and output else output
