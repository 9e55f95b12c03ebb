"""The user's classes as a surrogate sees them: by its own last layer, or by a fitted one."""

import contextlib
from collections.abc import Sequence
from typing import Any, Protocol

import torch

from pinprick.core.errors import InputError
from pinprick.core.labels import Classes, Label, plain
from pinprick.surrogates.backbones import Activations

LEAST_AGREEMENT = 0.3
"""A network that names so many of the examples rightly has the user's classes, in their order."""
RIDGE = 1.0
"""Against the features' mean square. Less fits the examples better, and carries over worse."""
SHARPNESS = 8.0
"""Makes a fitted head's scores, which are about 0 or 1, as far apart as logits."""


class Head(Protocol):
    def index(self, label: Label) -> int | None: ...

    def scores(self, seen: Activations) -> Any: ...


class OwnHead:
    def __init__(self, classes: Classes) -> None:
        self.classes = classes

    def index(self, label: Label) -> int | None:
        with contextlib.suppress(InputError):
            return int(self.classes.find(label))
        return None

    def scores(self, seen: Activations) -> Any:
        return seen.logits

    def fits(self, logits: Any, labels: Sequence[tuple[Label, ...]]) -> bool:
        pairs = zip(logits.argmax(1).tolist(), labels, strict=True)
        hits = [answer for answer, own in pairs if answer in map(self.index, own)]
        # A network that always gives one answer agrees with a class by accident.
        varied = len(set(hits)) > 1 or len(set(labels)) == 1
        return logits.shape[1] > 1 and varied and len(hits) >= LEAST_AGREEMENT * len(labels)


class FittedHead:
    """Ridge regression from the last features to the classes, solved among the examples."""

    def __init__(self, features: Any, labels: Sequence[tuple[Label, ...]]) -> None:
        keys = [set(map(plain, own)) for own in labels]
        self.indices = {key: index for index, key in enumerate(sorted(set().union(*keys)))}
        wanted = features.new_tensor([[key in own for key in self.indices] for own in keys])
        self.mean = features.mean(0)
        centred = features - self.mean
        kernel = centred @ centred.T
        kernel.diagonal().add_(RIDGE * kernel.diagonal().mean() + 1e-12)
        self.weights = SHARPNESS * centred.T @ torch.linalg.solve(kernel, wanted - wanted.mean(0))

    def index(self, label: Label) -> int | None:
        return self.indices.get(plain(label))

    def scores(self, seen: Activations) -> Any:
        return (seen.features - self.mean) @ self.weights
