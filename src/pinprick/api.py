"""`pinprick.run`."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pinprick import trust
from pinprick.errors import InputError
from pinprick.models import open_model
from pinprick.progress import Display
from pinprick.session import Given, Session
from pinprick.settings import Settings
from pinprick.store.folder import claim
from pinprick.store.run import Run


def run(
    model: Any,
    data: Any,
    labels: Any = None,
    attack: Any = "auto",
    norm: str = "linf",
    eps: float | str | None = None,
    budget: int = 100,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    *,
    progress: bool = False,
    **options: Any,
) -> Run:
    """Find how few queries it takes to make `model` fail on `data`.

    `options` are those of `pinprick run --help`, with underscores. The results are stored in `out`,
    where the same call resumes; without it they last as long as the returned `Run`.

    Raises `InputError` for bad input, and `IncompleteError` if the run had to stop early.
    """
    surrogates = options.get("surrogate") or ()
    surrogates = tuple(surrogates) if isinstance(surrogates, list | tuple) else (surrogates,)
    objects = {name: options.get(name) for name in ("masks", "donors", "classes")}
    given = Given(data, labels, attack=attack, surrogates=surrogates, **objects)
    options |= {name: _named(value) for name, value in objects.items()}
    if isinstance(param := options.get("param"), Mapping):
        options["param"] = [f"{name}={value}" for name, value in param.items()]
    options["surrogate"] = [_named(surrogate) for surrogate in surrogates]
    if options.get("output") is not None:
        options["output"] = str(options["output"])
    eps = None if eps is None else str(eps)
    settings = Settings.of(
        attack=_named(attack), norm=norm, eps=eps, budget=budget, seed=seed, **options
    )
    folder = Path(tempfile.mkdtemp(prefix="pinprick-") if out is None else out)
    try:
        result = _conduct(model, given, settings, folder, progress)
    except BaseException as error:
        if partial := _partial_run(folder):
            error.run = partial  # type: ignore[attr-defined]
            if out is None:
                error.add_note(f"The results so far are kept. To go on, pass out={str(folder)!r}.")
        elif out is None:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    if out is None:
        weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    else:
        result.export()
    return result


def _conduct(model: Any, given: Given, settings: Settings, out: Path, progress: bool) -> Run:
    with contextlib.closing(open_model(model, settings)) as adapter:
        if adapter.reopenable:
            trust.remember(adapter.name)
        session = Session(adapter, given, settings)
        with (
            claim(out) as folder,
            Display(len(session.dataset.items), settings, enabled=progress) as display,
        ):
            worked = session.conduct(folder, display.update)
    result = Run(out)
    result.already_finished = not worked
    return result


def _partial_run(folder: Path) -> Run | None:
    with contextlib.suppress(OSError, InputError):
        partial = Run(folder)
        with contextlib.suppress(OSError, InputError):
            partial.export()
        return partial
    return None


def _named(value: Any) -> str | None:
    """What the settings record of something that may be a path or an object."""
    if value is None or isinstance(value, str | os.PathLike):
        return None if value is None else str(os.fspath(value))
    return str(getattr(value, "__qualname__", type(value).__qualname__))
