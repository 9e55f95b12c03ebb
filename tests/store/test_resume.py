import errno
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import killing
import numpy as np
import pytest
from helpers import (
    Recorder,
    brightness_map,
    images,
    linear,
    linear_labels,
    results,
    write_images,
    write_onnx,
)
from killing import DATA, OPTIONS

import pinprick
from pinprick.attacks.sources import Gene
from pinprick.store import dictionaries

FORMAT_1 = Path(__file__).parent / "format-1"


def learned(run):
    saved = dictionaries.decode((run.path / "dictionary.npz").read_bytes(), "")
    return saved.dictionary, list(saved.donors)


@pytest.mark.parametrize(("attack", "seed"), [("auto", "0"), ("lsdat", "2")])
def test_killed_at_many_random_points_a_run_ends_the_same(attack, seed):
    kills = int(subprocess.check_output([sys.executable, killing.__file__, attack, seed]))
    run, undisturbed = pinprick.Run("run"), pinprick.Run("undisturbed")
    assert kills >= 10
    assert results(run) == results(undisturbed)
    assert learned(run) == learned(undisturbed)
    assert run.summary["queries_by_purpose"].get("interrupted", 0) <= kills * OPTIONS["batch_size"]
    sent = sum(map(int, Path("run.log").read_text().split()))
    assert sent <= run.queries <= sent + kills * OPTIONS["batch_size"]


@pytest.mark.parametrize(
    ("trouble", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (RuntimeError("out of order"), pinprick.IncompleteError),
    ],
)
@pytest.mark.parametrize(("model", "task"), [(linear, None), (brightness_map, "segmentation")])
def test_an_interrupt_or_a_dead_model_loses_nothing(trouble, raised, model, task):
    def dying(batch):
        if 60 < len(recorder.batches) < revived:
            raise trouble
        return model(batch)

    recorder, revived = Recorder(dying), np.inf
    with pytest.raises(raised):
        pinprick.run(recorder, DATA, task=task, out="run", **OPTIONS)
    partial = pinprick.Run("run").summary
    assert (partial["complete"], partial["errors"]) == (False, 0)
    assert partial["correct"] > 0
    revived = 0
    run = pinprick.run(recorder, DATA, task=task, out="run", **OPTIONS)
    assert results(run) == results(pinprick.run(model, DATA, task=task, **OPTIONS))
    assert run.queries == len(recorder.rows)


@pytest.mark.parametrize("full", ["database", "files"])
def test_a_full_disk_loses_nothing(full, monkeypatch):
    connect, write, written = sqlite3.connect, Path.write_bytes, []

    def cramped(path):
        connection = connect(path)
        connection.execute("PRAGMA max_page_count = 20")
        return connection

    def short_of_space(path, content):
        written.append(write(path, content[: None if len(written) < 3 else 10]))
        if len(written) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(
            *(
                ("sqlite3.connect", cramped)
                if full == "database"
                else ("pathlib.Path.write_bytes", short_of_space)
            )
        )
        with pytest.raises(pinprick.IncompleteError, match=r"full|No space"):
            pinprick.run(linear, DATA, out="run", **OPTIONS)
    assert pinprick.Run("run").summary["correct"] > 0
    assert results(pinprick.run(linear, DATA, out="run", **OPTIONS)) == results(
        pinprick.run(linear, DATA, **OPTIONS)
    )


@pytest.mark.parametrize(
    "change", [{"budget": 9}, {"seed": 1}, {"eps": "9/255"}, {"attack": "noise"}, {"limit": 3}]
)
def test_other_settings_are_refused_by_name(change, tmp_path):
    recorder = Recorder()
    pinprick.run(linear, DATA, out="run", **OPTIONS)
    before = (tmp_path / "run/samples.csv").read_bytes()
    with pytest.raises(pinprick.InputError, match=f"--{next(iter(change))} was"):
        pinprick.run(recorder, DATA, out="run", **OPTIONS | change)
    assert not recorder.rows
    assert (tmp_path / "run/samples.csv").read_bytes() == before


def test_a_changed_model_file_or_input_is_refused_by_name(tmp_path):
    write_onnx("model.onnx")
    data = write_images(tmp_path / "data", DATA[:3])
    pinprick.run("model.onnx", data, out="run")
    write_images(data, DATA[5:6], ["1.png"])
    with pytest.raises(pinprick.InputError, match=r"1\.png"):
        pinprick.run("model.onnx", data, out="run")
    write_onnx("model.onnx", seed=2)
    with pytest.raises(pinprick.InputError, match=r"the model has changed.*model\.onnx"):
        pinprick.run("model.onnx", data, out="run")


@pytest.mark.parametrize("hardened", [False, True])
def test_a_function_that_changed_unseen_is_noticed(hardened):
    first = pinprick.run(linear_labels, DATA, out="run")
    again = pinprick.run(linear_labels, DATA, out="run")
    assert again.already_finished
    assert results(again) == results(first)
    assert 0 < again.summary["queries_by_purpose"]["resume"] <= 7

    def changed(batch):
        """When hardened, it gives every clean answer as before, but can no longer be fooled."""
        nearest = [np.abs(DATA - row.astype(int)).sum(axis=(1, 2, 3)).argmin() for row in batch]
        return linear_labels(DATA[nearest]) if hardened else (linear_labels(batch) + 1) % 3

    with pytest.raises(pinprick.InputError, match="model has changed"):
        pinprick.run(changed, DATA, out="run")


def test_a_mended_file_is_tested_on_resuming(tmp_path):
    data = write_images(tmp_path / "data", DATA[:3])
    (data / "1.png").write_bytes(b"broken")
    assert pinprick.run(linear, data, out="run").summary["errors"] == 1
    write_images(data, DATA[:3])
    assert pinprick.run(linear, data, out="run").summary["complete"]
    assert pinprick.run(linear, data, out="run").already_finished


def test_a_run_folder_cannot_be_shared():
    refusals = []

    def meddler(batch):
        with pytest.raises(pinprick.InputError, match="another process") as refusal:
            pinprick.run(linear, DATA[:1], out="run", budget=1)
        refusals.append(refusal)
        return linear(batch)

    assert pinprick.run(meddler, DATA[:1], out="run", budget=1).summary["complete"]
    assert refusals


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/summary.json").write_text("mine")
    with pytest.raises(pinprick.InputError, match="holds other files"):
        pinprick.run(linear, DATA, out="notes")
    assert [(p.name, p.read_text()) for p in (tmp_path / "notes").iterdir()] == [
        ("summary.json", "mine")
    ]


def test_a_run_in_format_1_opens_whole(tmp_path):
    run = pinprick.Run(shutil.copytree(FORMAT_1, tmp_path / "old"))
    run.export()
    assert (run.summary["inputs"], run.summary["fooled"], run.summary["attack"]) == (4, 4, "lsdat")
    assert [s.label for s in run.samples] == linear_labels(images(4)).tolist()
    assert pinprick.verify(run, linear).confirmed == 4
    assert "Sparse part" in run.html


@pytest.mark.parametrize(("name", "model"), [("auto", linear), ("segmentation", brightness_map)])
def test_a_run_in_format_1_keeps_every_figure(name, model, tmp_path):
    stored = json.loads((FORMAT_1 / name / "summary.json").read_text())
    run = pinprick.Run(shutil.copytree(FORMAT_1 / name, tmp_path / "old"))
    run.export()
    summary = json.loads((run.path / "summary.json").read_text())
    for key in stored.keys() - {"settings", "given", "best_entries", "fooling_rate_interval"}:
        assert summary[key] == stored[key], key
    assert summary["fooling_rate_interval"] == pytest.approx(stored["fooling_rate_interval"])
    assert sorted(summary["best_entries"], key=str) == sorted(stored["best_entries"], key=str)
    assert pinprick.verify(run, model).confirmed == stored["fooled"] > 0
    learned = dictionaries.decode((run.path / "dictionary.npz").read_bytes(), "").dictionary
    assert {type(source) for source in learned.overall} == {Gene}


def test_a_dictionary_in_format_1_is_used():
    path = FORMAT_1 / "dictionary.npz"
    winners = dictionaries.decode(path.read_bytes(), "").dictionary.winners()
    run = pinprick.run(linear, images(1, seed=5), attack="lsdat", eps="40/255", dictionary=path)
    assert run.summary["best_entries"][0]["source"] in map(str, winners)


def test_newer_formats_are_refused(tmp_path):
    old = shutil.copytree(FORMAT_1, tmp_path / "old")
    sqlite3.connect(old / "run.db").execute("PRAGMA user_version = 3").connection.close()
    with pytest.raises(pinprick.InputError, match="format 3, newer"):
        pinprick.Run(old)
    np.savez("new.npz", version=3)
    with pytest.raises(pinprick.InputError, match="format 3, newer"):
        pinprick.run(linear, DATA, dictionary="new.npz")
