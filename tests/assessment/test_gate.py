import json
import shlex
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import images, linear

import pinprick
from pinprick.cli import main

MODELS = """
import numpy as np
def sound(batch): return (batch.mean(axis=(1, 2, 3)) > 128).astype(int)
def brittle(batch): return sound(batch) ^ (batch % 2).any(axis=(1, 2, 3))
def other(batch): return 1 - sound(batch)
def steady(batch): return (batch.mean(axis=(1, 2, 3)) > 105).astype(int)
def careless(batch): return sound(batch) ^ (batch.mean(axis=(1, 2, 3)) % 128 < 60)
"""


@pytest.fixture(autouse=True)
def files():
    Path("m.py").write_text(MODELS)
    levels = np.resize([40, 70, 70, 200, 200], 75).astype(np.uint8)
    x = np.broadcast_to(levels[:, None, None, None], (75, 8, 8, 1))
    np.savez("data.npz", x=x, y=(levels > 128).astype(int))


def assess(line):
    model, _, options = line.partition(" ")
    return main(shlex.split(f"assess m.py:{model} data.npz --eps 3/255 --budget 1 {options}"))


def failed_cases(folder):
    suite = ElementTree.parse(f"{folder}/junit.xml").find("testsuite")
    names = [case.get("name") for case in suite if case.find("failure") is not None]
    assert int(suite.get("failures")) == len(names)
    return names


def test_a_baseline_fails_only_a_worse_model(capsys):
    assert assess("sound --access labels --limit 30 --out old") == 0
    again = "--access labels --limit 30 --baseline old"
    assert assess(f"sound {again} --seed 1 --out same") == 0
    assert json.loads(Path("same/assessment.json").read_text())["gate"]["differences"][0]["n"] == 30
    assert assess(f"sound {again} --seed 1 --out same") == 3  # A stored result never passes.
    assert assess(f"brittle {again} --out new") == 1
    assert "linf 3/255 with labels" in failed_cases("new")
    assert "clean accuracy" not in failed_cases("new")
    assert "FAILED" in Path("new/summary.md").read_text()
    assert assess("sound --access labels --limit 30 --baseline new --out better") == 0
    assert assess("sound --access labels --limit 5 --baseline old") == 3
    assert assess("sound --access none --limit 30 --baseline old") == 3
    assert assess("sound --baseline old --target 1") == 2
    assert assess("sound --baseline old --ignore-labels") == 2
    assert assess("sound --baseline old --out old") == 2
    assert assess("sound --baseline nowhere") == 2
    assert "Traceback" not in capsys.readouterr().err


def test_a_baseline_notices_lost_accuracy():
    assert assess("sound --access none --out old") == 0
    assert assess("careless --access none --baseline old --out new") == 1
    gate = pinprick.Assessment("new").figures.gate
    clean = gate.differences[0]
    assert (clean.name, clean.worse, clean.better) == ("clean accuracy", 15, 0)
    assert 0 < clean.interval[0] < 15 / 75 < clean.interval[1]
    assert "clean accuracy" in gate.failures


def test_a_baseline_does_not_pass_what_it_could_not_compare(capsys):
    assert assess("sound --access none --ignore-labels --limit 30 --out old") == 0
    again = "--access none --ignore-labels --baseline old"
    assert assess(f"sound {again} --limit 30") == 0
    assert "clean accuracy was not compared. No attack was tried" in capsys.readouterr().out
    assert assess(f"other {again} --limit 30") == 3
    assert "different classes to 30 of 30" in capsys.readouterr().out
    x = np.load("data.npz")["x"]
    np.savez("data.npz", x=np.concatenate([x[:34], x[34:] + 1]))
    assert assess(f"sound {again} --limit 30") == 3
    assert "of the 30 inputs are the baseline's" in capsys.readouterr().out


def test_a_baselines_surrogates_must_be_repeated():
    assert assess("sound --access labels --limit 3 --out old") == 0
    stored = json.loads((path := Path("old/assessment.json")).read_text())
    path.write_text(json.dumps(stored | {"budgets": {"labels": 1, "surrogates": 1}}))
    with (
        mock.patch("pinprick.assessment.levels.holds_pictures", return_value=False),
        pytest.raises(pinprick.InputError, match="cannot be repeated"),
    ):
        pinprick.assess("m.py:sound", "data.npz", budget=1, limit=3, baseline="old")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"access": "labels", "limit": 5}, "Too few pictures were tested"),
        ({"access": "labels", "limit": 20}, "the strongest attacker was not tried"),
        ({"access": "none", "limit": 20}, "no attack was tried"),
    ],
)
def test_good_news_claims_no_more_than_was_tested(options, words):
    found = pinprick.assess("m.py:steady", "data.npz", eps="3/255", budget=1, **options)
    assert words in found.verdict.partition(":")[0]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("brittle --access none --fail-above 60%", 1),
        ("sound --access none --fail-above 60%", 0),
        ("sound --access none --fail-above 1%", 1),
        ("sound --access none --fail-above 20% --limit 12", 3),
        ("sound --access none --max-queries 50", 3),
        ("sound --access none --surrogate public", 2),
        ("sound --access all", 2),
        ("sound --access none --eps 0", 2),
    ],
)
def test_exit_status(line, status):
    assert assess(line) == status


def test_options_of_a_single_run_are_refused():
    with pytest.raises(pinprick.InputError, match="--norm"):
        pinprick.assess(linear, images(), norm="l2")


@pytest.mark.parametrize("name", ["notes.txt", "junit.xml", "summary.md", "steps/mine"])
def test_the_users_files_are_left_alone(name):
    (path := Path("out", name)).parent.mkdir(parents=True)
    path.write_text("mine")
    assert assess("sound --access none --out out") == 2
    assert [found for found in Path("out").rglob("*") if found.is_file()] == [path]


def test_a_corrected_command_may_use_the_folder():
    np.savez("data.npz", x=(x := np.load("data.npz")["x"]), y=(x[:, 0, 0, 0] < 128).astype(int))
    assert assess("sound --access none --out out") == 3
    assert "near chance" in pinprick.Assessment("out").verdict
    assert assess("sound --access none --ignore-labels --out out") == 0
