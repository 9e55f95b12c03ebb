"""What is the same for every input of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pinprick.attacks.base import Access, Search, Target
from pinprick.core.sizes import Size
from pinprick.goals.base import Goal
from pinprick.readings.base import Reading


@dataclass(frozen=True, kw_only=True)
class Experiment:
    reading: Reading
    goal: Goal[Any, Any]
    size: Size
    search: Callable[[Target], Search]
    access: Access
    budget: int
    seed: int
    minimize: bool = False
