"""The command line: a thin skin over the Python functions, which it imports only when called."""

import contextlib
import datetime
import itertools
import sys
from collections.abc import Callable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

import pinprick
from pinprick.assessment.options import Scope
from pinprick.console import MOST_PROBLEMS, say, show_assessment, show_run, table
from pinprick.core import settings
from pinprick.core.errors import IncompleteError, InputError, PinprickError
from pinprick.core.redaction import check_headers_are_quoted, command_line_redactor
from pinprick.core.terminal import printable

RUNS = Path("pinprick-runs")


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    """Or inconclusive."""


app = App(
    name="pinprick",
    help="Measure how few queries it takes to make a model fail.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
ModelName = Annotated[
    str, Parameter(help="model.onnx, timm:NAME, hf:NAME, file.py:function or a URL.")
]
DataPath = Annotated[
    str,
    Parameter(
        help="A folder of files or class folders, a CSV of files or of features, "
        "or an .npy or .npz batch."
    ),
]
Attack = Annotated[settings.AttackOptions | None, Parameter(name="*", group="The attack")]
Tried = Annotated[Scope | None, Parameter(name="*", group="What is tried", consume_multiple=True)]
Failure = Annotated[
    settings.GoalOptions | None, Parameter(name="*", group="What counts as failure")
]
Data = Annotated[settings.DataOptions | None, Parameter(name="*", group="The data")]
Model = Annotated[
    settings.ModelOptions | None,
    Parameter(name="*", group="The model's input and output", consume_multiple=True),
]
Execution = Annotated[settings.ExecutionOptions | None, Parameter(name="*", group="Execution")]
Server = Annotated[settings.ServerOptions | None, Parameter(name="*", group="Servers")]


@app.command(sort_key=0)
def demo(*, out: Path | None = None) -> Exit:
    """Assess a pretrained ResNet-18 on a few photographs. Needs the torch extra.

    Parameters
    ----------
    out
        The assessment's folder.
    """
    from pinprick.api.demo import BUDGET, MODEL, write_photographs

    photographs = write_photographs(RUNS / "demo-subjects")
    return assess(MODEL, str(photographs), scope=Scope(access="scores", budget=BUDGET), out=out)


@app.command(sort_key=1)
def assess(
    model: ModelName,
    data: DataPath,
    /,
    *,
    out: Path | None = None,
    baseline: Path | None = None,
    fail_above: str | None = None,
    scope: Tried = None,
    failure: Failure = None,
    known: Data = None,
    feeding: Model = None,
    execution: Execution = None,
    server: Server = None,
) -> Exit:
    """Test a model under everyday changes and under attack, and say what would help.

    Parameters
    ----------
    out
        The folder; the same command resumes there. By default, a new one in pinprick-runs.
    baseline
        Exit with status 1 if the model is worse than in this earlier assessment, beyond chance.
    fail_above
        Exit with status 1 if any fooling rate exceeds this, such as 30%.
    """
    from pinprick.assessment.folder import has_begun

    options = _flat(scope, failure, known, feeding, execution, server)
    with _folder(out, has_begun) as folder:
        result = pinprick.assess(
            model,
            data,
            out=folder,
            baseline=baseline,
            fail_above=fail_above,
            progress=True,
            **options,
        )
    show_assessment(result)
    record = result.figures
    if record.gate and record.gate.failures:
        return Exit.FAILED
    unsound = record.inconclusive or not record.complete or result.passed is False
    return Exit.INCOMPLETE if unsound else Exit.DONE


@app.command(sort_key=2)
def run(
    model: ModelName,
    data: DataPath,
    /,
    *,
    out: Path | None = None,
    fail_above: str | None = None,
    stop_early: bool = False,
    attack: Attack = None,
    failure: Failure = None,
    known: Data = None,
    feeding: Model = None,
    execution: Execution = None,
    server: Server = None,
) -> Exit:
    """Test a model, and write a report.

    Parameters
    ----------
    out
        The run folder; the same command resumes there. By default, a new one in pinprick-runs.
    fail_above
        Exit with status 1 if the fooling rate exceeds this, such as 30%.
    stop_early
        End once the rate is plainly above or below --fail-above; wrong at most 1 time in 100.
    """
    from pinprick.api import gate

    limit = None if fail_above is None else gate.parse_rate(fail_above)
    if stop_early and limit is None:
        raise InputError("--stop-early has no effect without --fail-above")
    options = _flat(attack, failure, known, feeding, execution, server)
    options["stop_early"] = fail_above if stop_early else None
    with _folder(out, lambda path: (path / "run.db").exists()) as folder:
        result = pinprick.run(model, data, out=folder, progress=True, **options)
    show_run(result)
    if not result.figures.complete:
        return Exit.INCOMPLETE
    if limit is None:
        return Exit.INCOMPLETE if result.figures.inconclusive else Exit.DONE
    if gate.passes(result, limit):
        return Exit.DONE
    say(f"FAILED: the fooling rate is above {fail_above}.")
    return Exit.FAILED


@app.command(sort_key=3)
def verify(
    run: Path,
    /,
    *,
    model: str | None = None,
    goal: str | None = None,
    feeding: Model = None,
    execution: Execution = None,
    server: Server = None,
) -> Exit:
    """Ask the model again about every saved example.

    Parameters
    ----------
    run
        A run folder.
    model
        Ask this model: the run's own, if it came from elsewhere, or another that examples may fool.
    goal
        The run's --goal, if it came from elsewhere.
    """
    options = _flat(feeding, execution, server)
    chosen = {
        name: value for name, value in options.items() if value is not False or name == "binary"
    }
    result = pinprick.verify(run, model, goal=goal, **chosen)
    say(
        f"{result.confirmed} of {len(result.checks)} examples confirmed by {result.model}, "
        f"in {result.queries} queries."
    )
    if result.left_out:
        say(f"{len(result.left_out)} more do not count: it has their originals wrong too.")
    failed = [check for check in result.checks if not check.confirmed]
    for check in failed[:MOST_PROBLEMS]:
        say(f"  {check.id}: {check.problem or 'not confirmed'}")
    if any(check.problem for check in failed):
        return Exit.INCOMPLETE
    return Exit.FAILED if failed and result.is_own_model else Exit.DONE


@app.command(sort_key=4)
def report(*runs: Path, out: Path | None = None) -> Exit:
    """Write one run's report again, or compare several runs.

    Parameters
    ----------
    runs
        Run folders.
    out
        The file for a comparison. By default, a new one beside the first run.
    """
    from pinprick.report.words import percent
    from pinprick.store.files import overwrite_own

    if len(runs) == 1:
        if out:
            raise InputError("one run's report is written in its folder; --out is for a comparison")
        (result := pinprick.Run(runs[0])).export()
        show_run(result)
        return Exit.DONE
    comparison = pinprick.compare(*runs)
    out = out or _unused(runs[0].resolve().parent, "comparison", ".html")
    overwrite_own(out, comparison.html.encode())
    table({contender.name: contender.rate() for contender in comparison.contenders})
    table(
        {
            f"Recall of {name}": ", ".join(map(percent, recalls))
            for name, recalls in comparison.recalls.items()
        }
    )
    for line in (*comparison.differences, *comparison.cautions, f"Report: {out}"):
        say(str(line))
    return Exit.DONE


@app.command(sort_key=5)
def attacks() -> Exit:
    """List the attacks: what each does, what it needs and where it is from."""
    from pinprick.attacks.catalogue import ATTACKS, parameters, traits_of

    for name, function in ATTACKS.items():
        traits, indent = traits_of(function), " " * 12
        needs = (
            "scores"
            if traits.needs_scores
            else "scores or a map"
            if traits.needs_loss
            else "labels"
        )
        outputs = "any output" if traits.worst_case else "any output but maps and signals"
        outputs = "detectors" if traits.needs_boxes else outputs
        say(f"{name:<12} {traits.about} ({traits.origin}).")
        needs += " and pictures" * traits.needs_pictures
        say(f"{indent} Needs {needs}; {', '.join(traits.norms)}; {outputs}.")
        if defaults := parameters(function):
            options = (f"{option}={str(value).lower()}" for option, value in defaults.items())
            say(f"{indent} --param {', '.join(options)}")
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
        print(printable(f"pinprick: {error}"), file=sys.stderr)
        return Exit.INCOMPLETE if isinstance(error, IncompleteError) else Exit.BAD_INPUT
    except Exception:  # Python's own status for a crash, 1, would read as a measured failure.
        sys.excepthook(*sys.exc_info())
        return Exit.INCOMPLETE


@contextlib.contextmanager
def _folder(out: Path | None, has_begun: Callable[[Path], bool]) -> Iterator[Path]:
    """The folder for a command's work. If the work stops early, say how to resume it."""
    from pinprick.store.folder import new_folder

    folder = out or new_folder(RUNS, datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S"))
    try:
        yield folder
    except InputError:
        raise
    except (IncompleteError, KeyboardInterrupt) as error:
        resume = f" To resume, run the same command with --out {folder}"
        cause = str(error).rstrip(".") or "interrupted"
        raise IncompleteError(f"{cause}.{resume * has_begun(folder)}") from None
    finally:
        if out is None:
            with contextlib.suppress(OSError):
                folder.rmdir()  # Succeeds only if the command was refused before it wrote there.


def _flat(*groups: object) -> dict[str, Any]:
    return {name: value for group in groups if group for name, value in vars(group).items()}


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    names = (f"{stem}{f'-{n}' * (n > 1)}{suffix}" for n in itertools.count(1))
    return next(folder / name for name in names if not (folder / name).exists())
