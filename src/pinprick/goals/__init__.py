"""What counts as failure."""

from collections.abc import Callable
from typing import Any

from pinprick.core.errors import InputError
from pinprick.core.settings import OBJECT_GOALS, GoalOptions, Task
from pinprick.goals.base import Goal, Wishes
from pinprick.goals.choices import for_classifier
from pinprick.goals.custom import UserGoal
from pinprick.goals.embeddings import for_embedding
from pinprick.goals.maps import LoseOverlap
from pinprick.goals.objects import for_detector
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
    "detection": for_detector,
    "signal": Degrade,
}


def choose_goal(wishes: Wishes, own: Callable[[Any, Any], bool] | None = None) -> Goal[Any, Any]:
    """Raises `InputError` for an option that can have no effect on this kind of output."""
    if own and (wishes.true_classes is not None or wishes.options.box_format):
        raise InputError("--boxes and --box-format have no effect on a goal of your own")
    return UserGoal(wishes, own) if own else GOALS[wishes.reading.task](wishes)


def stated_task(
    options: GoalOptions, has_masks: bool, declared: Task | None, has_boxes: bool = False
) -> Task | None:
    """As the user says, outright or by an option that only one task has; or else the model does."""
    if has_masks and options.task not in (None, "segmentation"):
        raise InputError(f"--masks is for segmentation, not {options.task}")
    signs = {
        "the model's own metadata": declared == "detection",
        "--boxes": has_boxes,
        "--box-format": options.box_format,
        f"--goal {options.goal}": options.goal in OBJECT_GOALS,
    }
    if sign := next((name for name, is_there in signs.items() if is_there), None):
        if has_masks or options.task not in (None, "detection"):
            raise InputError(f"{sign} is for detection, not {options.task or 'segmentation'}")
        return "detection"
    if options.task or has_masks:
        return options.task or "segmentation"
    if options.tolerance and declared != "transcript" and not options.reference:
        return "regression"
    return "embedding" if options.reference else declared
