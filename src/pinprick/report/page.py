"""One run as one self-contained page."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import jinja2

from pinprick.numerics.rates import wilson
from pinprick.report import charts, gallery, words
from pinprick.store.database import Database
from pinprick.store.summary import Result

MOST_CLASSES, MOST_ERRORS = 8, 20


@dataclass(frozen=True)
class Weakness:
    name: str
    attacked: int
    fooled: int
    mean_queries: float
    became: list[tuple[str | None, int]]


@functools.cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("pinprick.report")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["words"] = words
    return environment


def single(database: Database, summary: dict[str, Any], rows: list[Result]) -> str:
    attacked, drawn = [row for row in rows if row.attacked], []
    if attacked and summary["budget"]:
        drawn.append(charts.against_queries({"": attacked}, summary["budget"]))
        if summary["mean_score"] is not None:
            drawn.append(
                charts.score_against_queries({"": attacked}, summary["budget"], summary["measure"])
            )
        elif summary["settings"]["minimize"] and summary["fooled"]:
            drawn.append(charts.against_distance(attacked))
    return (
        templates()
        .get_template("run.html")
        .render(
            summary=summary,
            charts=drawn,
            weakest=weakest_classes(attacked),
            examples=gallery.examples(database),
            entries=gallery.entries(database, summary),
            errors=[row for row in rows if row.error][:MOST_ERRORS],
            from_python=not database.facts["reopenable"] or summary["data"] == "arrays",
        )
    )


def weakest_classes(attacked: list[Result]) -> list[Weakness]:
    by_class = defaultdict(list)
    for row in attacked:
        by_class[row.label].append(row)
    found = []
    for label, rows in by_class.items():
        if label is not None and (fooled := [row for row in rows if row.status == "fooled"]):
            queries = sum(row.queries for row in fooled) / len(fooled)
            became = Counter(row.answer_name for row in fooled).most_common(3)
            found.append(Weakness(str(rows[0].label_name), len(rows), len(fooled), queries, became))
    # By the rate that the evidence supports, so that one unlucky input does not top the list.
    return sorted(found, key=lambda w: (-wilson(w.fooled, w.attacked)[0], w.mean_queries))[
        :MOST_CLASSES
    ]
