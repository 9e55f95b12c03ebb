"""A mock on loopback, for faults and for the servers that cannot be installed."""

import contextlib
import http.server
import io
import json
import threading
import time

import numpy as np
from helpers import linear
from PIL import Image


class Mock(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections += 1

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
        page = (pages | self.server.pages).get(self.path.partition("?")[0], 404)
        self.reply(*({}, page) if isinstance(page, int) else [page])

    def do_POST(self):
        body, path = (
            self.rfile.read(int(self.headers["content-length"])),
            self.path.partition("?")[0],
        )
        if self.server.answer:
            self.server.bodies.append(body)
            self.server.answer(self, body)
            return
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


@contextlib.contextmanager
def serving():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        mock.requests, mock.lock, mock.version, mock.fault = (
            [],
            threading.Lock(),
            "1",
            lambda *_: False,
        )
        mock.connections = 0
        # A test may replace any page, by JSON or a status, and the way in which POST is answered.
        mock.pages, mock.answer, mock.bodies = {}, None, []
        mock.host = f"127.0.0.1:{mock.server_port}"
        mock.url = f"http://{mock.host}/v2/models/m"
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()
