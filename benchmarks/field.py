"""The field set: `auto` on the kinds of model that people ship, beside the ceiling and a rival.

uv run --group benchmarks python benchmarks/field.py DATA_DIR [ROW ...] [COLUMN ...] [N] | scores

The whole table takes most of a day on two cores. N caps the number of inputs.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import field_models as models
import numpy as np
from field_models import RESNET, VIT, Network
from shared import WORK, chosen, fooled, heading, rate, row

import pinprick

DATA = Path(sys.argv[1]).resolve()
IMAGENET, FIELD = DATA / "imagenet", DATA / "field"
COLUMNS = {
    "default": {},
    "surrogates": {"surrogate": "public", "budget": 10},
    "white-box": {"surrogate": "self", "budget": 10},
}


@dataclass
class Row:
    title: str
    model: Callable[[], Any]
    data: Callable[[], Path]
    options: dict[str, Any] = field(default_factory=dict)
    rivals: tuple[str, ...] = ("lsdat", "dpattack")
    sizes: tuple[int, int, int, int] = (250, 120, 60, 60)
    """How many inputs each column is given: the three above, and then each rival."""


def animal_or_not():
    head = np.load(FIELD / "animal-head.npz")
    return models.with_head(RESNET, head["weight"], head["bias"])


def with_people() -> Path:
    """COCO's photographs. The model's own clean answers are taken as the truth."""
    files = sorted((DATA / "coco/eval").iterdir())
    return models.write_listing("people.csv", files[0], ["file"], [(f.name,) for f in files])


def cifar(name: str, eps: str, title: str) -> Row:
    model, data = FIELD / f"cifar-{name}.onnx", FIELD / "cifar-eval.npz"
    sizes, rivals = (500, 120, 200, 200), ("lsdat", "dpattack", "adba")
    return Row(title, lambda: model, lambda: data, {"eps": eps}, rivals, sizes)


def chosen_class(name: str, title: str) -> Row:
    data = partial(models.with_random_targets, IMAGENET / "eval.csv")
    return Row(title, partial(Network, name), data, {"eps": "16/255"}, (), (30, 60, 60, 0))


ROWS = {
    "animal": Row("Animal or not, ResNet-50", animal_or_not, lambda: IMAGENET / "animal-eval.csv"),
    "five": Row(
        "Five classes, ViT-B/16",
        lambda: models.fitted(VIT, models.five_kinds, IMAGENET / "tune.csv"),
        lambda: models.relisted(IMAGENET / "eval.csv", models.five_kinds),
    ),
    "vit": Row(
        "ImageNet, ViT-B/16, 12/255",
        partial(Network, VIT),
        lambda: IMAGENET / "eval.csv",
        {"eps": "12/255"},
    ),
    "resnet20": cifar("resnet20", "4/255", "CIFAR-10, ResNet-20, 4/255"),
    "hardened": cifar("hardened", "8/255", "CIFAR-10, adversarially trained"),
    "jpeg": Row(
        "ImageNet, ResNet-50 behind JPEG 75",
        partial(Network, RESNET),
        lambda: IMAGENET / "eval.csv",
        {"through": "jpeg:75"},
    ),
    "person": Row(
        "Person or not, int8, 96 pixels",
        lambda: FIELD / "person-int8.tflite",
        with_people,
        sizes=(50, 50, 0, 50),
    ),
    "chosen-resnet": chosen_class(RESNET, "A random class of 1,000, ResNet-50, 16/255"),
    "chosen-vit": chosen_class(VIT, "A random class of 1,000, ViT-B/16, 16/255"),
}


@cache
def model_of(name: str) -> Any:
    return ROWS[name].model()


def measure(name: str, column: str, limit: int, **options: Any) -> pinprick.Run:
    """A stored run if it is complete. Delete the folder after changing an attack."""
    out, line = WORK / "field" / f"{name}-{column}", ROWS[name]
    if (summary := out / "summary.json").exists() and json.loads(summary.read_text())["complete"]:
        return pinprick.Run(out)
    limit = min([limit, *(int(word) for word in sys.argv[2:] if word.isdecimal())])
    return pinprick.run(
        model_of(name), line.data(), out=out, limit=limit, **line.options, **options
    )


def runs(name: str, wanted: list[str]) -> dict[str, pinprick.Run]:
    line = ROWS[name]
    found = {
        column: measure(name, column, limit, **options)
        for (column, options), limit in zip(COLUMNS.items(), line.sizes, strict=False)
        if limit and column in wanted
    }
    rivals = line.rivals if "rivals" in wanted else ()
    return found | {rival: measure(name, rival, line.sizes[-1], attack=rival) for rival in rivals}


def cells(found: dict[str, pinprick.Run], label: int | None = None) -> list[str]:
    def outcomes(column: str, queries: int) -> dict[str, bool]:
        kept = {sample.id for sample in found[column].samples if label in (None, sample.label)}
        return {id: won for id, won in fooled(found[column], queries).items() if id in kept}

    def cell(column: str, queries: int, counted: bool = True) -> str:
        if column not in found:
            return ""
        each = outcomes(column, queries)
        return rate(each) + f", n = {len(each)}" * counted

    rivals = [column for column in found if column not in COLUMNS]
    best = max(rivals, key=lambda name: np.mean([*outcomes(name, 100).values()]), default="")
    return [
        cell("default", 10, counted=False),
        cell("default", 100),
        cell("surrogates", 10),
        cell("white-box", 10),
        best and f"{cell(best, 100)}, `{best}`",
    ]


def table(names: list[str], columns: list[str]) -> None:
    heading("Model", "Default, 10", "100", "Surrogates, 10", "White box, 10", "Best rival, 100")
    for name in names:
        row(ROWS[name].title, *cells(found := runs(name, columns)))
        if name == "animal":
            row('The same, "not" to "animal"', *cells(found, label=0))


def scores() -> None:
    heading("Adversarially trained, with scores", "n", "100 queries", "1,000")
    for attack in ("auto", "square"):
        run = measure(
            "hardened", f"scores-{attack}", 200, attack=attack, sees="scores", budget=1000
        )
        row(attack, run.summary["correct"], rate(fooled(run, 100)), rate(fooled(run, 1000)))


if __name__ == "__main__":
    words = sys.argv[2:]
    if "scores" not in words:
        names, columns = (
            chosen(choices, [word for word in words if word in choices])
            for choices in (list(ROWS), [*COLUMNS, "rivals"])
        )
        table(names, columns)
    if "scores" in words or not words:
        scores()
