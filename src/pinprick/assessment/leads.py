"""An attack starts from the input's example at the next larger size, or without the defence."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pinprick.assessment.steps import Step
from pinprick.attacks.base import Search, Target
from pinprick.attacks.dictionary import Dictionary
from pinprick.core.space import Array
from pinprick.data.dataset import Dataset
from pinprick.engine.events import Job
from pinprick.engine.queue import InputQueue


@dataclass(frozen=True, kw_only=True)
class LedJob(Job):
    example: tuple[str, bytes]
    """A file's name and content."""


class LedQueue(InputQueue):
    """Each example is read only as its input starts, so few are in memory at once."""

    def __init__(
        self,
        dataset: Dataset,
        step: Step,
        dictionary: Dictionary,
        learns: bool,
        leads: Mapping[int, Step],
    ) -> None:
        """`leads` has, by position, the step that holds that example."""
        super().__init__(dataset, step, dictionary, learns, None)
        self.leads = leads

    def take(self, count: int) -> list[Job]:
        return [self._led(job) for job in super().take(count)]

    def _led(self, job: Job) -> Job:
        step = self.leads.get(job.position)
        return LedJob(**vars(job), example=step.example(job.position)) if step else job


def led_by(example: Array, search: Callable[[Target], Search], target: Target) -> Search:
    target.lead = target.space.to_point(example) - target.x
    return search(target)
