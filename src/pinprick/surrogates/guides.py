"""A surrogate fitted to the user's task, and the gradient that it suggests for one input."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pinprick.core.labels import Classes
from pinprick.core.space import Array
from pinprick.surrogates.backbones import Activations, Backbone, Size
from pinprick.surrogates.briefs import Brief, Example
from pinprick.surrogates.heads import FittedHead, Head, OwnHead
from pinprick.surrogates.smoothing import smooth_gradients
from pinprick.surrogates.views import View

VIEW_SIDE, DENSE_VIEW_SIDE = 176, 320
"""A smaller view costs less; at these, the steps that it saves are worth more than its detail."""
ENLARGEMENT = 3
"""ImageNet networks see little in a thumbnail unless it is enlarged."""
PATCH = 16
"""A transformer takes only sides that are multiples of this."""
FITTED_PIXELS = 96 * VIEW_SIDE**2
"""A head is fitted on about a hundred photographs, or on more thumbnails."""
FIRST_LOOK = 16
"""Enough examples to tell whether a network has the user's classes."""
MANY_CLASSES = 30
"""Among so many, any disturbance of the features lands in another class."""
LABEL_WEIGHT = 0.15
"""A margin in logits against a cosine of features, where both are pursued."""
OWN_CLASS_WEIGHT = 0.3
"""Reaching a chosen class owes more to raising it than to lowering the right one."""
MILD_VIGOUR = 0.4
"""Disturbed features are particular to a place, so they are sought through milder views."""
OWN_VIGOUR = 0.15
"""A user's network may never have seen its pictures zoomed, turned or mirrored."""

Gradient = Callable[[Array, np.random.Generator], Array]


class Guide:
    def __init__(self, backbone: Backbone, is_published: bool) -> None:
        self.backbone, self.name, self.is_published = backbone, backbone.name, is_published
        self._fitted: tuple[Sequence[Example], Head | None] | None = None

    def gradient_for(self, brief: Brief) -> Gradient:
        """From a picture in [0, 1] to the gradient of the goal, through a random view each time."""
        clean, size = self._tensor(brief.clean), self._view_size(brief)
        margin, disturbs = (None, True) if brief.is_dense else self._margin(brief, clean, size)
        vigour = MILD_VIGOUR if disturbs else 1.0

        def gradient(picture: Array, rng: np.random.Generator) -> Array:
            x, view = self._tensor(picture).requires_grad_(), self._view(rng, vigour)
            with torch.no_grad():
                before = disturbs and self.backbone(view(clean, size), whole=False)
            with torch.enable_grad():
                seen = self.backbone(view(x, size), whole=margin is not None)
                gain = margin(seen) * LABEL_WEIGHT if margin else 0
                if before:
                    gain -= torch.cosine_similarity(seen.middle, before.middle).mean()
                (found,) = torch.autograd.grad(gain, x)
            return np.ascontiguousarray(found[0].nan_to_num().permute(1, 2, 0).cpu())

        return gradient

    def _view(self, rng: np.random.Generator, vigour: float) -> View:
        if self.is_published:
            return View.draw(rng, vigour=vigour)
        return View.draw(rng, vigour=OWN_VIGOUR, mirrors=False)

    def _margin(
        self, brief: Brief, clean: Any, size: Size
    ) -> tuple[Callable[[Activations], Any], bool]:
        """What to raise, and whether to disturb the middle features as well."""
        with torch.no_grad():
            seen = self.backbone(View()(clean, size))
        head = self._head(brief.examples, size) if brief.away or brief.toward else None
        away, toward = (
            [i for label in labels if head and (i := head.index(label)) is not None]
            for labels in (brief.away, brief.toward)
        )
        if head and toward:
            return lambda now: _toward(head.scores(now)[0], toward, away), False
        if head and away:
            scores = head.scores(seen)[0]
            weakest = min(away, key=scores.__getitem__)  # Of several tags, one is enough.
            return lambda now: _away(head.scores(now)[0], weakest), len(scores) > MANY_CLASSES
        if seen.logits.shape[1] > 1 and (brief.away or brief.toward):
            return lambda now: _away(now.logits[0], int(seen.logits.argmax())), True
        weight = -1 / LABEL_WEIGHT
        return lambda now: weight * torch.cosine_similarity(now.features, seen.features)[0], True

    def _head(self, examples: Sequence[Example], size: Size) -> Head | None:
        """Fitted at first use, and kept for as long as the examples are the same."""
        if self._fitted is None or self._fitted[0] is not examples:
            self._fitted = examples, self._fit(examples[: FITTED_PIXELS // math.prod(size)], size)
        return self._fitted[1]

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _fit(self, examples: Sequence[Example], size: Size) -> Head | None:
        labels, features = [example.classes for example in examples], []
        for start in range(0, len(examples), FIRST_LOOK):
            pictures = (self._tensor(e.picture / 255) for e in examples[start : start + FIRST_LOOK])
            seen = self.backbone(torch.cat([_resized(picture, size) for picture in pictures]))
            own = OwnHead(Classes(self.backbone.class_names, seen.logits.shape[1]))
            if not start and own.fits(seen.logits, labels[:FIRST_LOOK]):
                return own
            features.append(seen.features)
        return FittedHead(torch.cat(features), labels) if len(set(labels)) > 1 else None

    def _view_size(self, brief: Brief) -> Size:
        height, width = brief.clean.shape[:2]
        side = math.sqrt(height * width)
        zoom = min(ENLARGEMENT, (DENSE_VIEW_SIDE if brief.is_dense else VIEW_SIDE) / side)
        free = tuple(max(2, round(n * zoom / PATCH)) * PATCH for n in (height, width))
        return self.backbone.fixed_size or free

    def _tensor(self, picture: Array) -> Any:
        values = torch.tensor(picture, dtype=torch.float32, device=self.backbone.device)
        return values.permute(2, 0, 1)[None]


def open_guide(model: Any, device: str | None, extent: Size) -> Guide:
    """A hub's network is loaded once in a process, however many runs use it."""
    if isinstance(model, str) and model.startswith(("timm:", "hf:")):
        return Guide(_published(model, device), is_published=True)
    return Guide(Backbone(model, device, extent), is_published=False)


@functools.lru_cache(8)
def _published(name: str, device: str | None) -> Backbone:
    backbone = Backbone(name, device)
    smooth_gradients(backbone.network)
    return backbone


def _away(scores: Any, own: int) -> Any:
    others = torch.cat([scores[:own], scores[own + 1 :]])
    return (others.logsumexp(0) if len(others) else 0) - scores[own]


def _toward(scores: Any, wanted: list[int], own: list[int]) -> Any:
    return scores[wanted].logsumexp(0) - OWN_CLASS_WEIGHT * scores[own].sum()


def _resized(picture: Any, size: Size) -> Any:
    return functional.interpolate(picture, size, mode="bilinear", antialias=True).expand(
        1, 3, *size
    )
