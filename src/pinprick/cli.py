"""The command line: a thin skin over the Python functions, which it imports only when called."""

import datetime
import itertools
import sys
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, CycloptsError, Parameter

import pinprick
from pinprick.errors import IncompleteError, InputError, PinprickError
from pinprick.redaction import check_headers_are_quoted, command_line_redactor
from pinprick.settings import Execution, Inputs, Test, parse_rate

if TYPE_CHECKING:
    from pinprick.store.run import Run

RUNS = Path("pinprick-runs")
MOST_PROBLEMS = 10


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


app = App(
    name="pinprick",
    help="Measure how few queries it takes to make a model fail.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
TestOptions = Annotated[Test | None, Parameter(name="*", group="The test")]
InputOptions = Annotated[
    Inputs | None, Parameter(name="*", group="The model's input and output", consume_multiple=True)
]
ExecutionOptions = Annotated[Execution | None, Parameter(name="*", group="Execution")]


@app.command(sort_key=0)
def demo(*, out: Path | None = None) -> Exit:
    """Attack a pretrained ResNet-50 on a few photographs. Needs the torch extra.

    Parameters
    ----------
    out
        The run folder.
    """
    from pinprick.demo import MODEL, copy_photographs

    photographs = copy_photographs(RUNS / "demo-photographs")
    return run(MODEL, str(photographs), test=Test(eps="12/255"), out=out)


@app.command(sort_key=1)
def run(
    model: str,
    data: str,
    /,
    *,
    out: Path | None = None,
    fail_above: str | None = None,
    test: TestOptions = None,
    inputs: InputOptions = None,
    execution: ExecutionOptions = None,
) -> Exit:
    """Test a model, and write a report.

    Parameters
    ----------
    model
        model.onnx, timm:NAME, hf:NAME, file.py:function or a URL.
    data
        A folder of files or of class folders, a CSV (file,label), or an .npy or .npz batch.
    out
        The run folder; the same command resumes there. By default, a new one in pinprick-runs.
    fail_above
        Exit with status 1 if the fooling rate exceeds this, such as 30%.
    """
    limit = None if fail_above is None else parse_rate(fail_above)
    from pinprick.store.folder import new_folder

    out = out or new_folder(RUNS, datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S"))
    try:
        result = pinprick.run(model, data, out=out, progress=True, **_flat(test, inputs, execution))
    except (IncompleteError, KeyboardInterrupt) as error:
        resume = (
            f" To resume, run the same command with --out {out}"
            if (out / "run.db").exists()
            else ""
        )
        raise IncompleteError(f"{str(error).rstrip('.') or 'interrupted'}.{resume}") from None
    _show(result)
    rate = result.fooling_rate
    if not result.summary["complete"]:
        return Exit.INCOMPLETE
    if limit is None:
        return Exit.DONE
    if rate is None or not result.summary["queries_by_purpose"]["attack"]:
        raise IncompleteError("nothing was attacked, so --fail-above cannot pass")
    if result.already_finished and rate <= limit:
        raise IncompleteError("a gate never passes on a stored result; give another --out")
    if rate > limit:
        _say(f"FAILED: the fooling rate is above {fail_above}.")
    return Exit.FAILED if rate > limit else Exit.DONE


@app.command(sort_key=2)
def verify(
    run: Path,
    /,
    *,
    model: str | None = None,
    inputs: InputOptions = None,
    execution: ExecutionOptions = None,
) -> Exit:
    """Ask the model again about every saved example.

    Parameters
    ----------
    run
        A run folder.
    model
        Ask this model instead, to see which examples carry over to it.
    """
    chosen = {
        name: value
        for name, value in _flat(inputs, execution).items()
        if value is not False or name == "binary"
    }
    result = pinprick.verify(run, model, **chosen)
    _say(
        f"{result.confirmed} of {len(result.checks)} examples confirmed by {result.model}, "
        f"in {result.queries} queries."
    )
    failed = [check for check in result.checks if not check.confirmed]
    for check in failed[:MOST_PROBLEMS]:
        _say(f"  {check.id}: {check.problem or 'not confirmed'}")
    if any(check.problem for check in failed):
        return Exit.INCOMPLETE
    return Exit.FAILED if failed and model is None else Exit.DONE


@app.command(sort_key=3)
def report(*runs: Path, out: Path | None = None) -> Exit:
    """Write one run's report again, or compare several runs.

    Parameters
    ----------
    runs
        Run folders.
    out
        The file for a comparison. By default, a new one beside the first run.
    """
    if len(runs) == 1:
        if out:
            raise InputError("one run's report is written in its folder; --out is for a comparison")
        (result := pinprick.Run(runs[0])).export()
        _show(result)
        return Exit.DONE
    comparison = pinprick.compare(*runs)
    out = out or _unused(runs[0].resolve().parent, "comparison", ".html")
    from pinprick.store.files import overwrite_own

    overwrite_own(out, comparison.html.encode())
    _table({name: comparison.rate(name) for name in comparison.runs})
    for line in (*comparison.differences, *comparison.cautions, f"Report: {out}"):
        _say(str(line))
    return Exit.DONE


@app.command(sort_key=4)
def attacks() -> Exit:
    """List the attacks: what each does, what it needs and where it is from."""
    from pinprick.attacks.catalogue import ATTACKS, parameters

    for attack in ATTACKS.values():
        needs = [
            "scores" if attack.needs_scores else "labels",
            *["pictures"] * attack.needs_pictures,
        ]
        options = ", ".join(
            f"{name}={str(value).lower()}" for name, value in parameters(attack.search).items()
        )
        _say(f"{attack.name:<12} {attack.about} ({attack.origin}).")
        _say(
            f"{'':<12} Needs {' and '.join(needs)}; {', '.join(attack.norms)}; "
            f"{', '.join(attack.tasks)}."
        )
        if options:
            _say(f"{'':<12} --param {options}")
    return Exit.DONE


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        check_headers_are_quoted(arguments)
        return int(app(arguments, exit_on_error=False, print_error=False) or Exit.DONE)
    except CycloptsError as error:
        print(f"pinprick: {command_line_redactor(arguments)(str(error))}", file=sys.stderr)
        return Exit.BAD_INPUT
    except (PinprickError, OSError) as error:
        print(f"pinprick: {error}", file=sys.stderr)
        return Exit.INCOMPLETE if isinstance(error, IncompleteError) else Exit.BAD_INPUT
    except Exception:  # Python's own status for a crash, 1, would read as a measured failure.
        sys.excepthook(*sys.exc_info())
        return Exit.INCOMPLETE


def _flat(*groups: object) -> dict[str, Any]:
    return {name: value for group in groups if group for name, value in vars(group).items()}


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    names = (f"{stem}{f'-{n}' * (n > 1)}{suffix}" for n in itertools.count(1))
    return next(folder / name for name in names if not (folder / name).exists())


def _show(result: "Run") -> None:
    from pinprick.report import words

    if result.already_finished:
        _say(
            f"Stored result: this run already finished at {result.summary['finished']}, "
            "and nothing was attacked now. "
            "The model still gives a few stored answers; for a new verdict, give another --out."
        )
    _say(f"\n{words.verdict(result.summary)}\n")
    _table(words.lines(result.summary))
    for caution in words.cautions(result.summary):
        _say(caution)
    for row in [row for row in result.samples if row.error][:MOST_PROBLEMS]:
        _say(f"  {row.id}: {row.error}")
    _say(f"\nReport: {result.path / 'report.html'}")


def _table(rows: dict[str, str]) -> None:
    for name, text in rows.items():
        _say(f"  {name:<{max(map(len, rows))}}  {text}")


def _say(text: str) -> None:
    """File names and labels are not ours, so they may neither steer nor upset the terminal."""
    printable = "".join(
        c if c.isprintable() or c == "\n" else "?" for c in text.replace("L∞", "Linf")
    )
    print(
        printable.encode(sys.stdout.encoding or "utf-8", "backslashreplace").decode(
            sys.stdout.encoding or "utf-8"
        )
    )
