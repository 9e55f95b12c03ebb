"""`pinprick.run`."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pinprick.errors import IncompleteError, InputError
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
    if out is not None:
        return _conduct(model, given, settings, Path(out), progress, keep=True)
    scratch = Path(tempfile.mkdtemp(prefix="pinprick-"))
    try:
        result = _conduct(model, given, settings, scratch, progress, keep=False)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    weakref.finalize(result, shutil.rmtree, scratch, ignore_errors=True)
    return result


def _conduct(
    model: Any, given: Given, settings: Settings, out: Path, progress: bool, keep: bool
) -> Run:
    with contextlib.closing(open_model(model, settings)) as adapter:
        session = Session(adapter, given, settings)
        with claim(out) as database:
            try:
                with Display(len(session.dataset.items), settings, enabled=progress) as display:
                    worked = session.conduct(database, display.update)
            except (IncompleteError, KeyboardInterrupt):
                # What is on show must not outlive the truth, but a full disk may not allow it.
                with contextlib.suppress(OSError, InputError):
                    Run(out).export()
                raise
            result = Run(out)
            result.already_finished = not worked
            if keep:
                result.export()
            return result


def _named(value: Any) -> str | None:
    """What the settings record of something that may be a path or an object."""
    if value is None or isinstance(value, str | os.PathLike):
        return None if value is None else str(os.fspath(value))
    return str(getattr(value, "__qualname__", type(value).__qualname__))
