"""What the engine needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from pinprick.data.formats import Needs
from pinprick.data.images import Framing
from pinprick.data.labels import ClassNames
from pinprick.errors import IncompleteError, InputError
from pinprick.models.outputs import Reader
from pinprick.settings import Settings
from pinprick.space import Array, Space


class OwnPreprocessingError(InputError):
    """Normalisation was asked for, but the model does its own."""


class Model(ABC):
    """An adapter. It is pickled for workers, so what cannot be belongs in a name of `_live`."""

    name: str
    """Shown to users and stored, so it holds no secret."""
    reopenable = True
    """Whether `name` is enough to load it again."""
    fingerprint: str | None = None
    """Changes when the model's file does."""
    version: str | None = None
    """As a server states it."""
    runtime = "Python"
    class_names: ClassNames | None = None
    framing = Framing()
    takes_floats = False
    """Whether it can be sent points between the levels of an 8-bit image."""
    batch_size = 32
    most_rows: int | None = None
    fixed_rows: int | None = None
    concurrency = 1
    remote = False
    crowded = False
    """Whether other calls are under way beside the next one. The engine keeps it up to date."""
    on_retry: Callable[[int], None] | None = None
    """Told of rows that the adapter itself is about to send again."""
    _live: tuple[str, ...] = ()

    def __init__(self, settings: Settings) -> None:
        self.inputs, self.execution = settings.inputs, settings.execution
        self.reader = Reader(settings.inputs.output)

    @abstractmethod
    def call(self, batch: Array, space: Space) -> Any:
        """The model's reply to a batch in the data's own form."""

    def ask(self, batch: Array, space: Space) -> list[Array]:
        return self.reader.rows(self.call(batch, space), len(batch))

    def refuse_normalising(self) -> None:
        if self.inputs.mean or self.inputs.std or self.inputs.bgr:
            raise OwnPreprocessingError(
                f"{self.name} does its own preprocessing, so --mean, --std and --bgr do not apply"
            )

    def saw_version(self, version: str | None) -> None:
        if version and self.version and version != self.version:
            raise IncompleteError(f"{self.name} changed from version {self.version} to {version}")
        self.version = self.version or version

    def expect_version(self, stored: str | None) -> None:
        current, self.version = self.version, stored
        self.saw_version(current)

    @property
    def needs(self) -> Needs:
        return Needs(self.framing, self.inputs.range)

    def close(self) -> None:  # noqa: B027 (most adapters hold nothing)
        """Release what the adapter holds, and leave the user's objects as they were found."""

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in (*self._live, "on_retry")}
