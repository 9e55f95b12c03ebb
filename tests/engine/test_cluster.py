"""Workers on real Ray, on loopback."""

import contextlib
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import images, linear, results, write_onnx

import pinprick

MODEL = """
import os, pathlib, numpy as np
calls = 0
def predict(batch):
    global calls
    calls += 1
    with open({log!r}, "a") as log:
        log.write(f"{{os.getpid()}} {{len(batch)}}\\n")
    if calls == 12 and os.getpid() != {driver} and not pathlib.Path({log!r} + ".died").exists():
        pathlib.Path({log!r} + ".died").touch()
        os.kill(os.getpid(), 9)
    flat = batch.reshape(len(batch), -1).astype(np.int64) - 128
    return (flat @ np.random.default_rng(1).integers(-9, 10, (flat.shape[1], 3))) / 1000.0
"""


@pytest.fixture(scope="module")
def cluster():
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
    nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        nodes.add_node(**node)
        yield nodes.address
    finally:
        nodes.shutdown()


def test_a_killed_worker_loses_nothing_and_duplicates_nothing(cluster, tmp_path):
    log = tmp_path / "log"
    Path("model.py").write_text(MODEL.format(log=str(log), driver=os.getpid()))
    options = {"eps": "3/255", "budget": 40, "batch_size": 3}
    run = pinprick.run("model.py:predict", images(40), ray=cluster, workers=2, **options)
    assert results(run) == results(pinprick.run(linear, images(40), **options))
    pids, rows = zip(*(line.split() for line in log.read_text().splitlines()), strict=True)
    assert len(set(pids)) == 4  # The driver, two workers and a replacement.
    assert run.queries == sum(map(int, rows))
    assert 0 < run.summary["queries_by_purpose"]["interrupted"] <= 3


def test_workers_need_neither_the_model_file_nor_the_donors(cluster, tmp_path, monkeypatch):
    from pinprick.engine.cluster import RayCrew

    write_onnx("model.onnx")
    options = {"attack": "lsdat", "budget": 20, "donors": images(5, seed=9)}
    expected = results(pinprick.run("model.onnx", images(12), **options))
    spawn = RayCrew._spawn

    def spawn_without_the_file(crew, worker):
        Path("model.onnx").unlink(missing_ok=True)
        return spawn(crew, worker)

    monkeypatch.setattr(RayCrew, "_spawn", spawn_without_the_file)
    assert (
        results(pinprick.run("model.onnx", images(12), ray=cluster, workers=2, **options))
        == expected
    )


def test_more_workers_than_the_cluster_holds_is_refused(cluster):
    write_onnx("model.onnx")
    with pytest.raises(pinprick.InputError, match="more than Ray's 2 CPUs"):
        pinprick.run("model.onnx", images(), ray=cluster, workers=3)


def test_workers_on_this_machine_listen_on_loopback_only():
    write_onnx("model.onnx")
    np.save("x.npy", images(12))
    users = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    command = ["-m", "pinprick", "run", "model.onnx", "x.npy", "--workers", "2", "--out", "run"]
    process, addresses = psutil.Popen([sys.executable, *command], env=users), set()
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            for child in [process, *process.children(recursive=True)]:
                addresses |= {c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"}
        time.sleep(0.1)
    assert {address.removeprefix("::ffff:") for address in addresses} - {"::1"} == {"127.0.0.1"}
    assert results(pinprick.Run("run")) == results(pinprick.run("model.onnx", "x.npy"))
