"""Local networks whose gradients stand in for those of the model under test."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pinprick.core.errors import InputError
from pinprick.core.extras import require
from pinprick.core.space import Space

if TYPE_CHECKING:
    from pinprick.surrogates.gradients import Guide

PUBLIC = (
    "timm:resnet18.tv_in1k",
    "timm:resnet34.tv_in1k",
    "timm:densenet121.tv_in1k",
    "timm:convnext_tiny.fb_in1k",
    "timm:vit_small_patch16_224.augreg_in21k_ft_in1k",
)


class Surrogates:
    def __init__(self, models: list[Any], device: str | None, space: Space) -> None:
        if len(space.extent) != 2 or space.channels not in (1, 3):
            raise InputError(f"--surrogate needs pictures, not inputs of shape {space.shape}")
        require("torch", "torch")
        named = (os.fspath(m) if isinstance(m, os.PathLike) else m for m in models)
        self.models = [one for m in named for one in (PUBLIC if m == "public" else [m])]
        self.device, self.extent = device, space.extent
        self.names = [guide.name for guide in self.guides]

    @cached_property
    def guides(self) -> "list[Guide]":
        from pinprick.surrogates.gradients import Guide

        return [Guide(model, self.device, self.extent) for model in self.models]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "guides"}
