"""What a surrogate network offers, whichever library runs it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from pinprick.core.labels import ClassNames
from pinprick.core.space import Array
from pinprick.surrogates.views import View

STEEPNESS = 3.0
"""Of a smoothed ReLU's slope from 0 to 1, for each standard deviation of a layer's values."""

type Size = tuple[int, ...]


class Activations(NamedTuple):
    """A network's values for one picture, or the slope of some gain along each of them."""

    middle: Array | None = None
    """C x places."""
    features: Array | None = None
    """What the last layer is given, or else the output itself."""
    logits: Array | None = None


type Pullback = Callable[[Activations], Array]
"""From a gain's slopes along the activations to its gradient in the picture."""


class Network(Protocol):
    name: str
    fixed_size: Size | None
    class_names: ClassNames | None

    def look(
        self, picture: Array, view: View, size: Size, whole: bool = True
    ) -> tuple[Activations, Pullback]:
        """The picture is H x W x C, from 0 to 1. Unless `whole`, it stops at the middle."""
