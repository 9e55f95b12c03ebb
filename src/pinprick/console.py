"""Results as the command line prints them."""

from typing import TYPE_CHECKING

from pinprick.core.terminal import printable

if TYPE_CHECKING:
    from pinprick.api.results import Run
    from pinprick.assessment.result import Assessment

MOST_PROBLEMS = 10


def show_run(result: Run) -> None:
    from pinprick.report import page, words
    from pinprick.store.database import Database

    if result.already_finished:
        say(
            f"Stored result: this run already finished at {result.figures.finished}, "
            "and nothing was attacked now. "
            "The model still gives a few stored answers; for a new verdict, give another --out."
        )
    say(f"\n{words.verdict(result.figures)}\n")
    table(words.lines(result.figures))
    for caution in words.cautions(result.figures):
        say(caution)
    for row in [row for row in result.samples if row.error][:MOST_PROBLEMS]:
        say(f"  {row.id}: {row.error}")
    with Database(result.path) as database:
        if offers := page.stronger_tests(database, result.figures):
            say(f"\n{words.survivors(result.figures)} To test them harder:")
            say("\n".join(f"  {offer}." for offer in offers))
    say(f"\nReport: {result.path / 'report.html'}")


def show_assessment(result: Assessment) -> None:
    from pinprick.assessment import wording

    record = result.figures
    if result.already_finished:
        say(
            f"Stored result: this assessment already finished at {record.finished}. "
            "For a new verdict, give another --out."
        )
    say(f"\n{record.verdict}\n")
    for rows in wording.tables(record):
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            say("  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
        say("")
    for number, advice in enumerate(record.advice, 1):
        say(f"{number}. {advice.action}. {advice.evidence}")
    for caution in wording.cautions(record):
        say(caution)
    table(dict(list(record.errors.items())[:MOST_PROBLEMS]))
    if record.gate:
        say(f"\n{wording.gate_line(record)}")
        table(dict(list(record.gate.failures.items())[:MOST_PROBLEMS]))
    say(f"\n{record.queries:,} queries. Report: {result.path / 'report.html'}")


def table(rows: dict[str, str]) -> None:
    for name, text in rows.items():
        say(f"  {name:<{max(map(len, rows))}}  {text}")


def say(text: str) -> None:
    print(printable(text))
