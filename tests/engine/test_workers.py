"""Workers as processes, and on a real Ray cluster on loopback."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import quiet_ray
import torch
from helpers import images, linear, results, write_onnx

import pinprick
from pinprick.engine.workers.pool import RemoteWorkers

MODEL = """
import os, pathlib, numpy as np
calls = 0
def predict(batch):
    global calls
    calls += 1
    with open({log!r}, "a") as log:
        log.write(f"{{os.getpid()}} {{len(batch)}} {{os.environ['ORT_DISABLE_TELEMETRY']}}\\n")
    if calls == 12 and os.getpid() != {driver}:
        try:
            pathlib.Path({log!r} + ".died").touch(exist_ok=False)
            os.kill(os.getpid(), 9)
        except FileExistsError:
            pass
    flat = batch.reshape(len(batch), -1).astype(np.int64) - 128
    return (flat @ np.random.default_rng(1).integers(-9, 10, (flat.shape[1], 3))) / 1000.0
"""
WITHOUT_RAY = "import sys; sys.modules['ray'] = None; from pinprick.cli import main; exit(main())"


@pytest.fixture(scope="module")
def cluster():
    with quiet_ray.cluster() as address:
        yield address


@pytest.fixture(params=["processes", "ray"])
def pool(request):
    address = request.getfixturevalue("cluster") if request.param == "ray" else None
    return {"workers": 2, "ray": address}


def test_a_killed_worker_loses_nothing_and_duplicates_nothing(pool, tmp_path):
    log = tmp_path / "log"
    Path("model.py").write_text(MODEL.format(log=str(log), driver=os.getpid()))
    options = {"eps": "3/255", "budget": 40, "batch_size": 3}
    run = pinprick.run("model.py:predict", images(40), **pool, **options)
    assert results(run) == results(pinprick.run(linear, images(40), **options))
    pids, rows, switches = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert len(set(pids)) == 4  # The driver, two workers and a replacement.
    assert set(switches) == {"1"}
    assert run.queries == sum(map(int, rows))
    assert 0 < run.summary["queries_by_purpose"]["interrupted"] <= 3


def test_an_assessment_keeps_its_workers_from_step_to_step(pool, tmp_path):
    (tmp_path / "log.died").touch()  # No worker is to die.
    Path("model.py").write_text(MODEL.format(log=str(tmp_path / "log"), driver=os.getpid()))
    options = {"access": "labels", "budget": 2, "eps": "8/255"}
    found = pinprick.assess("model.py:predict", images(3), **pool, **options)
    assert found.results == pinprick.assess(linear, images(3), **options).results
    pids, rows, _ = zip(*map(str.split, (tmp_path / "log").read_text().splitlines()), strict=True)
    assert len(set(pids)) == 3  # The driver and two workers.
    assert found.queries == sum(map(int, rows))


def test_workers_need_neither_a_fresh_exports_files_nor_the_donors(pool, monkeypatch):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12 * 16 * 3, 3)).eval()
    torch.onnx.export(network, (torch.zeros(1, 3, 12, 16),), "model.onnx", dynamo=True)
    options = {"attack": "lsdat", "budget": 20, "donors": images(5, seed=9)}
    expected = results(pinprick.run("model.onnx", images(12), **options))
    prepare = RemoteWorkers.__init__

    def prepare_and_remove_the_files(*arguments):
        prepare(*arguments)
        Path("model.onnx").unlink()
        Path("model.onnx.data").unlink()

    monkeypatch.setattr(RemoteWorkers, "__init__", prepare_and_remove_the_files)
    assert results(pinprick.run("model.onnx", images(12), **pool, **options)) == expected


def test_workers_that_keep_dying_stop_the_run():
    driver = os.getpid()

    def dies_in_a_worker(batch):
        return batch[:, 0, 0, 0] > 128 if os.getpid() == driver else os._exit(1)

    with pytest.raises(pinprick.IncompleteError, match="workers keep failing"):
        pinprick.run(dies_in_a_worker, images(), workers=2)


def test_workers_that_the_cluster_cannot_place_are_awaited_and_then_given_up(
    cluster, monkeypatch, caplog
):
    for name in ("SECONDS_TO_PLACE", "SECONDS_IN_SILENCE", "SECONDS_BETWEEN_NOTES"):
        monkeypatch.setattr(f"pinprick.engine.workers.cluster.{name}", 2 if "PLACE" in name else 1)
    write_onnx("model.onnx")
    with pytest.raises(pinprick.IncompleteError, match="of 3 workers have not started"):
        pinprick.run("model.onnx", images(), ray=cluster, workers=3)
    assert "each needs 1 CPU, and the cluster has" in caplog.text


@pytest.mark.parametrize("address", ["local", "auto"])
def test_pinprick_never_starts_ray(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(pinprick.InputError, match="never starts one"):
        pinprick.run(linear, images(), ray=address)


def test_workers_on_this_machine_need_no_ray_and_open_no_port():
    write_onnx("model.onnx")
    np.save("x.npy", images(12))
    command = ["run", "model.onnx", "x.npy", "--workers", "2", "--out", "run"]
    process, sockets, most = psutil.Popen([sys.executable, "-c", WITHOUT_RAY, *command]), [], 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            most = max(most, len(family))
            sockets += [found for member in family for found in member.net_connections("inet")]
        time.sleep(0.05)
    assert (process.returncode, sockets, most >= 3) == (0, [], True)
    assert results(pinprick.Run("run")) == results(pinprick.run("model.onnx", "x.npy"))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (quiet_ray.HEAD, "ray_bootstrap_config", "other"),
        (quiet_ray.USAGE, "config = yaml.safe_load(f)", f"config = {quiet_ray.LOOK_UP}()"),
        ("new.py", "", "169.254.169.254"),
    ],
)
def test_a_ray_that_looks_up_its_cloud_in_another_way_is_not_started(file, old, new):
    sources = quiet_ray.ray_sources()
    with pytest.raises(AssertionError):
        quiet_ray.check_look_up_is_prevented(
            sources | {file: sources.get(file, "").replace(old, new)}
        )


def test_telemetry_is_off_before_onnx_runtime_loads():
    # The finder ends the process at the import, so the library never loads with telemetry on.
    script = """
import os, sys
class Finder:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            os._exit(7 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 1)
sys.meta_path.insert(0, Finder())
import pinprick
pinprick.run("model.onnx", "x.npy")
"""
    users = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert subprocess.run([sys.executable, "-c", script], env=users).returncode == 7
