"""What a surrogate network offers, whichever library runs it."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from pinprick.core.labels import ClassNames
from pinprick.core.space import Array
from pinprick.surrogates.views import View

STEEPNESS = 2.0
"""Of a smoothed ReLU's slope from 0 to 1, for each standard deviation of a layer's values."""
BRANCH_SHARE = 0.7
"""Of its gradient, that a residual branch passes on. What takes the shortcuts carries over best."""

type Size = tuple[int, ...]
type Depth = Literal["middle", "features", "logits"]
"""The last of the activations that is wanted. Slopes may be along it and along the middle."""


class Activations(NamedTuple):
    """A network's values for one picture, or the slope of some gain along each of them."""

    middle: Array | None = None
    """C x places."""
    features: Array | None = None
    """A late summary of the whole picture, to which a head can be fitted."""
    logits: Array | None = None


type Pullback = Callable[[Activations], Array]
"""From a gain's slopes along the activations to its gradient in the picture."""


class Network(Protocol):
    name: str
    fixed_size: Size | None
    class_names: ClassNames | None

    def look(
        self, picture: Array, view: View, size: Size, depth: Depth = "logits"
    ) -> tuple[Activations, Pullback]:
        """The picture is H x W x C, from 0 to 1. What lies beyond `depth` may be left out."""
