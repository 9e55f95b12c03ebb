"""Real MLServer, KServe and MLflow servers, each in an environment that uv makes for it."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pandas as pd
import pytest
from helpers import images, results, write_images, write_onnx

import pinprick

SERVERS = Path(__file__).parent / "servers"
SECONDS_TO_START = 400


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(script, *arguments, path="/v2/models/linear", health="/v2/models/linear/ready"):
    port = free_port()
    command = [
        os.environ.get("UV") or shutil.which("uv"),
        "run",
        "--quiet",
        "--script",
        SERVERS / script,
        str(port),
        *arguments,
    ]
    # MLflow imports itself in three processes, which is slow without cached bytecode.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    with Path("server.log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, env=env, start_new_session=True)
    try:
        deadline = time.monotonic() + SECONDS_TO_START
        while True:
            assert server.poll() is None, Path("server.log").read_text()
            assert time.monotonic() < deadline
            with contextlib.suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{port}{health}").is_success:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}{path}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.parametrize(
    ("script", "ways"),
    [
        ("with_mlserver.py", [{}]),
        (
            "with_kserve.py",
            [
                {"input_name": "x", "input_shape": [3, 12, 16], "binary": binary}
                for binary in (False, True)
            ],
        ),
    ],
)
def test_a_served_model_gives_the_local_results(script, ways):
    write_onnx("model.onnx")
    local = pinprick.run("model.onnx", images(8), eps="3/255", budget=30)
    assert 0 < local.fooling_rate < 1
    with serving(script) as url:
        for options in ways:
            run = pinprick.run(url, images(8), eps="3/255", budget=30, **options)
            assert results(run) == results(local)
            assert run.queries == local.queries
            assert pinprick.verify(run).all_confirmed


def mlflow(signature):
    return serving("with_mlflow.py", signature, path="/invocations", health="/ping")


def test_mlflow_gives_the_local_results_with_no_options():
    write_onnx("model.onnx")
    options = {"eps": "3/255", "budget": 30}
    folder = write_images("images", images(8, (24, 32, 3)))  # The signature gives the size.
    local = pinprick.run("model.onnx", folder, **options)
    with mlflow("tensor") as url:
        run = pinprick.run(url, folder, **options)
        assert results(run) == results(local)
        assert pinprick.verify(run).all_confirmed


def test_mlflow_gets_a_table_by_its_columns_names():
    table = pd.DataFrame(
        {"income": [2e4, 49e3, 41e3, 9e4], "age": [20, 40, 60, 80], "owner": [True, False] * 2}
    )
    local = pinprick.run(lambda rows: rows @ [1, 500, 900] > 70_000, table, budget=10)
    assert local.fooling_rate == 0.5
    with mlflow("table") as url:
        run = pinprick.run(url, table, budget=10)
        assert results(run) == results(local)
        assert pinprick.verify(run).all_confirmed
