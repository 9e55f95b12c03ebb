"""Short digests that tell whether something is the same as when a run began."""

import functools
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash


def of_content(content: str | bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content.encode() if isinstance(content, str) else content)


def of_function(function: Any) -> str:
    """Covers its code and the values bound into it, but no list or dict that it may append to."""
    return of_content("\n".join(_parts(function, seen=set())))


def _parts(value: Any, seen: set[int]) -> Iterator[str]:
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield of_content(value.tobytes())
    elif isinstance(value, frozenset):
        yield repr(sorted(map(repr, value)))
    elif id(value) not in seen:
        seen.add(id(value))
        yield getattr(value, "__qualname__", type(value).__qualname__)
        for part in _bound_into(value):
            yield from _parts(part, seen)


def _bound_into(value: Any) -> list[Any]:
    if isinstance(value, functools.partial):
        given = [*value.args, *value.keywords, *value.keywords.values()]
        return [value.func, *(item for part in given for item in _items(part))]
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        keywords = (value.__kwdefaults__ or {}).values()
        return [value.__code__, *(value.__defaults__ or ()), *keywords, *cells]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, types.CodeType):
        return [value.co_code, *value.co_names, *value.co_consts]
    if isinstance(value, tuple):
        return list(value)
    if callable(value) and not isinstance(value, type):
        return [type(value).__call__, *getattr(value, "__dict__", {}).values()]
    return []


def _items(argument: Any) -> list[Any]:
    """A list or a dict that is passed as an argument is a setting, so its contents count."""
    if isinstance(argument, dict):
        return [*argument, *argument.values()]
    return argument if isinstance(argument, list) else [argument]
