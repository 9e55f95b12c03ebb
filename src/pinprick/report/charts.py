"""Line charts as coordinates, which a template turns into SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pinprick.numerics.rates import wilson
from pinprick.report.words import percent
from pinprick.store.samples import Result
from pinprick.store.summary import MILESTONES

LEFT, RIGHT, TOP, BOTTOM = 46, 544, 12, 232
MOST_POINTS = 200


@dataclass(frozen=True)
class Line:
    name: str
    points: str
    band: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def against_queries(runs: dict[str, list[Result]], budget: int) -> Chart:
    xs, place, ticks = _query_axis(budget)
    lines = [_rate_line(name, rows, "queries", xs, place) for name, rows in runs.items()]
    return Chart(
        "Fooling rate against queries", "queries for each input", lines, ticks, _y_ticks(percent)
    )


def against_distance(rows: list[Result]) -> Chart:
    most = max(row.distance or 0 for row in rows) or 1.0

    def place(distance: float) -> float:
        return LEFT + (RIGHT - LEFT) * distance / most

    line = _rate_line("", rows, "distance", np.linspace(0, most, MOST_POINTS).tolist(), place)
    ticks = [(place(most * n / 4), f"{most * n / 4:.3g}") for n in range(5)]
    return Chart("Fooling rate against distance", "distance", [line], ticks, _y_ticks(percent))


def score_against_queries(runs: dict[str, list[Result]], budget: int, measure: str) -> Chart:
    xs, place, ticks = _query_axis(budget)
    lines = [Line(name, _steps(xs, mean_scores(rows, xs), place)) for name, rows in runs.items()]
    return Chart(
        f"Mean {measure} against queries",
        "queries for each input",
        lines,
        ticks,
        _y_ticks("{:.2f}".format),
    )


def mean_scores(rows: list[Result], queries: Sequence[float]) -> list[float]:
    """The mean of the worst score found by each number of queries."""
    total = np.zeros(len(queries))
    for row in rows:
        scores = np.array([row.score_clean, *(score for _, score in row.trace)])
        total += scores[np.searchsorted([query for query, _ in row.trace], queries, side="right")]
    return list(total / len(rows))


def _query_axis(
    budget: int,
) -> tuple[list[float], Callable[[float], float], list[tuple[float, str]]]:
    most = max(2, budget)

    def place(queries: float) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(queries) / math.log(most)

    xs = np.unique(np.geomspace(1, most, MOST_POINTS).round()).tolist()
    return (
        xs,
        place,
        [(place(q), f"{q:,}") for q in (*(q for q in MILESTONES if q < most / 1.4), most)],
    )


def _rate_line(
    name: str, rows: list[Result], column: str, xs: list[float], place: Callable[[float], float]
) -> Line:
    reached = sorted(row[column] for row in rows if row.status == "fooled")
    hits = np.searchsorted(reached, xs, side="right").tolist()
    low, high = zip(*(wilson(n, len(rows)) for n in hits), strict=True)
    back = " ".join(reversed(_steps(xs, low, place).split()))
    return Line(
        name, _steps(xs, [n / len(rows) for n in hits], place), f"{_steps(xs, high, place)} {back}"
    )


def _steps(xs: Sequence[float], ys: Sequence[float], place: Callable[[float], float]) -> str:
    corners = ((x, y) for i, x in enumerate(xs) for y in (ys[max(0, i - 1)], ys[i]))
    return " ".join(f"{place(x):.1f},{_height(y):.1f}" for x, y in corners)


def _height(share: float) -> float:
    return BOTTOM - (BOTTOM - TOP) * share


def _y_ticks(text: Callable[[float], str]) -> list[tuple[float, str]]:
    return [(_height(n / 4), text(n / 4)) for n in range(5)]
