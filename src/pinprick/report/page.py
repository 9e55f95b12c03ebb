"""One run as one self-contained page."""

import functools
from collections import Counter, defaultdict

import jinja2

from pinprick.report import charts, gallery, words
from pinprick.store.database import Database
from pinprick.store.samples import Result
from pinprick.store.summary import Summary

MOST_ERRORS, MOST_ANSWERS = 20, 3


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


def single(database: Database, summary: Summary, rows: list[Result]) -> str:
    attacked, inputs = [row for row in rows if row.attacked], list(database.inputs())
    return (
        templates()
        .get_template("run.html")
        .render(
            summary=summary,
            stronger_tests=stronger_tests(database, summary),
            charts=_charts(summary, attacked) if attacked and summary.budget else [],
            became=_became(attacked),
            examples=gallery.examples(database, inputs),
            entries=gallery.entries(database, inputs),
            errors=[row for row in rows if row.error][:MOST_ERRORS],
            from_python=not database.facts.reopenable or summary.data == "arrays",
        )
    )


def stronger_tests(database: Database, summary: Summary) -> list[str]:
    reading = database.settled.reading  # A run of format 1 has none.
    return words.stronger_tests(summary, has_scores=bool(reading and reading.has_scores))


def _charts(summary: Summary, attacked: list[Result]) -> list[charts.Chart]:
    drawn = [charts.against_queries({"": attacked}, summary.budget)]
    if summary.mean_score is not None:
        drawn.append(charts.score_against_queries({"": attacked}, summary.budget, summary.measure))
    elif summary.settings["minimize"] and summary.fooled:
        drawn.append(charts.against_distance(attacked))
    return drawn


def _became(attacked: list[Result]) -> dict[str | None, list[tuple[str | None, int]]]:
    """For each clean answer, the answers that it most often turned into."""
    answers: dict[str | None, Counter[str | None]] = defaultdict(Counter)
    for row in attacked:
        if row.status == "fooled" and row.answer_name:
            answers[row.label_name][row.answer_name] += 1
    return {name: counts.most_common(MOST_ANSWERS) for name, counts in answers.items()}
