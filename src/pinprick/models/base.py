"""What the engine needs of a model: what it can do, and one way to ask it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pinprick.core.errors import InputError, SampleError, describe
from pinprick.core.framing import Framing
from pinprick.core.labels import ClassNames
from pinprick.core.optics import DetectorHints
from pinprick.core.settings import ModelOptions, Task
from pinprick.core.space import Array, Space


class OwnPreprocessingError(InputError):
    """Normalisation was asked for, but the model does its own."""


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    name: str
    """Shown to users and stored, so it holds no secret."""
    runtime: str = "Python"
    reopenable: bool = True
    """Whether `name` is enough to load it again."""
    fingerprint: str | None = None
    """Changes when the model's files do."""
    task: Task | None = None
    """What its own metadata says that it does."""
    class_names: ClassNames | None = None
    skips_background: bool = False
    """Its class 0 is the masks' class 1, and the masks' 0 is not scored."""
    detector: DetectorHints = field(default_factory=DetectorHints)
    framing: Framing = field(default_factory=Framing)
    takes_floats: bool = False
    """Whether it can be sent points between the levels of an 8-bit image."""
    scales_pictures: bool = False
    """Whether pinprick scales its pictures to --range."""
    batch_size: int = 32
    most_rows: int | None = None
    most_entries: int | None = None
    """How many array entries a batch should hold at most, unless the user gives its size."""
    fixed_rows: int | None = None
    concurrency: int = 1
    remote: bool = False


class Request(NamedTuple):
    batch: Array
    """In the data's own form."""
    space: Space
    crowded: bool = False
    """Whether other requests are under way beside this one."""
    on_retry: Callable[[], None] = lambda: None
    """To be called before the adapter sends the batch again."""
    jpegs: Sequence[bytes] = ()
    """The files that the rows were decoded from, for an adapter that uploads files."""


class Model(ABC):
    """An adapter. It is pickled for workers, without the attributes that `_live` names."""

    capabilities: Capabilities
    _live: tuple[str, ...] = ()

    @abstractmethod
    def predict(self, request: Request) -> Any:
        """The model's reply, in whatever form it gives one."""

    @property
    def version(self) -> str | None:
        """As a server last stated it."""
        return None

    def close(self) -> None:  # noqa: B027 (most adapters hold nothing)
        """Release what the adapter holds, and leave the user's objects as they were found."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._live}


def refuse_normalising(options: ModelOptions, name: str) -> None:
    if options.mean or options.std or options.bgr:
        raise OwnPreprocessingError(
            f"{name} does its own preprocessing, so --mean, --std and --bgr do not apply"
        )


@contextlib.contextmanager
def naming_input_shape(request: Request, capabilities: Capabilities) -> Iterator[None]:
    """A network that states no size most often fails because it needs another."""
    try:
        yield
    except Exception as error:  # The runtimes' errors share no base class.
        space = request.space
        if capabilities.framing.size or len(space.extent) != 2 or not space.is_picture:
            raise
        height, width = space.extent
        shape = "3 224 224" if space.channels == 1 else "1 224 224"
        raise SampleError(
            f"{describe(error).strip()}\nIt was sent {space.channels} x {height} x {width}. If it "
            f"needs other channels or another size, say so, as in --input-shape {shape}."
        ) from error
