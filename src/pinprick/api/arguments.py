"""Sorting `run`'s arguments into settings, which are stored, and objects, which cannot be."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinprick.core.settings import Settings
from pinprick.data.dataset import Annotations

MAY_BE_OBJECTS = ("attack", "goal", "masks", "boxes", "donors", "classes", "columns", "reference")
MAY_BE_NUMBERS = ("eps", "tolerance", "output")
MAY_BE_SINGLE = ("only_class", "target", "abstain", "through", "fixed_input")


@dataclass(frozen=True, kw_only=True)
class Objects:
    """Each may also be a name or a path."""

    data: Any
    annotations: Annotations
    attack: Any
    parameters: Mapping[str, Any]
    goal: Any
    donors: Any
    classes: Any
    reference: Any
    surrogates: list[Any]


def sort_arguments(data: Any, labels: Any, options: dict[str, Any]) -> tuple[Objects, Settings]:
    given = {name: options.get(name) for name in MAY_BE_OBJECTS}
    surrogates, parameters = _listed(options.get("surrogate")), options.get("param")
    targets = options.pop("target") if _is_one_for_each_input(options.get("target")) else None
    named: dict[str, Any] = {name: _name(value) for name, value in given.items()}
    named["surrogate"] = [_name(surrogate) for surrogate in surrogates]
    named |= {name: str(options[name]) for name in MAY_BE_NUMBERS if options.get(name) is not None}
    for name in MAY_BE_SINGLE:
        named[name] = [
            str(int(v) if isinstance(v, bool) else v) for v in _listed(options.get(name))
        ]
    if isinstance(parameters, Mapping):
        named["param"] = [f"{name}={value}" for name, value in parameters.items()]
    if isinstance(options.get("body"), Mapping):
        named["body"] = json.dumps(options["body"])
    objects = Objects(
        data=data,
        annotations=Annotations(
            labels, given.pop("masks"), targets, given.pop("columns"), given.pop("boxes")
        ),
        parameters=parameters if isinstance(parameters, Mapping) else {},
        surrogates=surrogates,
        **given,
    )
    return objects, Settings.of(**options | named)


def _is_one_for_each_input(targets: Any) -> bool:
    """A list names the classes that count, and so has no repeats; an array has a row an input."""
    if isinstance(targets, list | tuple):
        return len(set(targets)) < len(targets)
    return not isinstance(targets, set) and np.ndim(targets) > 0


def _listed(value: Any) -> list[Any]:
    if isinstance(value, set):
        return sorted(value)
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _name(value: Any) -> str | None:
    """What the settings record of something that may be a path or an object."""
    if value is None or isinstance(value, str | os.PathLike):
        return None if value is None else str(os.fspath(value))
    return str(getattr(value, "__qualname__", type(value).__qualname__))
