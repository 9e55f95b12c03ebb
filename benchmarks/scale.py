"""Servers, workers, GPUs, and growth with the size of a run.

uv run python benchmarks/scale.py [server workers sleepers growth many stopping overhead gpu]

`overhead` reads the folder that PINPRICK_DATA names, which holds field/ and imagenet/.
"""

import contextlib
import http.server
import itertools
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
from PIL import Image
from shared import RESNET, chosen, heading, row, seconds

import pinprick
from pinprick.api.early import is_plain
from pinprick.core.settings import Settings
from pinprick.models import open_model
from pinprick.store.database import Database

SHAPE = (8, 8, 3)
INPUTS = np.random.default_rng(0).integers(40, 216, (2000, *SHAPE), dtype=np.uint8)
WEIGHTS = np.random.default_rng(1).normal(size=(INPUTS[0].size, 10))
SPAWN = multiprocessing.get_context("spawn")


def linear(batch):
    return (batch.reshape(len(batch), -1) - 128.0) @ WEIGHTS


def speed(model, cap=None, **options):
    """Whole-run queries a second. A slow baseline is stopped after `cap` queries."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        with contextlib.suppress(pinprick.IncompleteError):
            pinprick.run(model, INPUTS, out=out, max_queries=cap, **{"eps": "12/255"} | options)
        spent, run = time.perf_counter() - start, pinprick.Run(out)
    assert cap or run.summary["complete"]
    return run.queries / spent, run.queries, run.summary["lag"]


def table(title, rows):
    heading(title, "Queries", "Lag", "Queries a second", "Ratio")
    first = None
    for name, (rate, queries, lag) in rows:
        first = first or rate
        row(name, queries, lag, f"{rate:.0f}", f"{rate / first:.2f}")


class SlowServer(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self.reply({"inputs": [{"name": "x", "datatype": "UINT8", "shape": [-1, *SHAPE]}]})

    def do_POST(self):
        (tensor,) = json.loads(self.rfile.read(int(self.headers["content-length"])))["inputs"]
        scores = linear(np.reshape(tensor["data"], tensor["shape"]))
        time.sleep(0.05)
        self.reply(
            {
                "outputs": [
                    {
                        "name": "y",
                        "datatype": "FP64",
                        "shape": scores.shape,
                        "data": scores.tolist(),
                    }
                ]
            }
        )

    def reply(self, answer):
        self.send_response(200)
        self.send_header("content-length", len(body := json.dumps(answer).encode()))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def serve(ports):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowServer) as listener:
        ports.put(listener.server_port)
        listener.serve_forever()


def server():
    ports = SPAWN.Queue()
    (process := SPAWN.Process(target=serve, args=(ports,), daemon=True)).start()
    url = f"http://127.0.0.1:{ports.get()}/v2/models/linear"
    try:
        table(
            "50 ms of latency",
            [
                ("One row at a time", speed(url, 100, concurrency=1, batch_size=1)),
                ("Defaults", speed(url)),
                (
                    "One row a request, 48 in flight",
                    speed(url, budget=10, concurrency=48, batch_size=1),
                ),
            ],
        )
    finally:
        process.terminate()


def workers():
    def busy(batch):
        end = time.thread_time() + 0.004 * len(batch)
        while time.thread_time() < end:
            pass
        return linear(batch)

    table(
        "4 ms of work a row",
        [
            ("1 worker", speed(busy, 2500, batch_size=48)),
            ("2 workers", speed(busy, 40_000, workers=2, batch_size=48)),
        ],
    )


def sleepers():
    def sleepy(batch):
        time.sleep(0.06 * len(batch))
        return linear(batch)

    table(
        "60 ms of sleep a row",
        [
            ("1 worker", speed(sleepy, 100, batch_size=2)),
            ("16 workers", speed(sleepy, workers=16, batch_size=2)),
        ],
    )


def footprint(folder, limit, budget):
    """Runs in a process of its own. A pattern fools the model about half the time, or never."""

    def model(batch):
        return (batch[:, 0, 0, 0] > 128) & (budget < 100)

    with tempfile.TemporaryDirectory() as out:
        spent = seconds(pinprick.run, model, folder, limit=limit, budget=budget, out=out)
        size = Path(out, "report.html").stat().st_size
    # Linux's own figure: `getrusage` would report the parent's peak, if that is higher.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return spent, int(peak) / 1024, size / 1e6


def growth():
    heading("64 x 64 files", "Budget", "Seconds", "Peak MB", "Report MB")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for count, limit, budget in [
            (1000, 100, 100),
            (1000, 100, 1000),
            (1000, None, 5),
            (10_000, None, 5),
        ]:
            for number in range(len(os.listdir(folder)), count):  # noqa: PTH208
                Image.fromarray(rng.integers(120, 137, (64, 64, 3), dtype=np.uint8)).save(
                    f"{folder}/{number}.bmp"
                )
            with ProcessPoolExecutor(1, SPAWN) as pool:
                spent, peak, size = pool.submit(footprint, folder, limit, budget).result()
            row(limit or count, budget, f"{spent:.1f}", f"{peak:.0f}", f"{size:.1f}")


def many():
    """Ten times the inputs should take ten times as long. The attack is `noise`, with one try."""
    heading("Inputs", "Queries", "CPU seconds", "Ratio")
    first = None
    for count in (100, 10_000, 100_000):  # The first only loads the libraries.
        inputs = np.random.default_rng(0).integers(120, 137, (count, *SHAPE), dtype=np.uint8)
        with tempfile.TemporaryDirectory() as out:
            start = time.process_time()
            run = pinprick.run(
                lambda b: b[:, 0, 0, 0] > 128, inputs, attack="noise", budget=1, out=out
            )
            spent = time.process_time() - start
        if count > 100:
            first = first or spent
            row(count, run.queries, f"{spent:.1f}", f"{spent / first:.1f}")


def stopping():
    """Simulated gates at 30%, with independent inputs."""
    heading("True rate", "Runs of 2,000", "Stopped early", "On the wrong side", "Median inputs")
    for rate in (0.1, 0.25, 0.299, 0.301, 0.35, 0.6):
        stops = []
        for outcomes in np.random.default_rng(0).random((1000, 2000)) < rate:
            totals = enumerate(np.cumsum(outcomes).tolist(), 1)
            stops += itertools.islice(((n, k) for n, k in totals if is_plain(k, 0, n, 0.3)), 1)
        wrong = sum((fooled > 0.3 * n) != (rate > 0.3) for n, fooled in stops)
        inputs = [n for n, _ in stops] + [2000] * (1000 - len(stops))
        row(rate, 1000, len(stops), wrong, f"{np.median(inputs):.0f}")


def overhead():
    """The whole command, start-up and report included, against the bare model at its best batch."""
    import onnxruntime

    data = Path(os.environ["PINPRICK_DATA"])
    photographs = data / "imagenet/eval100.csv"
    hardened, thumbnails = data / "field/cifar-hardened.onnx", data / "field/cifar-eval.npz"
    cases = {
        "ResNet-50": (RESNET, photographs, ["--eps", "12/255"]),
        "ResNet-50, no scouts": (
            RESNET,
            photographs,
            ["--eps", "12/255", "--param", "scout=false"],
        ),
        "cifar-hardened": (hardened, thumbnails, []),
        "cifar-hardened, noise": (hardened, thumbnails, ["--attack", "noise"]),
    }
    heading("One core", "Queries", "CPU seconds", "Bare seconds", "Bare over whole")
    for name, (model, inputs, options) in cases.items():
        settings = Settings()
        adapter = open_model(str(model), settings.model, settings.execution, settings.server)
        graph = getattr(adapter, "inner", adapter)
        single = onnxruntime.SessionOptions()
        single.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(graph.path, single)
        before = bare_seconds(session)
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "pinprick", "run", model, inputs, "--out", out]
            start = sum(os.times()[2:4])
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            subprocess.run([*command, *options], env=environment, capture_output=True, check=True)
            spent, queries = sum(os.times()[2:4]) - start, pinprick.Run(out).queries
        alone = queries * (before + bare_seconds(session)) / 2
        row(name, queries, f"{spent:.1f}", f"{alone:.1f}", f"{alone / spent:.2f}")


def bare_seconds(session):
    """CPU seconds a row, at the best of a few batch sizes."""
    (tensor,) = session.get_inputs()
    costs = []
    for size in (1, 4, 16):
        feed = {tensor.name: np.zeros((size, *tensor.shape[1:]), np.float32) + 0.5}
        start, rows = time.process_time(), 0
        while time.process_time() - start < 1:
            session.run(None, feed)
            rows += size
        costs.append((time.process_time() - start) / rows)
    return min(costs)


def gpu(device="cuda", batch=128, caps=((1, 6000), (8, 30_000))):
    """The bare model runs as pinprick runs it: in float32, without the GPU's TF32 shortcut."""
    import torch

    from pinprick.models.local import hubs
    from pinprick.models.local.torch_module import full_precision

    network = hubs.load(RESNET)[0].to(device)
    x = torch.rand(batch, 3, 224, 224, device=device)
    with torch.no_grad(), full_precision():
        bare = batch / min(seconds(lambda: network(x).cpu()) for _ in range(8))
    heading("ResNet-50", "Queries", "Seconds", "Queries a second, once under way", "Ratio")
    row("The bare model", "", "", f"{bare:.0f}", 1)
    images = np.random.default_rng(0).integers(0, 256, (5000, 7, 7, 3), dtype=np.uint8)
    for count, cap in caps:
        options = {"eps": "1/255", "budget": 30, "device": device, "workers": count}
        options["param"] = {"scout": False}  # They run on the processor, and would set the pace.
        times, queries = progress_of(RESNET, images, max_queries=cap, **options)
        half, end = np.searchsorted(queries, [queries[-1] / 2, queries[-1]])
        rate = (queries[end] - queries[half]) / (times[end] - times[half])
        cells = queries[-1], f"{times[-1]:.1f}", f"{rate:.0f}", f"{rate / bare:.2f}"
        row(f"`auto`, --workers {count}", *cells)


def progress_of(*arguments, **options):
    """Seconds since a run began, and the queries that it had stored by each of those times."""
    start, seen = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as out, ThreadPoolExecutor(1) as pool:
        run = pool.submit(pinprick.run, *arguments, out=out, **options)
        while not wait([run], timeout=0.1).done:
            with contextlib.suppress(pinprick.InputError), Database(Path(out)) as database:
                seen.append((time.perf_counter() - start, database.spent.total()))
        with contextlib.suppress(pinprick.IncompleteError):
            run.result()
    return zip(*seen, strict=True)


TABLES = {
    table.__name__: table
    for table in (server, workers, sleepers, growth, many, stopping, overhead, gpu)
}

if __name__ == "__main__":
    for name in chosen(TABLES, sys.argv[1:] or list(TABLES)[:-2]):
        TABLES[name]()
