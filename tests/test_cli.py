import json
import re
import shlex
import signal
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import numpy as np
import pytest
from helpers import images, linear_labels, read_csv, results, write_images, write_onnx

import pinprick
from pinprick.attacks.catalogue import ATTACKS
from pinprick.cli import main
from pinprick.report.words import command

MODELS = """
import numpy as np, os, signal
from helpers import linear, linear_labels, constant
def dim(batch): return batch.mean(axis=(1, 2, 3)) < 110
def nan(batch): return linear(batch) * np.nan
def dead(batch): raise RuntimeError("out of order")
calls = []
def interrupted(batch):
    calls.append(1)
    if len(calls) == 9: os.kill(os.getpid(), signal.SIGINT)
    return linear(batch)
"""


@pytest.fixture(autouse=True)
def files(tmp_path):
    Path("m.py").write_text(MODELS)
    write_images(tmp_path / "data", images())
    rows = [f"data/{n}.png,{label}" for n, label in enumerate(linear_labels(images()))]
    Path("list.csv").write_text("\n".join(["file,label", *rows]))
    np.savez("wrong.npz", x=images(), y=[1] * 6)


def cli(line):
    return main(shlex.split(line))


def test_a_run_folder_holds_what_the_contract_names(capsys):
    assert (
        cli("run m.py:linear list.csv --attack lsdat --norm l2 --eps 1 --budget 20 --out run") == 0
    )
    summary, rows = json.loads(Path("run/summary.json").read_text()), read_csv("run/samples.csv")
    fooled = [row for row in rows if row["status"] == "fooled"]
    assert [row["id"] for row in rows] == [f"data/{n}.png" for n in range(6)]
    assert (summary["inputs"], summary["correct"], summary["errors"]) == (6, 6, 0)
    assert summary["fooling_rate"] == len(fooled) / 6 > 0
    assert sum(entry["share"] for entry in summary["best_entries"]) == pytest.approx(1)
    assert all(
        Path("run", row["example"]).is_file() and float(row["distance"]) <= 1 for row in fooled
    )
    printed = capsys.readouterr()
    assert "at most 126 queries" in printed.err
    assert "run/report.html" in printed.out
    assert cli("verify run") == 0
    assert f"{len(fooled)} of {len(fooled)} examples confirmed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("run m.py:linear data --eps 0.2 --fail-above 30%", 1),
        ("run m.py:linear data --eps 0.2 --fail-above 100%", 0),
        ("run m.py:constant data --fail-above 0", 3),
        ("run m.py:linear data --fail-above 1", 2),
        ("run m.py:constant wrong.npz --fail-above 30%", 3),
        ("run m.py:constant data --budget 0 --fail-above 30%", 3),
        ("run m.py:nan data --fail-above 30%", 3),
        ("run m.py:dead data", 3),
        ("run m.py:linear data --fail-above 30", 2),
        ("run m.py:linear data --eps 8", 2),
        ("run m.py:linear data --norm l3", 2),
        ("run m.py:linear data --budget -1", 2),
        ("run m.py:linear data --attack surfree", 2),
        ("run m.py:linear data --param colour=red", 2),
        ("run m.py:linear data --attack lsdat --param rule=other", 2),
        ("run m.py:linear data --out m.py", 2),
        ("run m.py:linear", 2),
        ("verify data", 2),
        ("report", 2),
    ],
)
def test_exit_status(line, status, capsys):
    assert cli(line) == status
    assert "Traceback" not in capsys.readouterr().err


def test_ctrl_c_says_how_to_resume(capsys):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert cli("run m.py:interrupted data --eps 2/255 --out run") == 3
    assert "To resume, run the same command with --out run" in capsys.readouterr().err
    assert not json.loads(Path("run/summary.json").read_text())["complete"]


def test_a_finished_run_is_not_passed_off_as_new(capsys):
    cli("run m.py:linear data --out run")
    assert "Stored result" not in capsys.readouterr().out
    cli("run m.py:linear data --out run")
    assert "Stored result" in capsys.readouterr().out


def test_verify_can_fail(capsys):
    cli("run m.py:linear list.csv --eps 0.2 --out run")
    example = next(Path("run/examples").iterdir())
    example.write_bytes(Path("data/0.png").read_bytes())
    assert cli("verify run") == 3
    example.unlink()
    assert (cli("report run"), cli("verify run")) == (0, 0)
    capsys.readouterr()
    right = int((linear_labels(images()) == 0).sum())
    assert cli("verify run --model m.py:constant") == 0
    shown = capsys.readouterr().out
    assert f"0 of {right} examples confirmed" in shown
    assert f"{6 - right} more do not count" in shown
    Path("m.py").write_text("from helpers import constant as linear")
    assert (cli("verify run"), cli("verify run --model m.py:linear")) == (2, 1)


def test_the_reports_command_repeats_the_run():
    write_onnx("model.onnx")
    cli(
        "run model.onnx data --mean 0.4 0.5 0.6 --range -1 1 --bgr --limit 4 --seed 3 --param "
        "tiles=false --out first"
    )
    first = pinprick.Run("first")
    assert cli(command(first.figures).removeprefix("pinprick ") + " --out second") == 0
    assert results(pinprick.Run("second")) == results(first)
    assert len(first.samples) == 4


def test_an_attack_in_the_users_file():
    Path("mine.py").write_text(
        "def flat(target, *, sign=1):\n    yield target.ball.fill(target.x * 0 + sign)"
    )
    assert (
        cli("run m.py:dim data --attack mine.py:flat --param sign=-1 --eps 30/255 --out run") == 0
    )
    run = pinprick.Run("run")
    assert {
        int((run.example(s) - images()[int(s.id[0])].astype(int)).max())
        for s in run.samples
        if s.example
    } == {-30}


def test_attacks_lists_them_all(capsys):
    assert cli("attacks") == 0
    assert [
        line.split()[0] for line in capsys.readouterr().out.splitlines() if line[0] != " "
    ] == list(ATTACKS)


def test_help_imports_no_numerical_library():
    script = (
        "import sys; from pinprick.cli import main; main(['run', '--help']); main(['--help']); "
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_one_seed_gives_the_same_bytes_in_two_processes():
    write_onnx("model.onnx")
    subprocess.run(
        [sys.executable, "-m", "pinprick", "run", "model.onnx", "data", "--out", "run"], check=True
    )
    assert results(pinprick.Run("run")) == results(pinprick.run("model.onnx", "data"))
    assert results(pinprick.Run("run")) != results(pinprick.run("model.onnx", "data", seed=1))


def test_no_dependency_has_an_upper_bound():
    assert not [
        line
        for line in requires("pinprick")
        if any(op in line.partition(";")[0] for op in ("<", "==", "~="))
    ]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("model.onnx data", ["--sees scores", "--surrogate public", "--surrogate self"]),
        ("m.py:linear data --sees scores", ["--surrogate public"]),
        ("m.py:linear_labels data --attack noise", ["--attack auto", "--surrogate public"]),
        ("m.py:linear data --eps 0.5", []),
    ],
)
def test_survivors_lead_to_the_stronger_tests_that_are_possible(line, offered, capsys):
    write_onnx("model.onnx")
    assert cli(f"run {line} --budget {3 if offered else 100} --out run") == 0
    for shown in (capsys.readouterr().out, Path("run/report.html").read_text()):
        assert re.findall(r"(?:  |<li>)(--\w+ \w+)", shown) == offered
