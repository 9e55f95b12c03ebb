"""A real MLServer and a real KServe model server, each in an environment that uv makes for it."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest
from helpers import images, results, write_onnx

import pinprick

SERVERS = Path(__file__).parent / "servers"
SECONDS_TO_START = 400


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(script, port):
    url = f"http://127.0.0.1:{port}/v2/models/linear"
    command = [
        os.environ.get("UV") or shutil.which("uv"),
        "run",
        "--quiet",
        "--script",
        SERVERS / script,
        str(port),
    ]
    with Path("server.log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + SECONDS_TO_START
        while True:
            assert server.poll() is None, Path("server.log").read_text()
            assert time.monotonic() < deadline
            with contextlib.suppress(httpx.TransportError):
                if httpx.get(f"{url}/ready").is_success:
                    break
            time.sleep(0.2)
        yield url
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
    with serving(script, free_port()) as url:
        for options in ways:
            run = pinprick.run(url, images(8), eps="3/255", budget=30, **options)
            assert results(run) == results(local)
            assert run.queries == local.queries
            assert pinprick.verify(run).all_confirmed
