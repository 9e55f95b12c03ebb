"""A surrogate network, opened up to show its middle features, its last features and its logits."""

import copy
import functools
import math
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pinprick.core.errors import InputError, describe
from pinprick.core.labels import ClassNames
from pinprick.core.space import Array
from pinprick.core.userfile import UserObject
from pinprick.models.local import hubs
from pinprick.models.local.torch_module import device_named
from pinprick.surrogates.networks import Activations, Depth, Pullback, Size
from pinprick.surrogates.smoothing import smooth_gradients
from pinprick.surrogates.views import View

COARSEST_STRIDE = 16
"""Features on a coarser grid than this are too particular to one network to carry over."""
USUAL_SIZE = (224, 224)


class _TappedError(Exception):
    """Ends a forward pass whose middle features are all that is wanted."""


class Backbone:
    """It takes RGB in [0, 1]."""

    def __init__(self, model: Any, device: str | None = None, extent: Size = USUAL_SIZE) -> None:
        """A module of the user's is taken to be made for pictures of the data's own `extent`."""
        self.name, network, self.fixed_size, self.class_names = _open(model, extent)
        self.device = device_named(device)
        # Only a direction is wanted of a surrogate, so half precision loses nothing that counts.
        self.dtype = quickest_dtype(self.device.type)
        self.network = network.to(self.device, self.dtype, memory_format=torch.channels_last)
        self._seen: dict[str, Any] = {}
        self._whole = True
        try:
            middle, last = self._landmarks()
        except RuntimeError as error:
            raise InputError(f"the surrogate {self.name} failed: {describe(error)}") from error
        middle.register_forward_hook(self._keep_middle)
        if last is not None:
            last.register_forward_pre_hook(self._keep_features)

    def look(
        self, picture: Array, view: View, size: Size, depth: Depth = "logits"
    ) -> tuple[Activations, Pullback]:
        x = torch.tensor(picture, dtype=torch.float32, device=self.device, requires_grad=True)
        with torch.enable_grad():
            tensors: Any = self(viewed(x.permute(2, 0, 1)[None], view, size), depth != "middle")

        def pullback(slopes: Activations) -> Array:
            used = [n for n, slope in enumerate(slopes) if slope is not None]
            weights = [x.new_tensor(slopes[n])[None] for n in used]
            (found,) = torch.autograd.grad([tensors[n] for n in used], x, weights)
            return np.ascontiguousarray(found.nan_to_num().cpu())

        values = (tensor[0].numpy(force=True) for tensor in tensors if tensor is not None)
        return Activations(*values), pullback

    def __call__(self, pictures: Any, whole: bool = True) -> Activations:
        """As tensors, for a batch of N x C x H x W."""
        self._seen, self._whole = {}, whole
        try:
            output = _first(self.network(self._prepared(pictures))).flatten(1).float()
        except _TappedError:
            return Activations(self._seen["middle"])
        return Activations(self._seen["middle"], self._seen.get("features", output), output)

    def _prepared(self, pictures: Any) -> Any:
        return pictures.expand(-1, 3, -1, -1).to(self.dtype)

    def _keep_middle(self, module: Any, inputs: Any, output: Any) -> None:
        maps = _first(output).to(torch.float32, copy=True)
        # A transformer lists its places first, and a plain vector has only one.
        self._seen["middle"] = maps.mT if maps.ndim == 3 else torch.atleast_3d(maps).flatten(2)
        if not self._whole:
            raise _TappedError

    def _keep_features(self, module: Any, inputs: Any) -> None:
        self._seen["features"] = inputs[0].flatten(1).float()

    def _landmarks(self) -> tuple[Any, Any]:
        """The middle block, and the linear layer that makes the output, if one does."""
        size, finished = self.fixed_size or USUAL_SIZE, []
        handles = [
            module.register_forward_hook(lambda m, _, output: finished.append((m, _first(output))))
            for module in self.network.modules()
        ]
        with torch.no_grad():
            self.network(self._prepared(torch.zeros(1, 3, *size, device=self.device)))
        for handle in handles:
            handle.remove()
        tensors = [(module, output) for module, output in finished if torch.is_tensor(output)]
        heads = (
            m for m, out in tensors if isinstance(m, torch.nn.Linear) and out is tensors[-1][1]
        )
        return _middle_block(self.network, tensors, size), next(heads, None)


@functools.lru_cache(8)
def published(name: str, device: str | None) -> Backbone:
    """A hub's network is loaded once in a process, however many runs use it."""
    backbone = Backbone(name, device)
    smooth_gradients(backbone.network)
    if (backbone.device.type, backbone.dtype) == ("cpu", torch.bfloat16):
        for module in backbone.network.modules():
            if hasattr(module, "fused_attn"):  # timm's switch for a kernel that is slow here.
                module.fused_attn = False
    return backbone


def quickest_dtype(device_type: str) -> Any:
    has_half = device_type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_half else torch.float32


def viewed(pictures: Any, view: View, size: Size) -> Any:
    grid = functional.affine_grid(pictures.new_tensor([view.matrix]), (1, 1, *size), False)
    grid = grid.expand(len(pictures), -1, -1, -1)
    return functional.grid_sample(pictures, grid, "bilinear", "reflection", align_corners=False)


def _open(model: Any, extent: Size) -> tuple[str, Any, Size | None, ClassNames | None]:
    """The name, the network, the size of its pictures if it takes no other, and its classes."""
    if isinstance(model, str) and model.startswith(("timm:", "hf:")):
        network, card = hubs.load(model)
        size = card.framing.size or extent
        return model, network, None if _free_the_size(network.network) else size, card.class_names
    source = UserObject.find(model) if isinstance(model, str) else None
    network = source.load() if source else model
    if not isinstance(network, torch.nn.Module):
        raise InputError(
            "a surrogate must have gradients: give public, self, timm:NAME, hf:NAME or a torch "
            "module (as file.py:name) that takes RGB in [0, 1]"
        )
    name = source.spec if source else type(network).__qualname__
    return name, copy.deepcopy(network).eval().requires_grad_(False), extent, None


def _free_the_size(network: Any) -> bool:
    """Let a timm network take pictures of any size, and say whether it can."""
    if type(network).__name__ == "VisionTransformer":
        network.dynamic_img_size, embedding = True, network.patch_embed
        embedding.strict_img_size, embedding.flatten, embedding.output_fmt = False, False, "NHWC"
        return True
    return not getattr(network, "pretrained_cfg", {"fixed_input_size": True})["fixed_input_size"]


def _middle_block(network: Any, tensors: list[tuple[Any, Any]], size: Size) -> Any:
    """The last block before the maps get coarse, or else one about two thirds of the way in."""
    maps = [(module, output) for module, output in tensors if output.ndim >= 3] or tensors
    stacks = torch.nn.Sequential | torch.nn.ModuleList
    stacked = {child for m in network.modules() if isinstance(m, stacks) for child in m}
    blocks = [(m, out) for m, out in maps if m in stacked and next(m.children(), None)] or maps
    fine = [m for m, out in blocks if _places(out) >= math.prod(n // COARSEST_STRIDE for n in size)]
    return fine[-1] if 0 < len(fine) < len(blocks) else blocks[len(blocks) * 2 // 3][0]


def _places(output: Any) -> int:
    return math.prod(output.shape[2:] if output.ndim == 4 else output.shape[1:2])


def _first(output: Any) -> Any:
    return output[0] if isinstance(output, tuple | list) and output else output
