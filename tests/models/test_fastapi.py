"""Endpoints as teams write them, in a real FastAPI application on loopback."""

import base64
import io
import socket
import threading
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
import soundfile
import uvicorn
from fastapi import Body, FastAPI, HTTPException, Request, Response, UploadFile
from helpers import brightness_map, images, linear, results
from PIL import Image
from pydantic import BaseModel

import pinprick

DATA = images(4)
OPTIONS = {"eps": "6/255", "budget": 10, "attack": "noise"}
NAMES = ["ant", "bee", "cat"]
app, received = FastAPI(), []


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)))[None]


def probabilities(content):
    weights = np.exp(linear(pixels(content))[0] / 10)
    return dict(zip(NAMES, (weights / weights.sum()).tolist(), strict=True))


def best(content):
    return max(probabilities(content).items(), key=lambda pair: pair[1])


class Picture(BaseModel):
    picture: str


class Applicant(BaseModel, strict=True):
    age: int
    income: float


@app.post("/form")
def form(photo: UploadFile):
    return dict(zip(["prediction", "confidence"], best(photo.file.read()), strict=True))


@app.post("/json")
def in_json(body: Picture):
    scores = probabilities(base64.b64decode(body.picture.rpartition(",")[2]))
    return {"predictions": [{"label": name, "score": p} for name, p in scores.items()]}


@app.post("/nested")
def nested(file: UploadFile):
    return {"id": "r1", "result": {"took": 0.1, "scores": probabilities(file.file.read())}}


@app.post("/text")
async def text(request: Request):
    return Response(best(await request.body())[0], media_type="text/plain")


@app.post("/jpeg")
def only_jpeg(file: UploadFile):
    if file.content_type != "image/jpeg" or not file.filename.endswith(".jpg"):
        raise HTTPException(415, "JPEG only")
    received.append(file.file.read())
    return probabilities(received[-1])


@app.post("/mask")
def mask(file: UploadFile):
    bright = brightness_map(pixels(file.file.read()))[0] > 0
    Image.fromarray(bright.astype(np.uint8)).save(buffer := io.BytesIO(), "PNG")
    return Response(buffer.getvalue(), media_type="image/png")


@app.post("/sound")
def sound(file: UploadFile):
    wave, rate = soundfile.read(file.file)
    return {"label": f"{'high' if wave[0] > 0 else 'low'}_{rate}"}


@app.post("/record")
def record(body: Applicant):
    return {"approved": body.age * 500 + body.income > 70_000}


@app.post("/features")
def features(features: Annotated[list[float], Body(embed=True)]):
    return {"approved": features[0] * 500 + features[1] > 70_000}


@app.post("/keyed")
def keyed(body: dict):
    if body["api_key"] != "s3cr3tT0k3n":
        raise HTTPException(400, f"{body['api_key']} is no key")
    return probabilities(base64.b64decode(body["image"]))


@pytest.fixture(scope="module")
def url():
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/form", {"upload_field": "photo"}),
        ("/form", {"upload_field": "photo", "output": "prediction"}),
        ("/json", {"body": '{"picture": "{input}"}'}),
        ("/json", {"body": '{"picture": {input}}'}),
        ("/json", {"body": '{"picture": "data:image/png;base64,{input}"}'}),
        ("/json", {"body": '{"picture": "{input}"}', "output": "predictions[*].score"}),
        ("/nested", {"upload_field": "file", "output": "result.scores"}),
        ("/text", {}),
    ],
)
def test_an_endpoint_gives_the_local_results(url, path, options):
    local = pinprick.run(linear, DATA, **OPTIONS)
    run = pinprick.run(url + path, DATA, **OPTIONS, **options)
    assert 0 < local.fooling_rate < 1
    assert results(run) == results(local)
    assert pinprick.verify(run).all_confirmed


@pytest.mark.parametrize(
    ("path", "options", "advice"),
    [
        ("/form", {}, "--upload-field photo"),
        ("/json", {"body": '{"image": "{input}"}'}, """--body '{"picture": "{input}"}'"""),
        ("/json", {}, "--body"),
        ("/jpeg", {"upload_field": "file"}, "--through jpeg:90"),
        ("/nested", {"upload_field": "file"}, "--output"),
        ("/json", {"body": '{"picture": 1}'}, "needs {input}"),
        ("/json", {"body": "{picture: {input}}"}, "is not JSON"),
        ("/json", {"body": '"{input}"', "upload_field": "file"}, "not both"),
        ("/form", {"upload_field": "photo", "binary": True}, "--binary has no effect"),
    ],
)
def test_a_wrong_request_names_the_option_that_mends_it(url, path, options, advice):
    with pytest.raises(pinprick.PinprickError) as refusal:
        pinprick.run(url + path, DATA, retries=0, **options)
    assert advice in str(refusal.value)


def test_an_endpoint_that_takes_only_jpeg_is_sent_the_saved_bytes_again(url):
    options = {"upload_field": "file", "through": "jpeg:90", "eps": "20/255"}
    run = pinprick.run(f"{url}/jpeg", DATA, out="run", **options)
    saved = {file.read_bytes() for file in Path("run/sent").iterdir()}
    assert (run.fooling_rate, len(saved)) == (1, len(DATA))
    assert saved <= set(received)
    received.clear()
    assert pinprick.verify(run).all_confirmed
    assert saved <= set(received)


def test_a_mask_may_come_back_as_a_picture(url):
    options = OPTIONS | {"eps": "20/255", "task": "segmentation"}
    local = pinprick.run(lambda batch: (brightness_map(batch) > 0).astype("u1"), DATA, **options)
    assert results(pinprick.run(f"{url}/mask", DATA, upload_field="file", **options)) == results(
        local
    )


def test_a_sound_is_uploaded_at_its_own_rate(url):
    soundfile.write("one.wav", np.full(400, 0.001), 8000)
    (sample,) = pinprick.run(f"{url}/sound", "one.wav", upload_field="file").samples
    assert (sample.status, sample.answer) == ("fooled", "low_8000")


@pytest.mark.parametrize(
    ("path", "body"), [("/record", "{record}"), ("/features", '{"features": {input}}')]
)
def test_a_table_is_sent_as_json(url, path, body):
    table = pd.DataFrame({"age": [20, 40, 60, 80], "income": [2e4 + 0.5, 49e3, 41e3, 9e4]})
    local = pinprick.run(lambda rows: rows @ [500, 1] > 70_000, table, budget=10)
    assert local.fooling_rate == 0.5
    assert results(pinprick.run(url + path, table, budget=10, body=body)) == results(local)


def test_a_key_in_the_body_is_neither_stored_nor_shown(url):
    body = '{"api_key": "s3cr3tT0k3n", "image": "{input}"}'
    run = pinprick.run(f"{url}/keyed", DATA, body=body, out="run", **OPTIONS)
    assert not [f for f in Path("run").rglob("*.*") if b"s3cr3t" in f.read_bytes()]
    assert pinprick.verify(run, body=body).all_confirmed
    with pytest.raises(pinprick.InputError, match="give it again"):
        pinprick.verify(run)
    with pytest.raises(pinprick.InputError, match=r"\*\*\* is no key"):
        pinprick.run(f"{url}/keyed", DATA, body=body.replace("T0k", "Tok"))
