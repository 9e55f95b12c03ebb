"""`pinprick.run`."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pinprick.api import trust
from pinprick.api.arguments import Objects, sort_arguments
from pinprick.api.gate import parse_rate
from pinprick.api.preparation import Preparation
from pinprick.api.progress import Display
from pinprick.api.results import Run
from pinprick.api.session import Session
from pinprick.core.errors import InputError
from pinprick.core.settings import Settings
from pinprick.models import open_model
from pinprick.store.folder import claim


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
    stop_early: float | str | None = None,
    **options: Any,
) -> Run:
    """Find how few queries it takes to make `model` fail on `data`.

    `options` are those of `pinprick run --help`, with underscores. The results are stored in `out`,
    where the same call resumes; without it they last as long as the returned `Run`.
    `stop_early` is a rate: testing ends once the fooling rate is plainly above or below it.

    Raises `InputError` for bad input, and `IncompleteError` if the run had to stop early. Either
    has the results so far, if there are any, as its `run`.
    """
    options |= {"attack": attack, "norm": norm, "eps": eps, "budget": budget, "seed": seed}
    objects, settings = sort_arguments(data, labels, options)
    limit = None if stop_early is None else parse_rate(str(stop_early))
    result = stored_in(out, lambda to: _conduct(model, objects, settings, to, progress, limit))
    if out is not None:
        result.export()
    return result


def stored_in[Result](out: str | os.PathLike[str] | None, work: Callable[[Path], Result]) -> Result:
    """Do the work in `out`, or else in a temporary folder that lasts as long as its result."""
    if out is not None:
        return work(Path(out))
    folder = Path(tempfile.mkdtemp(prefix="pinprick-"))
    try:
        result = work(folder)
    except BaseException as error:
        if getattr(error, "run", None):
            error.add_note(f"The results so far are kept. To go on, pass out={str(folder)!r}.")
        else:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    return result


def _conduct(
    model: Any, objects: Objects, settings: Settings, out: Path, progress: bool, limit: float | None
) -> Run:
    adapter = open_model(model, settings.model, settings.execution, settings.server)
    with contextlib.closing(adapter):
        prepared, session = Preparation(adapter, objects, settings), None
        trust.remember(prepared.named_code)
        try:
            with claim(out) as folder, Display(settings, enabled=progress) as display:
                session = Session(prepared, folder, display, prepared.facts())
                session.stop_early_at = limit
                worked = session.conduct()
        except BaseException as error:
            if session:
                vars(error)["run"] = _partial_run(out)
            raise
    result = Run(out)
    result.already_finished = not worked
    return result


def _partial_run(folder: Path) -> Run | None:
    """Refresh the report so that it matches run.db; skip this if the disk is full."""
    try:
        partial = Run(folder)
    except InputError:
        return None
    with contextlib.suppress(OSError, InputError):
        partial.export()
    return partial
