"""No secret reaches a file or a message, however a server echoes it or a user mistypes it."""

import base64
import html
import json
import logging
from pathlib import Path
from urllib.parse import quote, quote_plus

import numpy as np
import pytest
from helpers import images

import pinprick
from pinprick.cli import main
from pinprick.core.redaction import Redactor, query_values

CORE = "s3cr3tT0k3n"
SECRET = f"ab/{CORE}+x&y=="
ECHOES = {
    "plain": str,
    "percent": lambda text: quote(text, safe=""),
    "twice": lambda text: quote_plus(quote_plus(text)).lower(),
    "json": lambda text: json.dumps(json.dumps(text).replace("/", "\\/")),
    "unicode": lambda text: "".join(f"\\u{ord(letter):04X}" for letter in text),
    "html": lambda text: html.escape(text).replace("/", "&#x2F;"),
    "unpadded": lambda text: text.rstrip("="),
    "hex": lambda text: text.encode().hex(),
    **{
        f"base64 {n}": lambda t, n=n: base64.b64encode(b"x" * n + t.encode()).decode()
        for n in range(3)
    },
}


def everything_shown(capsys):
    files = (file for file in Path("run").rglob("*") if file.is_file())
    return "".join([*capsys.readouterr(), *(file.read_text("latin-1") for file in files)])


@pytest.mark.parametrize("echo", ECHOES)
@pytest.mark.parametrize(
    "given",
    [
        [("authorization", f"Bearer {SECRET}")],
        [("cookie", f"theme=dark; session={SECRET}")],
        [("authorization", "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode())],
        query_values(f"top_k=5&k={quote(SECRET, safe='=')}"),
        query_values(quote(SECRET, safe="=")),
    ],
    ids=["bearer", "cookie", "login", "query", "bare query"],
)
def test_a_secret_is_masked_in_any_encoding(given, echo):
    before, mask, after = Redactor(given)(ECHOES[echo](SECRET)).partition("***")
    assert mask
    assert len(before + after) < len(ECHOES[echo](SECRET)) / 2


def test_ordinary_settings_are_not_masked():
    redact = Redactor([*query_values("fields=label&top_k=1000"), ("accept", "application/json")])
    assert redact("label 1000 application/json") == "label 1000 application/json"


@pytest.mark.parametrize("status", [400, 200])
@pytest.mark.parametrize("way", ["environment", "header", "cookie", "password", "query"])
def test_an_echoed_request_leaves_no_secret(server, way, status, capsys, caplog, monkeypatch):
    def echo(handler, number):
        said = f"{handler.path} {' '.join(handler.headers.values())}"
        return (status == 200 or number > 5) and handler.reply(said, status)

    server.fault, url = echo, f"http://{server.host}/"
    np.save("x.npy", images(4))
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("PINPRICK_TOKEN", SECRET * (way == "environment"))
    arguments = {
        "environment": [url],
        "header": [url, "--header", f"X-Api-Key: {SECRET}"],
        "cookie": [url, "--header", f"Cookie: a=b; id={SECRET}"],
        "password": [url.replace("//", f"//me:{quote(SECRET, safe='')}@")],
        "query": [f"{url}?key={quote(SECRET, safe='=')}"],
    }[way]
    main(["run", "--out", "run", "--budget", "3", arguments[0], "x.npy", *arguments[1:]])
    shown = everything_shown(capsys) + caplog.text
    assert "***" in shown
    assert CORE not in shown
    assert base64.b64encode(f"me:{SECRET}".encode()).decode()[:24] not in shown


@pytest.mark.parametrize(
    "line",
    [
        f"m.onnx data --header Authorization: Bearer {CORE}",
        f"m.onnx --header Authorization: {CORE}",
        f"m.onnx data --header=Authorization:Bearer {CORE}",
        f"m.onnx data --header Cookie:a=b; id={CORE}",
        f"m.onnx data --headers Key:{CORE}",
        f"m.onnx data http://me:{CORE}@127.0.0.1/?key={CORE}",
    ],
)
def test_a_mistyped_command_shows_no_secret(line, capsys):
    assert main(["run", *line.split()]) == 2
    assert CORE not in everything_shown(capsys)


def test_a_received_run_sends_the_token_nowhere(server, tmp_path, monkeypatch):
    pinprick.run(server.url, images(2), eps=0.2, out="run")
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / "another machine")
    monkeypatch.setenv("PINPRICK_TOKEN", SECRET)
    server.connections = 0
    assert (main(["report", "run"]), main(["verify", "run"]), server.connections) == (0, 2, 0)
    assert main(["verify", "run", "--model", server.url]) == 0
    assert server.connections
