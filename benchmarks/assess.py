"""What an assessment costs, and whether it ranks and gates models rightly.

uv run python benchmarks/assess.py DATA_DIR [--limit N] [economy ranking repeats duration]

DATA_DIR holds field/ and imagenet/. Assessments and runs are kept, so a benchmark resumes.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
from shared import WORK, bare, chosen, heading, measure, row, seconds

import pinprick
from pinprick.assessment.baseline import Baseline
from pinprick.assessment.record import FAILED, UNTESTED
from pinprick.numerics.rates import mcnemar
from pinprick.store.folder import new_folder

MODELS = ("cifar-resnet20", "cifar-hardened")
SURROGATES = {"surrogates": ["public"], "weights": ["self"]}


def files(options, name):
    """A model and its data. A path in place of a name is a stand-in, for tuning."""
    field = options.data / "field"
    if name in MODELS:
        return field / f"{name}.onnx", field / "cifar-eval.npz"
    return Path(name), options.tuning_data or field / "cifar-tune.npz"


def assessed(options, name, **more):
    settings = {"limit": options.limit, "access": options.access} | more
    out = WORK / "-".join(map(str, ["assess", name, *settings.values()])).replace("/", "-")
    if (out / "assessment.json").exists() and pinprick.Assessment(out).figures.complete:
        return pinprick.Assessment(out)
    return pinprick.assess(*files(options, name), out=out, **settings)


def besides(options, name, record):
    """What the everyday changes, the defences and `penetrative` would cost as separate runs."""
    everyday = sum(len(record.inputs) + cell.n for cell in record.results if cell.access == "none")
    sample = record.mitigations[0].attacked_afresh[0].n
    defended = sum(
        measure(
            *files(options, name),
            through=[mitigation.name],
            eps=record.reference_size,
            **attacker(record, effect.access),
            limit=sample,
        ).queries
        for mitigation in record.mitigations
        if mitigation.name != "check"
        for effect in mitigation.attacked_afresh
    )
    # No option of `run` does these, so they count at the assessment's own cost.
    steps = record.queries_by_step.items()
    same = sum(rows for step, rows in steps if step.startswith(("check", "penetrative", "auto")))
    return everyday + defended + same


def attacker(record, access):
    return {
        "sees": "labels" if access == "labels" else "scores",
        "surrogate": SURROGATES.get(access, []),
        "budget": record.budgets[access],
    }


def economy(options):
    """Each deliberate cell against `run` with the same budget, paired on the same inputs."""
    heading(
        "Model",
        "n",
        "Separate runs",
        "The grid",
        "Ratio",
        "With all else",
        "Cells",
        "Mean gap",
        "Worst gap",
        "Its p",
    )
    for name in options.model or MODELS:
        record, separate, gaps = assessed(options, name).figures, 0, []
        cells = [cell for cell in record.results if cell.access != "none"]
        for cell in cells:
            run = measure(
                *files(options, name),
                norm=cell.change,
                eps=cell.size,
                **attacker(record, cell.access),
                limit=options.limit,
            )
            separate += run.queries
            alone = {sample.id for sample in run.samples if sample.status == "fooled"}
            marks = dict(zip((row.id for row in record.inputs), cell.outcomes, strict=True))
            ours = {name for name, mark in marks.items() if mark == FAILED}
            gained, lost = len(ours - alone), len(alone - ours)
            tested = sum(mark != UNTESTED for mark in marks.values())
            gaps.append(((gained - lost) / tested, mcnemar(gained, lost), cell.name))
        grid = sum(cell.queries for cell in cells) + len(record.inputs)
        worst, p_value, where = min(gaps)
        row(
            name, cells[0].n, separate, grid, f"{grid / separate:.2f}",
            f"{record.queries / (separate + besides(options, name, record)):.2f}", len(cells),
            f"{100 * sum(gap for gap, *_ in gaps) / len(gaps):+.1f}",
            f"{100 * worst:+.0f} ({where})", f"{p_value:.2g}",
        )  # fmt: skip


def ranking(options):
    ordinary, hardened = (assessed(options, name) for name in MODELS)
    heading("Percent", *MODELS)
    row("Clean accuracy", *(f"{100 * a.figures.clean_accuracy:.0f}" for a in (ordinary, hardened)))
    for first in ordinary.figures.results:
        if first.access != "none":
            cells = first, hardened.figures.cell(*first.key)
            row(first.name, *(f"{100 * c.fooling_rate:.0f} (n = {c.n})" for c in cells))


def repeats(options):
    """Every ordered pair of seeds, with one as the other's baseline."""
    heading("Model", "Seeds", "Pairs", "Pass", "Lowest corrected p")
    for name in options.model or MODELS:
        found = [
            assessed(options, name, seed=n, budget=options.budget) for n in range(options.seeds)
        ]
        pairs = [
            Baseline.read(old.path).differences(new.figures)
            for old, new in itertools.permutations(found, 2)
        ]
        passed = sum(not any(d.worse_beyond_chance for d in pair) for pair in pairs)
        lowest = min(d.p_value for pair in pairs for d in pair)
        row(name, options.seeds, len(pairs), passed, f"{lowest:.2g}")


def duration(options):
    heading("ResNet-18", "Access", "Queries", "Seconds", "Bare milliseconds a query")
    name, data = "timm:resnet18.a1_in1k", options.data / "imagenet" / "eval.csv"
    started = time.perf_counter()
    found = pinprick.assess(
        name,
        data,
        limit=options.limit,
        access=options.access,
        workers=options.workers,
        out=new_folder(WORK, "assess-duration"),
    )
    spent = round(time.perf_counter() - started)
    model, picture = bare(name), np.zeros((1, 224, 224, 3), np.uint8)
    each = np.median([seconds(model, picture) for _ in range(100)])
    row(f"{options.limit} pictures", options.access, found.queries, spent, f"{1000 * each:.0f}")


TABLES = {table.__name__: table for table in (economy, ranking, repeats, duration)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--access", default="weights")
    parser.add_argument("--model", action="append", help="a name, or a stand-in's file")
    parser.add_argument("--tuning-data", type=Path, help="for a stand-in")
    parser.add_argument("--workers", type=int, help="for `duration`")
    parser.add_argument("--seeds", type=int, default=7, help="for `repeats`")
    parser.add_argument("--budget", type=int, default=100, help="for `repeats`")
    arguments = parser.parse_intermixed_args()
    for table in chosen(TABLES, arguments.tables):
        TABLES[table](arguments)
