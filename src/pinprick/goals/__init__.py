"""What counts as failure."""

from collections.abc import Callable
from typing import Any

from pinprick.core.errors import InputError
from pinprick.core.settings import GoalOptions, Task
from pinprick.goals.base import Goal, Wishes
from pinprick.goals.choices import for_classifier
from pinprick.goals.custom import UserGoal
from pinprick.goals.embeddings import for_embedding
from pinprick.goals.maps import LoseOverlap
from pinprick.goals.tags import FlipTag
from pinprick.goals.transcripts import Mishear
from pinprick.goals.values import Degrade, Drift

GOALS: dict[Task, Callable[[Wishes], Goal[Any, Any]]] = {
    "classification": for_classifier,
    "multilabel": FlipTag,
    "regression": Drift,
    "embedding": for_embedding,
    "transcript": Mishear,
    "segmentation": LoseOverlap,
    "signal": Degrade,
}


def choose_goal(wishes: Wishes, own: Callable[[Any, Any], bool] | None = None) -> Goal[Any, Any]:
    """Raises `InputError` for an option that can have no effect on this kind of output."""
    return UserGoal(wishes, own) if own else GOALS[wishes.reading.task](wishes)


def stated_task(options: GoalOptions, has_masks: bool, declared: Task | None) -> Task | None:
    """As the user says, outright or by an option that only one task has; or else the model does."""
    if has_masks and options.task not in (None, "segmentation"):
        raise InputError(f"--masks is for segmentation, not {options.task}")
    if declared == "detection":  # Read as anything else, boxes would seem never to change.
        return declared
    if options.task or has_masks:
        return options.task or "segmentation"
    return "embedding" if options.reference else "regression" if options.tolerance else declared
