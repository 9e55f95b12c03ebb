"""Candidates from the gradients of local networks, in the hope that they carry over."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pinprick.attacks.patterns import normalised
from pinprick.errors import InputError
from pinprick.extras import require
from pinprick.space import Array, Space

if TYPE_CHECKING:
    from pinprick.attacks.base import Target
    from pinprick.models.gradients import Guide

PUBLIC = (
    "timm:resnet18.tv_in1k",
    "timm:resnet34.tv_in1k",
    "timm:densenet121.tv_in1k",
    "timm:convnext_tiny.fb_in1k",
    "timm:vit_small_patch16_224.augreg_in21k_ft_in1k",
)
STEPS_A_QUERY = 4
MOMENTUM = 0.7
RATE = 0.5


class Surrogates:
    def __init__(self, models: tuple[Any, ...], device: str | None, space: Space) -> None:
        if len(space.extent) != 2 or space.channels not in (1, 3):
            raise InputError(f"--surrogate needs pictures, not inputs of shape {space.shape}")
        require("torch", "torch")
        named = (os.fspath(m) if isinstance(m, os.PathLike) else m for m in models)
        self.models = [one for m in named for one in (PUBLIC if m == "public" else [m])]
        self.device, self.extent = device, space.extent
        self.names = [guide.name for guide in self.guides]

    @cached_property
    def guides(self) -> "list[Guide]":
        from pinprick.models.gradients import Guide

        return [Guide(model, self.device, self.extent) for model in self.models]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "guides"}


def transfer(target: "Target") -> Iterator[Array]:
    """Directions from momentum ascent on every surrogate at once, each a few steps on."""
    assert target.surrogates is not None
    ball, space, guides = target.ball, target.space, target.surrogates.guides
    clean = (target.x - space.low) / space.span
    # A surrogate is pushed off its own answer, so its classes need not be the target's.
    answers = [guide.answer(clean) if target.clean.label is not None else None for guide in guides]
    direction = 0.3 * target.noise()
    momentum = np.zeros_like(direction)
    while True:
        for _ in range(STEPS_A_QUERY):
            point = (ball.fill(direction) - space.low) / space.span
            gradient = sum(
                normalised(guide.gradient(point, clean, answer, target.rng))
                for guide, answer in zip(guides, answers, strict=True)
            )
            momentum = MOMENTUM * momentum + gradient
            direction = direction + RATE * normalised(momentum)
            if ball.norm == "linf":
                direction = direction.clip(-1, 1)
            else:
                direction /= max(1.0, float(direction.std()))
        yield direction
