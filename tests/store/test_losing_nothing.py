"""pinprick removes no file, overwrites only its own, and keeps every answer that was paid for."""

import functools
import gc
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from helpers import Recorder, brightness_map, images, linear, results, write_images, write_onnx

import pinprick
from pinprick.cli import main
from pinprick.store.folder import new_folder

DATA = images(24)
SCRIPT = """
from pathlib import Path
from helpers import linear
Path("ran").touch()
def hard(batch): return batch.mean(axis=(1, 2, 3)) > 200
def soft(batch): return linear(batch)
"""


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_mistaken_run_is_set_aside_and_other_files_stay():
    data, labels = images(300), np.random.default_rng(0).integers(3, size=300)
    pinprick.run(linear, DATA, out="finished")

    def meanwhile(batch):
        if not Path("results/note.txt").exists():
            Path("results/note.txt").write_text("mine")
            shutil.copytree("finished", "results/finished")
        return linear(batch)

    with pytest.raises(pinprick.InputError, match="near chance") as stop:
        pinprick.run(meanwhile, data, labels, budget=2, out="results")
    mistaken, others = results(stop.value.run), contents("results/finished")
    assert pinprick.run(linear, data, budget=2, out="results").summary["complete"]
    assert Path("results/note.txt").read_text() == "mine"
    assert contents("results/finished") == others != {}
    assert results(pinprick.Run("results/set-aside")) == mistaken != []


def test_a_bad_mask_late_in_a_run_can_be_mended():
    masks = (brightness_map(DATA) > 0).astype(np.uint8)
    write_images("data", DATA)
    write_images("masks", [masks[n] + 7 * (n == 5) for n in range(24)])
    recorder, options = Recorder(brightness_map), {"masks": "masks", "budget": 5, "batch_size": 2}
    assert pinprick.run(recorder, "data", out="run", **options).summary["errors"] == 1
    write_images("masks", masks)
    paid = len(recorder.rows)
    assert pinprick.run(recorder, "data", out="run", **options).summary["correct"] == 24
    assert len(recorder.rows) - paid < 24


def test_a_probability_that_turns_out_to_be_a_logit_keeps_the_work():
    def logit(batch):
        return np.where(len(recorder.rows) > 60, linear(batch)[:, 0] * 9, 0.2)

    recorder = Recorder(logit)
    with pytest.raises(pinprick.InputError, match="--threshold") as stop:
        pinprick.run(recorder, DATA, budget=5, batch_size=2, out="run")
    assert stop.value.run.queries == len(recorder.rows)
    assert pinprick.run(logit, DATA, budget=5, threshold=0, out="run").summary["complete"]
    assert pinprick.Run("run/set-aside").summary["correct"] > 0


@pytest.mark.parametrize("options", [{"task": "segmentation"}, {"minimize": True}])
def test_an_example_outlasts_a_later_fault(options):
    clean = np.full((1, 12, 16, 3), 130, np.uint8)

    def model(batch):
        changed = (batch != clean).any(axis=(1, 2, 3))
        answer = np.where(changed, 0.01, 0.99) * (np.nan if len(recorder.rows) == 38 else 1)
        return answer if "minimize" in options else answer[:, None, None] * np.ones((12, 16))

    recorder = Recorder(model)
    run = pinprick.run(recorder, clean, eps="100/255", **options)
    (sample,) = run.samples
    assert len(recorder.rows) >= 38
    assert (sample.status, sample.queries) == ("fooled", 1)
    assert (run.example(sample) != clean).any()


@pytest.mark.parametrize("name", ["report.html", "summary.json", "samples.csv", "dictionary.npz"])
@pytest.mark.parametrize("beside", ["nothing", "an empty run.db", "a run"])
def test_a_file_of_the_users_is_never_overwritten(name, beside):
    Path("run").mkdir()
    if beside == "a run":
        pinprick.run(linear, DATA, out="run")
    elif beside != "nothing":
        Path("run/run.db").touch()
    Path("run", name).write_text("mine")
    before = contents("run")
    with pytest.raises(pinprick.InputError, match=name):
        pinprick.run(linear, DATA, out="run")
    assert contents("run") == before
    assert main(["report", "run"]) == 2
    assert Path("run", name).read_text() == "mine"


def test_a_comparison_replaces_only_a_comparison():
    write_onnx("keep.onnx")
    before = Path("keep.onnx").read_bytes()
    for out in "ab":
        pinprick.run(linear, DATA, out=out)
    assert [main(["report", "a", "b", "--out", out]) for out in ("c.html", "c.html")] == [0, 0]
    assert main(["report", "a", "b", "--out", "keep.onnx"]) == 2
    assert Path("keep.onnx").read_bytes() == before


def test_a_received_run_cannot_write_through_a_link():
    pinprick.run(linear, DATA, out="run")
    shutil.rmtree("run/examples")
    Path("elsewhere").mkdir()
    Path("run/examples").symlink_to(Path("elsewhere").resolve())
    assert main(["report", "run"]) == 2
    assert not contents("elsewhere")


@pytest.mark.parametrize("doubt", ["edited", "received"])
def test_verify_runs_only_code_that_the_user_has_run(doubt, tmp_path, monkeypatch):
    Path("st.py").write_text(SCRIPT)
    pinprick.run("st.py:soft", DATA, out="run")
    assert main(["verify", "run"]) == 0
    if doubt == "edited":
        Path("st.py").write_text(SCRIPT + "# edited")
    else:
        monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / "elsewhere")
    Path("ran").unlink()
    assert (main(["verify", "run"]), Path("ran").exists()) == (2, False)
    assert main(["verify", "run", "--model", "st.py:soft"]) == 0


def test_a_gate_never_passes_on_a_stored_result():
    Path("st.py").write_text(SCRIPT)
    np.save("x.npy", DATA)
    gate = ["x.npy", "--fail-above", "30%", "--out", "run"]
    assert [main(["run", f"st.py:{name}", *gate]) for name in ("hard", "soft", "hard")] == [0, 2, 3]


def test_another_partial_attack_is_another_run():
    def shift(target, levels):
        yield target.x + levels

    pinprick.run(linear, DATA, attack=functools.partial(shift, levels=8), out="run")
    again = pinprick.run(linear, DATA, attack=functools.partial(shift, levels=8), out="run")
    assert again.already_finished
    with pytest.raises(pinprick.InputError, match="attack has changed"):
        pinprick.run(linear, DATA, attack=functools.partial(shift, levels=-8), out="run")


def test_other_external_weights_are_another_model():
    def save(seed):
        write_onnx("m.onnx", seed=seed)
        Path("w.bin").unlink(missing_ok=True)
        onnx.save(onnx.load("m.onnx"), "m.onnx", save_as_external_data=True, location="w.bin")
        return Path("m.onnx").read_bytes()

    graph = save(1)
    pinprick.run("m.onnx", DATA, out="run")
    assert save(2) == graph
    with pytest.raises(pinprick.InputError, match=r"the model has changed \(it was"):
        pinprick.run("m.onnx", DATA, out="run")


def test_another_version_of_pinprick_does_not_resume(monkeypatch):
    pinprick.run(linear, DATA, out="run")
    monkeypatch.setattr("importlib.metadata.version", lambda name: "9.0")
    with pytest.raises(pinprick.InputError, match="version of pinprick has changed"):
        pinprick.run(linear, DATA, out="run")


def test_an_early_stop_without_a_folder_carries_the_partial_run():
    with pytest.raises(pinprick.IncompleteError) as stop:
        pinprick.run(linear, DATA, eps="3/255", max_queries=400)
    folder = stop.value.run.path
    assert 0 < len(stop.value.run.samples) < 24
    assert str(folder) in stop.value.__notes__[0]
    del stop
    gc.collect()
    assert results(pinprick.run(linear, DATA, eps="3/255", out=folder)) == results(
        pinprick.run(linear, DATA, eps="3/255")
    )


def test_runs_started_in_the_same_second_get_their_own_folders(tmp_path):
    assert len({new_folder(tmp_path / "runs", "12-00-00") for _ in range(3)}) == 3
