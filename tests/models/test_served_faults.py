"""A mock on loopback, for faults and for the servers that cannot be installed."""

import contextlib
import http.server
import io
import json
import threading
import time

import numpy as np
import pytest
from helpers import images, linear, results
from PIL import Image

import pinprick
from pinprick.attacks.catalogue import ATTACKS
from pinprick.cli import main

DATA = images(4)
OPTIONS = {"eps": "4/255", "budget": 10}
SECRET = "s3cr3t-t0k3n"


class Mock(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        tensor = {
            "dtype": "DT_UINT8",
            "tensor_shape": {"dim": [{"size": size} for size in ("-1", "12", "16", "3")]},
        }
        pages = {
            "/v2": {"extensions": ["model_configuration"]},
            "/v2/models/m": {
                "inputs": [{"name": "x", "datatype": "UINT8", "shape": [-1, 12, 16, 3]}]
            },
            "/v2/models/m/config": {"max_batch_size": 3},
            "/v1/models/m/metadata": {
                "model_spec": {"version": "7"},
                "metadata": {
                    "signature_def": {
                        "signature_def": {"serving_default": {"inputs": {"x": tensor}}}
                    }
                },
            },
        }
        self.reply(pages[self.path.partition("?")[0]])

    def do_POST(self):
        body, path = (
            self.rfile.read(int(self.headers["content-length"])),
            self.path.partition("?")[0],
        )
        if path == "/v2/models/m/infer":
            (tensor,) = json.loads(body)["inputs"]
            scores = linear(np.reshape(tensor["data"], tensor["shape"]))
            output = {
                "name": "y",
                "datatype": "FP64",
                "shape": scores.shape,
                "data": scores.ravel().tolist(),
            }
            answer = {"model_version": self.server.version, "outputs": [output]}
        elif path == "/v1/models/m/versions/7:predict":
            scores = linear(np.array(json.loads(body)["instances"]))
            answer = {"predictions": [{"logits": row, "size": 3} for row in scores.tolist()]}
        else:
            scores = linear(np.array(Image.open(io.BytesIO(body)))[None])
            top = [(str(k), scores[0, k]) for k in np.argsort(-scores[0])[:2]]
            answer = (
                dict(top) if "predictions" in path else [{"label": k, "score": s} for k, s in top]
            )
        with self.server.lock:
            self.server.requests.append(
                (len(scores), time.monotonic(), self.headers.get("authorization"))
            )
            number = len(self.server.requests)
        if not self.server.fault(self, number):
            self.reply(answer)

    def reply(self, answer, status=200, cut=False, **headers):
        body = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        with contextlib.suppress(OSError):
            self.end_headers()
            self.wfile.write(body[: 5 if cut else None])
        self.close_connection = cut
        return True

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        mock.requests, mock.lock, mock.version, mock.fault = (
            [],
            threading.Lock(),
            "1",
            lambda *_: False,
        )
        mock.host = f"127.0.0.1:{mock.server_port}"
        mock.url = f"http://{mock.host}/v2/models/m"
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.mark.parametrize(
    "path", ["/v2/models/m", "/v2/models/m/infer", "/v1/models/m:predict", "/predictions/m", "/"]
)
def test_each_protocol_gives_the_local_results(server, path):
    run = pinprick.run(f"http://{server.host}{path}", DATA, attack="noise", **OPTIONS)
    assert results(run) == results(pinprick.run(linear, DATA, attack="noise", **OPTIONS))
    assert run.queries == sum(rows for rows, *_ in server.requests)
    assert pinprick.verify(run).all_confirmed


@pytest.mark.parametrize(
    "attack", [a for a in ATTACKS.values() if "classification" in a.tasks], ids=lambda a: a.name
)
def test_every_attack_gives_the_local_results_within_the_batch_limit(server, attack):
    options = {"attack": attack.name, "norm": attack.norms[0], "budget": 10}
    assert results(pinprick.run(server.url, DATA, **options)) == results(
        pinprick.run(linear, DATA, **options)
    )
    assert max(rows for rows, *_ in server.requests) == 3


FAULTS = {
    "429": lambda handler: handler.reply({}, 429),
    "503": lambda handler: handler.reply("<html>", 503),
    "cut": lambda handler: handler.reply({"outputs": []}, cut=True),
    "garbled": lambda handler: handler.reply(["what"]),
    "short": lambda handler: handler.reply(
        {"outputs": [{"name": "y", "datatype": "FP32", "shape": [0, 3], "data": []}]}
    ),
    "hang": lambda handler: time.sleep(2.5),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_changes_only_the_count(server, fault):
    server.fault = lambda handler, number: number == 4 and FAULTS[fault](handler)
    run = pinprick.run(server.url, DATA, timeout=2, **OPTIONS)
    assert results(run) == results(pinprick.run(linear, DATA, **OPTIONS))
    assert run.summary["queries_by_purpose"]["retries"] > 0
    assert run.queries == sum(rows for rows, *_ in server.requests)


def test_retry_after_is_honoured(server):
    server.fault = lambda handler, number: number == 1 and handler.reply({}, 429, retry_after=1)
    pinprick.run(server.url, DATA[:1], budget=1)
    assert server.requests[1][1] - server.requests[0][1] >= 1


def test_the_rate_limit_holds(server):
    start = time.monotonic()
    pinprick.run(server.url, DATA, rate=40, batch_size=1, attack="noise", **OPTIONS)
    assert time.monotonic() - start >= (len(server.requests) - 1) / 40


def test_several_requests_are_in_flight(server):
    meeting = threading.Barrier(4, timeout=20)
    server.fault = lambda handler, number: 2 <= number <= 5 and meeting.wait() < 0
    pinprick.run(server.url, DATA, batch_size=1, attack="noise", budget=1)
    assert not meeting.broken


@pytest.mark.parametrize(
    ("status", "requests", "message"), [(401, 1, "refused the login"), (503, 2, "answered 503")]
)
def test_refusals_are_not_hammered(server, status, requests, message):
    server.fault = lambda handler, number: handler.reply({}, status)
    with pytest.raises(pinprick.IncompleteError, match=message):
        pinprick.run(server.url, DATA, retries=1)
    assert len(server.requests) == requests


def test_a_new_version_stops_the_run_and_bars_its_resuming(server):
    server.fault = lambda handler, number: number == 5 and setattr(server, "version", "2")
    with pytest.raises(pinprick.IncompleteError, match="from version 1 to 2"):
        pinprick.run(server.url, DATA, out="run", **OPTIONS)
    with pytest.raises(pinprick.PinprickError, match="from version 1 to 2"):
        pinprick.run(server.url, DATA, out="run", **OPTIONS)


def test_a_redirect_is_not_followed(server):
    server.fault = lambda handler, number: handler.reply({}, 307, location=f"{server.url}/infer")
    with pytest.raises(pinprick.InputError, match="redirects"):
        pinprick.run(server.url, DATA[:1], header=[f"Authorization: Bearer {SECRET}"])
    assert len(server.requests) == 1


def test_an_unknown_certificate_is_refused(server):
    import ssl

    import trustme

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    with pytest.raises(pinprick.InputError, match="CERTIFICATE_VERIFY_FAILED"):
        pinprick.run(server.url.replace("http", "https"), DATA)
    assert not server.requests


@pytest.mark.parametrize("way", ["environment", "header", "password", "query"])
def test_secrets_appear_nowhere(server, way, tmp_path, capsys, monkeypatch):
    def tell_tale(handler, number):
        return (
            6 <= number <= 14
            and number % 2 == 0
            and handler.reply({"error": f"{handler.headers} {handler.path}"}, 400)
        )

    server.fault = tell_tale
    np.save("x.npy", DATA)
    url = {
        "password": server.url.replace("//", f"//me:{SECRET}@"),
        "query": f"{server.url}?key={SECRET}",
    }.get(way, server.url)
    if way == "environment":
        monkeypatch.setenv("PINPRICK_TOKEN", SECRET)
    header = ["--header", f"Authorization: Bearer {SECRET}"] * (way == "header")
    assert (
        main(
            [
                "run",
                url,
                "x.npy",
                "--out",
                "run",
                "--batch-size",
                "1",
                "--concurrency",
                "1",
                *header,
            ]
        )
        == 3
    )
    shown = "".join(capsys.readouterr())
    sent = server.requests[0][2]
    assert "***" in shown
    assert sent or way == "query"
    for secret in {SECRET, (sent or SECRET).split()[-1]}:
        assert secret not in shown
        assert not any(
            secret.encode() in file.read_bytes()
            for file in (tmp_path / "run").rglob("*")
            if file.is_file()
        )
