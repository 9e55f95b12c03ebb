"""The built-in attacks by name, and the checks that any attack must pass before a run."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pinprick.attacks.auto.descent import then_shrink
from pinprick.attacks.auto.search import auto
from pinprick.attacks.base import Search, Target, Traits
from pinprick.attacks.lsdat.search import lsdat
from pinprick.attacks.noise import noise
from pinprick.attacks.penetrative import penetrative
from pinprick.attacks.published.adba import adba
from pinprick.attacks.published.cgba import cgba
from pinprick.attacks.published.dla import dla
from pinprick.attacks.published.dpattack import dpattack
from pinprick.attacks.published.geoda import geoda
from pinprick.attacks.published.prfa import prfa
from pinprick.attacks.published.sparse_evo import sparse_evo
from pinprick.attacks.published.sparse_rs import sparse_rs
from pinprick.attacks.published.square import square
from pinprick.attacks.published.surfree import surfree
from pinprick.core import fingerprints
from pinprick.core.errors import InputError
from pinprick.core.settings import AttackOptions, convert, refuse_unused
from pinprick.core.space import Space
from pinprick.core.userfile import UserObject
from pinprick.goals.base import Goal, Stop

_BUILT_IN: tuple[Callable[..., Search], ...] = (
    *(auto, lsdat, penetrative, noise, dla, adba, dpattack),
    *(surfree, cgba, geoda, sparse_evo, square, sparse_rs, prfa),
)
ATTACKS = {function.__name__.replace("_", "-"): function for function in _BUILT_IN}
UNDECLARED = Traits(learns=True, uses_surrogates=True)
"""An attack that declares nothing is given the dictionary, and any surrogates."""


@dataclass(frozen=True)
class Attack:
    """An attack with its parameters set."""

    name: str
    search: Callable[[Target], Search]
    traits: Traits
    parameters: dict[str, Any]
    fingerprint: str | None
    shrunk_by: str | None
    """Whose search goes on after the first success, if not the attack's own."""

    def check_space(self, space: Space) -> None:
        if self.traits.needs_pictures and len(space.extent) < 2:
            raise InputError(
                f"{self.name} needs pictures, not inputs of shape {space.shape}; try auto"
            )

    def sees_scores(self, goal: Goal[Any, Any], has_scores: bool, options: AttackOptions) -> bool:
        """Whether it is to be shown scores. Raises if it cannot pursue the goal."""
        if goal.stops is Stop.WORST_CASE:
            refuse_unused(options, "minimize", "a model whose worst example is kept")
            if not self.traits.worst_case:
                raise InputError(
                    f"{self.name} cannot lower the score of a map, a signal or a detector; try auto"
                )
        needs_loss = self.traits.needs_loss or goal.stops is Stop.WORST_CASE
        needed = self.traits.needs_scores or (needs_loss and not goal.loss_from_labels)
        if needed and options.sees == "labels":
            raise InputError(f"{self.name} needs scores here, so it cannot run with --sees labels")
        if (needed or options.sees == "scores") and not has_scores:
            raise InputError(
                f"{self.name if needed else '--sees scores'} needs scores, but the model returns "
                "labels only; if another of its outputs holds them, name it with --output"
            )
        by_default = goal.sees_scores and has_scores
        return needed or (by_default if options.sees is None else options.sees == "scores")


def choose_attack(given: Any, options: AttackOptions, values: Mapping[str, Any]) -> Attack:
    """`given` is a name, file.py:function or a function. `values` are parameters as objects."""
    name, fingerprint = options.attack, None
    if callable(given):
        function, callee, fingerprint = given, given, fingerprints.of_function(given)
    elif source := UserObject.find(given):
        name, function, callee, fingerprint = (
            source.name,
            source.function,
            source,
            source.fingerprint,
        )
    elif given in ATTACKS:
        function = callee = ATTACKS[given]
    else:
        raise InputError(f"there is no attack named {given}; choose from {', '.join(ATTACKS)}")
    traits = traits_of(function)
    _check_options(name, traits, options)
    chosen = _values(function, name, options.param, values)
    search: Callable[[Target], Search] = functools.partial(callee, **chosen)
    borrows = options.minimize and not traits.shrinks
    return Attack(
        name,
        functools.partial(then_shrink, search) if borrows else search,
        traits,
        parameters(function) | chosen,
        fingerprint,
        "auto" if borrows and function is not auto else None,
    )


def traits_of(function: Any) -> Traits:
    declared = function.func if isinstance(function, functools.partial) else function
    return getattr(declared, "traits", UNDECLARED)


def parameters(function: Any) -> dict[str, Any]:
    """The defaults of what --param may set."""
    declared = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in declared if p.kind is p.KEYWORD_ONLY}


def _check_options(name: str, traits: Traits, options: AttackOptions) -> None:
    if options.norm not in traits.norms:
        raise InputError(
            f"{name} works with --norm {' or '.join(traits.norms)}, not {options.norm}"
        )
    if traits.needs_scores and options.sees == "labels":
        raise InputError(f"{name} needs scores, so it cannot run with --sees labels")
    used = {
        "surrogate": traits.uses_surrogates,
        "donors": traits.uses_donors,
        "dictionary lag": traits.learns,
    }
    refuse_unused(options, " ".join(names for names, is_used in used.items() if not is_used), name)


def _values(
    function: Any, attack: str, texts: list[str], objects: Mapping[str, Any]
) -> dict[str, Any]:
    defaults, values = parameters(function), {}
    hints = typing.get_type_hints(function) if texts and inspect.isfunction(function) else {}
    for name, _, text in (entry.partition("=") for entry in texts):
        if name not in defaults:
            raise InputError(
                f"{attack} has no parameter {name}; it has {', '.join(defaults) or 'none'}"
            )
        kind = hints.get(name, type(defaults[name]))
        is_plain = isinstance(objects.get(name, text), str | int | float)
        untyped = kind in (type(None), type) and name in objects
        values[name] = (
            convert(text, kind, f"--param {name}") if is_plain and not untyped else objects[name]
        )
    return values
