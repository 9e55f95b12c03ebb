"""Local networks whose gradients stand in for those of the model under test."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pinprick.core.errors import InputError
from pinprick.core.extras import require
from pinprick.core.settings import ModelOptions
from pinprick.core.space import Array, Space
from pinprick.models.base import Model
from pinprick.surrogates import scouts
from pinprick.surrogates.guides import Guide

if TYPE_CHECKING:
    from pinprick.surrogates.own import OwnNetwork

PUBLIC = (
    "timm:resnet34.tv_in1k",
    "timm:vit_small_patch16_224.augreg_in21k_ft_in1k",
    "timm:convnext_tiny.fb_in1k",
)
"""They join the scouts. The cheapest is first."""
SELF = "self"


class Surrogates:
    """Loaded here, so that a bad one is refused before any query; and again in each worker."""

    def __init__(
        self, given: list[Any], model: Model, options: ModelOptions, device: str | None
    ) -> None:
        require("torch", "torch")
        named = [os.fspath(one) if isinstance(one, os.PathLike) else one for one in given]
        self.model, self.options, self.device = model if SELF in named else None, options, device
        others = (PUBLIC if one == "public" else [one] for one in named if one != SELF)
        self.networks = [network for group in others for network in group]
        self.has_scouts = "public" in named
        self.extent: tuple[int, ...] = ()
        self.names: list[str] = []

    def load(self, row: Array, space: Space) -> None:
        if self.networks and (len(space.extent) != 2 or space.channels not in (1, 3)):
            raise InputError(f"--surrogate needs pictures, not inputs of shape {space.shape}")
        if self.own:
            self.own.check(row, space)
        self.extent = space.extent
        self.names = [SELF] * bool(self.own) + list(self.guides)

    @cached_property
    def guides(self) -> dict[str, Guide]:
        """By name. Modules of one class share theirs, so they are numbered."""
        from pinprick.surrogates.backbones import Backbone, published

        guides = scouts.guides() if self.has_scouts else {}
        for number, network in enumerate(self.networks, 1):
            if isinstance(network, str) and network.startswith(("timm:", "hf:")):
                guide = Guide(published(network, self.device), is_published=True)
            else:
                guide = Guide(Backbone(network, self.device, self.extent), is_published=False)
            guides[f"{guide.name} {number}" if guide.name in guides else guide.name] = guide
        return guides

    @cached_property
    def own(self) -> OwnNetwork | None:
        from pinprick.surrogates.own import OwnNetwork

        return OwnNetwork(self.model, self.options, self.device) if self.model else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("guides", "own")}
