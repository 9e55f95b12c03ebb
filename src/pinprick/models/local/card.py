"""What a hub says of a network, kept beside its converted graph."""

from dataclasses import dataclass

from pinprick.core.framing import Framing
from pinprick.core.labels import ClassNames
from pinprick.core.settings import Task
from pinprick.models.local.processors import ProcessorFraming


@dataclass(frozen=True)
class Card:
    plain_framing: Framing
    processor: str | None
    """The repository whose processor must frame pictures, if no plain framing equals it."""
    class_names: ClassNames | None
    weights: str
    """Their digest."""
    task: Task | None
    skips_background: bool

    @classmethod
    def of(
        cls,
        framing: Framing,
        class_names: ClassNames | None,
        weights: str,
        task: Task | None,
        skips_background: bool = False,
    ) -> Card:
        processor = framing.repository if isinstance(framing, ProcessorFraming) else None
        return cls(framing, processor, class_names, weights, task, skips_background)

    @property
    def framing(self) -> Framing:
        if self.processor is None:
            return self.plain_framing
        return ProcessorFraming(self.plain_framing.size, 3, repository=self.processor)
