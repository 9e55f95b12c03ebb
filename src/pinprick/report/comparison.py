"""Several runs side by side, paired on the inputs that all of them attacked."""

import itertools
import os
from dataclasses import dataclass
from statistics import fmean

from pinprick.errors import InputError
from pinprick.numerics.rates import mcnemar, wilson
from pinprick.report import charts, page, words
from pinprick.store.database import Database
from pinprick.store.run import Run
from pinprick.store.summary import Result

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    only_first: int
    """Inputs that were fooled in the first run alone, or scored lower there."""
    only_second: int
    p_value: float
    """Exact and two-sided, multiplied by the number of pairs of runs."""

    @property
    def beyond_chance(self) -> bool:
        return self.p_value < SIGNIFICANCE

    def __str__(self) -> str:
        ahead, behind = (
            (self.first, self.second)
            if self.only_first >= self.only_second
            else (self.second, self.first)
        )
        most, least = sorted((self.only_first, self.only_second), reverse=True)
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        return (
            f"The model did worse in {ahead} on {words.count(most, 'input')}, "
            f"and in {behind} on {least:,}. "
            f"The difference is {'beyond' if self.beyond_chance else 'within'} chance ({p_value})."
        )


@dataclass(frozen=True)
class Comparison:
    runs: dict[str, Run]
    rows: dict[str, list[Result]]
    """Each run's results on the shared inputs, in one order."""
    differences: list[Difference]
    cautions: list[str]

    def rate(self, name: str) -> str:
        fooled, shared = (
            sum(row.status == "fooled" for row in self.rows[name]),
            len(self.rows[name]),
        )
        scores = [row.score for row in self.rows[name] if row.score is not None]
        dense = f"; mean {self.runs[name].summary['measure']} {fmean(scores):.3f}" if scores else ""
        return (
            f"{words.percent(fooled / shared)} fooled ({words.interval(wilson(fooled, shared))}, "
            f"n = {shared:,}){dense}"
        )

    @property
    def html(self) -> str:
        budget = max(run.summary["budget"] for run in self.runs.values())
        summary = next(iter(self.runs.values())).summary
        drawn = [charts.against_queries(self.rows, budget)]
        if summary["mean_score"] is not None:
            drawn.append(charts.score_against_queries(self.rows, budget, summary["measure"]))
        shared = len(next(iter(self.rows.values())))
        return (
            page.templates()
            .get_template("comparison.html")
            .render(comparison=self, charts=drawn, shared=shared)
        )


def compare(*runs: Run | str | os.PathLike[str]) -> Comparison:
    opened = [run if isinstance(run, Run) else Run(run) for run in runs]
    if len(opened) < 2 or len({run.summary["measure"] for run in opened}) > 1:
        raise InputError("a comparison needs two or more runs of the same task")
    names = [run.path.resolve().name for run in opened]
    named = {
        name if names.count(name) == 1 else f"{name} ({n + 1})": run
        for n, (name, run) in enumerate(zip(names, opened, strict=True))
    }
    attacked = {name: _attacked(run) for name, run in named.items()}
    shared = sorted(set.intersection(*map(set, attacked.values())))
    if not shared:
        raise InputError("these runs attacked no input in common (the same id, content and label)")
    rows = {name: [found[key] for key in shared] for name, found in attacked.items()}
    pairs = list(itertools.combinations(named, 2))
    differences = [_difference(first, second, rows, len(pairs)) for first, second in pairs]
    cautions = [
        f"{name}: {text}" for name, run in named.items() for text in words.cautions(run.summary)
    ]
    if len({(words.ball(run.summary), run.summary["budget"]) for run in opened}) > 1:
        cautions.append(
            "The runs differ in their ball or their budget, which may be the whole difference."
        )
    return Comparison(named, rows, differences, cautions)


def _attacked(run: Run) -> dict[tuple[str, str], Result]:
    with Database(run.path) as database:
        digests = {row.id: row.digest for row in database.inputs()}
    return {(row.id, digests[row.id]): row for row in run.samples if row.attacked}


def _difference(first: str, second: str, rows: dict[str, list[Result]], pairs: int) -> Difference:
    def health(row: Result) -> float:
        return float(row.status != "fooled") if row.score is None else row.score

    gaps = [health(a) - health(b) for a, b in zip(rows[first], rows[second], strict=True)]
    only_first, only_second = sum(gap < 0 for gap in gaps), sum(gap > 0 for gap in gaps)
    return Difference(
        first, second, only_first, only_second, min(1.0, pairs * mcnemar(only_first, only_second))
    )
