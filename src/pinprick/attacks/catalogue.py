"""What attacks there are, what each needs, and where it is from."""

import functools
import inspect
import typing
from dataclasses import dataclass, replace
from typing import Any

from pinprick import fingerprints
from pinprick.attacks.adba import adba
from pinprick.attacks.auto import auto
from pinprick.attacks.base import Attack, Search, Target
from pinprick.attacks.cgba import cgba
from pinprick.attacks.dla import dla
from pinprick.attacks.dpattack import dpattack
from pinprick.attacks.geoda import geoda
from pinprick.attacks.lsdat import lsdat
from pinprick.attacks.noise import noise
from pinprick.attacks.penetrative import penetrative
from pinprick.attacks.sparse_evo import sparse_evo
from pinprick.attacks.sparse_rs import sparse_rs
from pinprick.attacks.square import square
from pinprick.attacks.surfree import surfree
from pinprick.errors import InputError
from pinprick.settings import Test, convert
from pinprick.space import Space
from pinprick.tasks.base import Task
from pinprick.userfile import UserObject

DENSE = ("segmentation", "signal")
ANY_TASK = ("classification", *DENSE)

ATTACKS = {
    attack.name: attack
    for attack in (
        Attack(
            "auto",
            auto,
            "Learns which textures break the model",
            "pinprick",
            tasks=ANY_TASK,
            learns=True,
        ),
        Attack(
            "lsdat",
            lsdat,
            "Swaps in another picture's sparse part",
            "Esmaeili et al. 2021",
            needs_pictures=True,
            uses_donors=True,
            learns=True,
        ),
        Attack(
            "penetrative",
            penetrative,
            "Follows the Jacobian's most amplified direction",
            "Shibata et al. 2020",
            tasks=DENSE,
            needs_scores=True,
        ),
        Attack("noise", noise, "Fills the ball at random", "the control", tasks=ANY_TASK),
        Attack("dla", dla, "Refines random stripes", "Chen et al. 2024", ("linf",), DENSE),
        Attack("adba", adba, "Flips blocks of signs", "Wang et al. 2025", ("linf",), shrinks=True),
        Attack(
            "dpattack",
            dpattack,
            "Flips runs of a pattern fitted to the picture",
            "Liu et al. 2026",
            ("linf",),
            shrinks=True,
        ),
        Attack(
            "surfree",
            surfree,
            "Walks circles toward the input",
            "Maho et al. 2021",
            ("l2",),
            shrinks=True,
        ),
        Attack(
            "cgba",
            cgba,
            "Searches half circles along the normal",
            "Reza et al. 2023",
            ("l2",),
            shrinks=True,
        ),
        Attack(
            "geoda", geoda, "Estimates the boundary's normal", "Rahmati et al. 2020", shrinks=True
        ),
        Attack(
            "sparse-evo",
            sparse_evo,
            "Evolves a mask of pixels",
            "Vo et al. 2022",
            ("l0",),
            shrinks=True,
        ),
        Attack(
            "square",
            square,
            "Repaints random squares",
            "Andriushchenko et al. 2020",
            ("linf", "l2"),
            needs_scores=True,
        ),
        Attack(
            "sparse-rs",
            sparse_rs,
            "Moves random pixels",
            "Croce et al. 2022",
            ("l0",),
            needs_scores=True,
        ),
    )
}


@dataclass(frozen=True)
class _FromFile:
    """Loads the user's function wherever it is first called."""

    source: UserObject

    def __call__(self, target: Target, **parameters: Any) -> Search:
        return _loaded(self.source)(target, **parameters)  # type: ignore[no-any-return]


_loaded = functools.cache(UserObject.load)


def choose_attack(attack: Any, test: Test) -> tuple[Attack, str | None]:
    """The attack with its parameters set, and a fingerprint if it is in the user's file."""
    fingerprint = None
    if callable(attack):
        function, chosen = attack, Attack(test.attack, attack, tasks=ANY_TASK, learns=True)
        fingerprint = fingerprints.of_function(attack)
    elif source := UserObject.find(attack):
        function, fingerprint = _loaded(source), source.digest
        chosen = Attack(source.name, _FromFile(source), tasks=ANY_TASK, learns=True)
    elif attack in ATTACKS:
        function, chosen = ATTACKS[attack].search, ATTACKS[attack]
    else:
        raise InputError(f"there is no attack named {attack}; choose from {', '.join(ATTACKS)}")
    if test.norm not in chosen.norms:
        raise InputError(
            f"{chosen.name} works with --norm {' or '.join(chosen.norms)}, not {test.norm}"
        )
    if chosen.needs_scores and test.sees == "labels":
        raise InputError(f"{chosen.name} needs scores, so it cannot run with --sees labels")
    if test.surrogate and chosen.name in ATTACKS.keys() - {"auto"}:
        raise InputError(f"{chosen.name} does not use --surrogate; auto does")
    search = functools.partial(chosen.search, **_values(function, chosen.name, test.param))
    return replace(chosen, search=search), fingerprint


def parameters(function: Any) -> dict[str, Any]:
    """The defaults of what --param may set."""
    declared = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in declared if p.kind is p.KEYWORD_ONLY}


def check_space(attack: Attack, space: Space) -> None:
    if attack.needs_pictures and len(space.extent) < 2:
        raise InputError(
            f"{attack.name} needs pictures, not inputs of shape {space.shape}; try auto"
        )


def check_task(attack: Attack, task: Task, test: Test) -> bool:
    """Refuse an attack that cannot do the task, and say whether it is to see scores."""
    if task.name not in attack.tasks:
        raise InputError(
            f"{attack.name} attacks {' and '.join(attack.tasks)}, but the task is {task.name}; "
            "see --task"
        )
    if task.name == "signal" and test.sees == "labels":
        raise InputError("a signal has no labels, so it cannot run with --sees labels")
    sees_scores = attack.needs_scores or task.name == "signal" or test.sees == "scores"
    if sees_scores and not task.has_scores:
        needy = attack.name if attack.needs_scores else "--sees scores"
        raise InputError(
            f"{needy} needs scores, but the model returns labels only; "
            "if another of its outputs holds them, name it with --output"
        )
    return sees_scores


def _values(function: Any, attack: str, given: list[str]) -> dict[str, Any]:
    defaults, values = parameters(function), {}
    for name, _, text in (entry.partition("=") for entry in given):
        if name not in defaults:
            raise InputError(
                f"{attack} has no parameter {name}; it has {', '.join(defaults) or 'none'}"
            )
        kind = typing.get_type_hints(function).get(name, type(defaults[name]))
        values[name] = convert(text, kind, f"--param {name}")
    return values
