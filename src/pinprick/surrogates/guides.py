"""A surrogate fitted to the user's task, and the gradient that it suggests for one input."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pinprick.core.space import Array
from pinprick.surrogates.briefs import Brief, Example
from pinprick.surrogates.heads import FittedHead, Head, OwnHead
from pinprick.surrogates.networks import Activations, Depth, Network, Size
from pinprick.surrogates.views import View

VIEW_SIDE, DENSE_VIEW_SIDE = 224, 320
"""A smaller view costs less, but its textures then come out at the wrong scale for the model."""
LEAST_SIDE = 64
"""A thumbnail is enlarged to this. Any other picture does best at the scale that the model sees."""
STRIDE = 32
"""The sides of a view are multiples of this, as a network's coarsest maps need."""
FITTED_PIXELS, MOST_FITTED = 96 * VIEW_SIDE**2, 300
"""A head is fitted on about a hundred photographs, or on more small pictures."""
FIRST_LOOK = 16
"""Enough examples to tell whether a network has the user's classes."""
MANY_CLASSES = 30
"""Among so many, any disturbance of the features lands in another class."""
LIKELY = 20
"""The right one of a thousand classes is nearly always among so many of a network's best."""
LABEL_WEIGHT = 0.15
"""A margin in logits against a cosine of features, where both are pursued."""
OWN_CLASS_WEIGHT = 0.3
"""Reaching a chosen class owes more to raising it than to lowering the right one."""
VIGOUR = 1.0
MILD_VIGOUR, DENSE_VIGOUR = 0.4, 0.15
"""Among many classes, and for places, what works is less general, so the views are milder."""
OWN_VIGOUR = 0.15
"""A user's network may never have seen its pictures zoomed, turned or mirrored."""

type Gradient = Callable[[Array, np.random.Generator], Array]


class Tactic(NamedTuple):
    gain: Callable[[Activations], Activations]
    """Something to raise, given as its slopes at these activations."""
    depth: Depth
    vigour: float
    disturbs: bool
    """Whether the middle features are pushed away from the clean picture's as well."""


class Guide:
    def __init__(self, network: Network, is_published: bool) -> None:
        self.network, self.name, self.is_published = network, network.name, is_published
        self._fitted: tuple[Sequence[Example], Head | None] | None = None

    def gradient_for(self, brief: Brief) -> Gradient:
        """From a picture in [0, 1] to the gradient of the goal, through a random view each time."""
        size, look = self._view_size(brief.clean, brief.is_dense), self.network.look
        tactic = self._tactic(brief, size)

        def gradient(picture: Array, rng: np.random.Generator) -> Array:
            view = self._view(rng, tactic.vigour)
            seen, pullback = look(picture, view, size, tactic.depth)
            slopes = tactic.gain(seen)
            if tactic.disturbs:
                before, _ = look(brief.clean, view, size, "middle")
                slopes = slopes._replace(middle=_apart(seen.middle, before.middle))
            return pullback(slopes)

        return gradient

    def _view(self, rng: np.random.Generator, vigour: float) -> View:
        if self.is_published:
            return View.draw(rng, vigour=vigour)
        return View.draw(rng, vigour=OWN_VIGOUR, mirrors=False)

    def _tactic(self, brief: Brief, size: Size) -> Tactic:
        if brief.is_dense:
            return Tactic(lambda _: Activations(), "middle", DENSE_VIGOUR, disturbs=True)
        has_classes = bool(brief.away or brief.toward)
        head = self._head(brief.examples) if has_classes else None
        away, toward = (
            [i for label in labels if head and (i := head.index(label)) is not None]
            for labels in (brief.away, brief.toward)
        )
        if head and toward:
            return _raising(head, partial(_toward, toward, away))
        if head and len(away) == 1:
            return _lowering(head, away[0], brief)
        seen, _ = self.network.look(brief.clean, View(), size)
        if head and away:  # Of several tags, one is enough.
            return _lowering(head, min(away, key=head.scores(seen).__getitem__), brief)
        if has_classes and (own := _own_head(self.network, seen)):
            # The model's class is surer than the network's, if they number their classes alike.
            likely = np.argsort(-own.scores(seen))[:LIKELY].tolist()
            answer = next((index for index in likely if index in brief.away), likely[0])
            return _raising(own, partial(_away, answer), MILD_VIGOUR, _is_foreign(own, brief))

        def drift(now: Activations) -> Activations:
            return Activations(features=_apart(now.features, seen.features))

        return Tactic(drift, "features", MILD_VIGOUR, disturbs=True)

    def _head(self, examples: Sequence[Example]) -> Head | None:
        """Fitted at first use, and kept for as long as the examples are the same."""
        if self._fitted is None or self._fitted[0] is not examples:
            pictures = [example for example in examples if example.picture.shape[2] in (1, 3)]
            self._fitted = examples, self._fit(pictures) if pictures else None
        return self._fitted[1]

    def _fit(self, examples: Sequence[Example]) -> Head | None:
        size = self._view_size(examples[0].picture)
        examples = examples[: min(MOST_FITTED, FITTED_PIXELS // math.prod(size))]
        labels = [example.classes for example in examples]

        @cache
        def look(number: int) -> Activations:
            picture = examples[number].picture / np.float32(255)
            depth: Depth = "logits" if number < FIRST_LOOK else "features"
            return self.network.look(picture, View(), size, depth)[0]

        own, first = _own_head(self.network, look(0)), labels[:FIRST_LOOK]
        if own and own.fits(map(look, range(len(first))), first):
            return own
        if len(set(labels)) == 1:
            return None
        return FittedHead(np.array([look(n).features for n in range(len(labels))]), labels)

    def _view_size(self, picture: Array, is_dense: bool = False) -> Size:
        height, width = picture.shape[:2]
        side = math.sqrt(height * width)
        zoom = min(max(side, LEAST_SIDE), DENSE_VIEW_SIDE if is_dense else VIEW_SIDE) / side
        free = tuple(max(1, round(n * zoom / STRIDE)) * STRIDE for n in (height, width))
        return self.network.fixed_size or free


def _own_head(network: Network, seen: Activations) -> OwnHead | None:
    count = 0 if seen.logits is None else len(seen.logits)
    return OwnHead(network.class_names, count) if count > 1 else None


def _lowering(head: Head, index: int, brief: Brief) -> Tactic:
    if head.count <= MANY_CLASSES:
        return _raising(head, partial(_away, index))
    return _raising(head, partial(_away, index), MILD_VIGOUR, _is_foreign(head, brief))


def _is_foreign(head: Head, brief: Brief) -> bool:
    """A network that has the model's own classes gains nothing by disturbing its features."""
    return not isinstance(head, OwnHead) or head.count != brief.class_count


def _raising(
    head: Head, slopes: Callable[[Array], Array], vigour: float = VIGOUR, disturbs: bool = False
) -> Tactic:
    def gain(seen: Activations) -> Activations:
        return head.pullback(LABEL_WEIGHT * slopes(head.scores(seen)))

    return Tactic(gain, head.depth, vigour, disturbs)


def _away(own: int, scores: Array) -> Array:
    """The slopes of the other classes' soft maximum, less the score of the input's own."""
    slopes = _shares(scores, [index for index in range(len(scores)) if index != own])
    slopes[own] = -1
    return slopes


def _toward(wanted: list[int], own: list[int], scores: Array) -> Array:
    slopes = _shares(scores, wanted)
    slopes[own] -= OWN_CLASS_WEIGHT
    return slopes


def _shares(scores: Array, among: list[int]) -> Array:
    """A softmax among these classes alone."""
    shares = np.zeros_like(scores)
    shares[among] = np.exp(scores[among] - scores[among].max(initial=-np.inf))
    return np.asarray(shares / max(1, shares.sum()))


def _apart(now: Array | None, before: Array | None) -> Array:
    """The slopes that lower the mean cosine of two sets of vectors, which are columns."""
    assert now is not None and before is not None
    length, other = (np.linalg.norm(vectors, axis=0) + 1e-8 for vectors in (now, before))
    now, before = now / length, before / other
    return np.asarray(((now * before).sum(axis=0) * now - before) / (length * length.size))
