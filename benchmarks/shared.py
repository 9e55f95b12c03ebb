"""What the benchmarks have in common. Runs are kept, so an interrupted benchmark resumes."""

import csv
import hashlib
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pinprick
from pinprick.core.settings import Settings
from pinprick.core.space import space_of
from pinprick.models import open_model
from pinprick.models.base import Request
from pinprick.numerics.rates import wilson

RESNET = "timm:resnet50.tv_in1k"
WORK = Path(os.environ.get("PINPRICK_BENCHMARK_RUNS", "pinprick-runs/benchmarks"))
BALLS = {
    "Linf 12/255": ("linf", "12/255"),
    "Linf 4/255": ("linf", "4/255"),
    "L2 20": ("l2", "20"),
    "L2 10": ("l2", "10"),
    "L2 5": ("l2", "5"),
    "L0 1%": ("l0", "1%"),
}


def measure(model: Any, data: Path, **options: Any) -> pinprick.Run:
    """A stored run if it is complete. Delete the folder after changing an attack."""
    shown = {
        name: getattr(value, "__name__", None) or getattr(value, "name", value)
        for name, value in options.items()
    }
    key = repr((getattr(model, "__name__", model), data.name, sorted(shown.items())))
    out = WORK / f"{shown.get('attack', 'auto')}-{hashlib.sha256(key.encode()).hexdigest()[:10]}"
    if (out / "summary.json").exists() and (stored := pinprick.Run(out)).summary["complete"]:
        return stored
    return pinprick.run(model, data, out=out, **options)


def listed(path: Path) -> list[tuple[str, str]]:
    with path.open() as rows:
        return [(row["file"], row["label"]) for row in csv.DictReader(rows)]


def bare(name: str) -> Callable[[Any], Any]:
    """A model as pinprick runs it, with no run around it. It takes N x H x W x 3 levels."""
    settings = Settings()
    model = open_model(name, settings.model, settings.execution, settings.server)
    return lambda batch: model.predict(Request(batch, space_of(batch[0].astype("uint8"))))


def fooled(run: pinprick.Run, queries: int, eps: float = float("inf")) -> dict[str, bool]:
    """For each attacked input, whether it fell within so many queries, and so near."""
    return {
        row.id: any(query <= queries and distance <= eps + 1e-9 for query, distance in row.trace)
        for row in run.samples
        if row.attacked
    }


def rate(outcomes: dict[str, bool]) -> str:
    hits, count = sum(outcomes.values()), len(outcomes)
    low, high = wilson(hits, count)
    return f"{100 * hits / count:.0f} ({100 * low:.0f}-{100 * high:.0f})"


def heading(*cells: object) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def chosen(names: Iterable[str], wanted: list[str] | None) -> list[str]:
    return [name for name in names if not wanted or name in wanted]
