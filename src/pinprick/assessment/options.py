"""The options that only an assessment has. The command line imports this, so it stays light."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from pinprick.core.settings import Count, Positive

type AccessLevel = Literal["none", "labels", "scores", "surrogates", "weights"]
ACCESS_LEVELS: tuple[str, ...] = get_args(AccessLevel.__value__)
"""Weakest first. Each includes those before it."""
SET_FOR_EACH_CELL = ("attack", "norm", "sees", "dictionary", "minimize", "param", "lag")
"""Options of `run` that an assessment chooses for itself."""


@dataclass(kw_only=True)
class Scope:
    """What is tried."""

    eps: list[str] = field(default_factory=list)
    """The Linf sizes, such as 2/255 4/255 8/255. The verdict is given at the second largest."""
    access: AccessLevel = "weights"
    """The strongest access to try. `surrogates` and `weights` need the torch extra."""
    budget: Positive = 100
    """The most tries at one input, for each size and level of access; with gradients, 1 in 25."""
    surrogate: list[str] = field(default_factory=list)
    """A local model for the attacker to practise on, in place of the public ones. Repeatable."""
    donors: str | None = None
    """More inputs for the attacker to learn from besides DATA, such as training data."""
    seed: Count = 0
    """Seeds the attacks. The sample of inputs and the everyday changes do not depend on it."""
