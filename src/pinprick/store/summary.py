"""summary.json and the rows of samples.csv, worked out from run.db."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from pinprick.data.labels import Label, name_of
from pinprick.engine.outcome import Status
from pinprick.numerics.rates import wilson
from pinprick.store.database import Database

MILESTONES = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
BEST_ENTRIES = 5


@dataclass(frozen=True, slots=True)
class Result:
    """One row of samples.csv."""

    id: str
    status: Status
    queries: int
    distance: float | None
    example: str | None
    label: Label | None
    label_name: str | None
    answer: Label | None
    answer_name: str | None
    score_clean: float | None
    score: float | None
    ssim: float | None
    gain: float | None
    rows_sent: int
    error: str | None
    trace: list[tuple[int, float]]

    def __getitem__(self, column: str) -> Any:
        return getattr(self, column)

    @property
    def attacked(self) -> bool:
        return self.status in ("fooled", "survived")


def results(database: Database) -> list[Result]:
    names = database.facts.get("class_names")

    def named(label: Label | None) -> str | None:
        return None if label is None else name_of(label, names)

    return [
        Result(
            row.id, f.status, f.queries, f.distance, row.example,
            f.label, named(f.label), f.answer, named(f.answer),
            f.score_clean, f.score, f.ssim, f.gain, sum(f.spent.values()), f.error, f.trace,
        )
        for row in database.inputs()
        if (f := row.finding)
    ]  # fmt: skip


def summarise(database: Database, rows: list[Result]) -> dict[str, Any]:
    facts, statuses = database.facts, database.statuses
    settings = facts["settings"] | facts.get("resolved", {})
    attacked = [row for row in rows if row.attacked]
    needed = [row.queries for row in attacked if row.status == "fooled"]
    correct, fooled, judged = len(attacked), len(needed), len(rows) - statuses["error"]
    unfinished = len(database.unfinished())
    milestones = [*(q for q in MILESTONES if q < settings["budget"]), settings["budget"]]
    labelled = facts["labelled"] and facts.get("task") == "classification"
    spent, sources, flat, reduced = Counter[str](), Counter[str](), 0, 0
    for finding in database.findings(0, len(rows) + unfinished):
        spent.update(finding.spent)
        sources.update(attempt.sources[0] for attempt in finding.lesson if attempt.example)
        flat, reduced = flat + finding.no_signal, reduced + finding.reduced
    return {
        "inputs": len(rows) + unfinished,
        "correct": correct,
        "fooled": fooled,
        "survived": statuses["survived"],
        "misclassified": statuses["misclassified"],
        "errors": statuses["error"],
        "unfinished": unfinished,
        "complete": not unfinished and not statuses["error"],
        "fooling_rate": _share(fooled, correct),
        "fooling_rate_interval": wilson(fooled, correct),
        "fooled_within": {str(q): _share(sum(n <= q for n in needed), correct) for q in milestones},
        "clean_accuracy": _share(correct, judged) if labelled else None,
        "accuracy_under_attack_at_most": _share(correct - fooled, judged) if labelled else None,
        "queries": database.spent.total(),
        "queries_by_purpose": _purposes(database.spent, spent),
        "mean_queries_to_fool": fmean(needed) if needed else None,
        "median_queries_to_fool": median(needed) if needed else None,
        **{
            f"mean_{name}": _mean(attacked, name)
            for name in ("distance", "score_clean", "score", "ssim", "gain")
        },
        "no_signal": flat,
        "reduced_to_8_bits": reduced,
        "erratic_model": database.erratic,
        "best_entries": [
            {"source": source, "examples": count, "share": count / fooled}
            for source, count in sources.most_common(BEST_ENTRIES * bool(fooled))
        ],
        **{name: facts.get(name) for name in _COPIED},
        **{name: settings[name] for name in ("attack", "norm", "eps", "budget", "seed", "sees")},
        "settings": settings,
    }


_COPIED = (
    "model",
    "runtime",
    "data",
    "task",
    "measure",
    "given",
    "value_range",
    "lag",
    "version",
    "started",
    "finished",
    "seconds",
)


def _purposes(sent: Counter[str], of_finished: Counter[str]) -> dict[str, int]:
    """Rows sent for an input that did not finish, or that had to be sent again, stand apart."""
    own = ("clean", "attack", "confirmation")
    purposes = {purpose: of_finished[purpose] for purpose in own}
    others = {purpose: rows for purpose, rows in sorted(sent.items()) if purpose not in own}
    others["interrupted"] = sum(sent[purpose] for purpose in own) - of_finished.total()
    return purposes | {purpose: rows for purpose, rows in others.items() if rows}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _mean(rows: list[Result], column: str) -> float | None:
    values = [row[column] for row in rows if row[column] is not None]
    return fmean(values) if values else None
