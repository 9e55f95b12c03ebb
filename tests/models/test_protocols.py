"""The less usual forms of each protocol, against a mock."""

import base64
import io
import json

import numpy as np
import pytest
from helpers import images, linear, results
from PIL import Image

import pinprick

DATA = images(4)
OPTIONS = {"eps": "6/255", "budget": 10, "attack": "noise"}
V1, V2 = "/v1/models/m", "/v2/models/m"


def check(server, path, data=DATA, model=linear, **options):
    run = pinprick.run(f"http://{server.host}{path}", data, **OPTIONS | options)
    local = pinprick.run(model, data, **OPTIONS | {"eps": options.get("eps", OPTIONS["eps"])})
    assert local.fooling_rate > 0
    assert results(run) == results(local)


def scores_of(files):
    return linear(np.stack([Image.open(io.BytesIO(file)) for file in files]))


def v2_reply(handler, scores):
    output = {"name": "y", "datatype": "FP64", "shape": scores.shape}
    handler.reply({"outputs": [output | {"data": scores.ravel().tolist()}]})


def v2_input(datatype, *shape):
    return {"inputs": [{"name": "x", "datatype": datatype, "shape": shape}]}


def signatures(**inputs):
    defined = {
        name: {"inputs": {"x": {"dtype": kind, "tensor_shape": {"dim": [{"size": "-1"}] * rank}}}}
        for name, (kind, rank) in inputs.items()
    }
    return {"metadata": {"signature_def": {"signature_def": defined | {"__init_op": {}}}}}


@pytest.mark.parametrize("binary", [False, True])
def test_open_inference_strings_hold_files(server, binary):
    def answer(handler, body):
        length = int(handler.headers.get("inference-header-content-length", len(body)))
        (tensor,), rest = json.loads(body[:length])["inputs"], io.BytesIO(body[length:])
        count, _ = tensor["shape"]
        if binary:
            files = [rest.read(int.from_bytes(rest.read(4), "little")) for _ in range(count)]
        v2_reply(handler, scores_of(files if binary else map(base64.b64decode, tensor["data"])))

    server.pages, server.answer = {V2: v2_input("BYTES", -1, 1)}, answer
    check(server, V2, binary=binary)


def test_a_row_of_bytes_of_any_length_is_a_file(server):
    server.pages = {V2: v2_input("UINT8", -1, -1)}
    server.answer = lambda handler, body: v2_reply(
        handler, scores_of([bytes(json.loads(body)["inputs"][0]["data"])])
    )
    check(server, V2)


@pytest.mark.parametrize("config", [{"max_batch_size": 0}, 403])
@pytest.mark.parametrize("shape", [(12, 16, 3), (-1, -1, 3), (1, 12, 16, 3)])
def test_triton_without_batching(server, shape, config):
    def answer(handler, body):
        (tensor,) = json.loads(body)["inputs"]
        assert len(tensor["shape"]) == len(shape)
        v2_reply(handler, linear(np.array([tensor["data"]]))[0])

    server.pages = {V2: v2_input("UINT8", *shape), f"{V2}/config": config}
    server.answer = answer
    check(server, V2)


def test_points_are_batched_though_a_picture_could_have_their_shape(server):
    server.pages = {V2: v2_input("UINT8", -1, -1, 3), f"{V2}/config": 403}
    check(server, V2, DATA.reshape(len(DATA), -1, 3))


def test_a_locked_configuration_is_done_without(server):
    server.pages = {f"{V2}/config": 403}
    check(server, V2)


@pytest.mark.parametrize(
    "pages",
    [
        {V2: {"inputs": {"name": "x"}}},
        {V2: {"inputs": ["x"], "outputs": [{}]}},
        {V2: {"inputs": [{"name": "x", "datatype": 3, "shape": "wide"}]}},
        {"/v2": {"extensions": 7}, V2: ["what"]},
        {f"{V2}/config": {"max_batch_size": "many"}},
    ],
)
def test_malformed_metadata_is_done_without(server, pages):
    server.pages = pages
    check(server, V2, input_type="uint8")


@pytest.mark.parametrize(
    ("offered", "options"),
    [
        ({"files": ("DT_STRING", 1)}, {}),
        ({"serving_default": ("DT_FLOAT", 4), "files": ("DT_STRING", 1)}, {"input_name": "files"}),
    ],
)
def test_tensorflow_serving_takes_files_through_another_signature(server, offered, options):
    def answer(handler, body):
        message = json.loads(body)
        assert message["signature_name"] == "files"
        files = [base64.b64decode(row["b64"]) for row in message["instances"]]
        handler.reply({"predictions": scores_of(files).tolist()})

    server.pages, server.answer = {f"{V1}/metadata": signatures(**offered)}, answer
    check(server, V1, **options)


def test_a_choice_of_signatures_is_put_to_the_user(server):
    server.pages = {f"{V1}/metadata": signatures(a=("DT_FLOAT", 4), b=("DT_STRING", 1))}
    with pytest.raises(pinprick.InputError, match="--input-name: a, b"):
        pinprick.run(f"http://{server.host}{V1}", DATA)


@pytest.mark.parametrize("best", [2, 3])
def test_kserve_rows_map_labels_to_scores(server, best):
    def answer(handler, body):
        weights = np.exp(linear(np.array(json.loads(body)["instances"])))
        rows = weights / weights.sum(axis=1, keepdims=True)
        mappings = [{f"c{k}": row[k] for k in np.argsort(-row)[:best]} for row in rows]
        handler.reply({"predictions": mappings})

    server.pages, server.answer = {f"{V1}/metadata": 404}, answer
    check(server, f"{V1}:predict", input_type="uint8", task="classification")


def test_mlflow_gets_files_in_the_column_that_its_refusal_names(server):
    def answer(handler, body):
        if not (table := json.loads(body).get("dataframe_split")):
            schema = "['photo': binary (required)]"
            return handler.reply({"message": f"Failed to enforce schema '{schema}'."}, 400)
        assert table["columns"] == ["photo"]
        scores = scores_of(base64.b64decode(text) for (text,) in table["data"])
        return handler.reply({"predictions": scores.tolist()})

    server.pages, server.answer = {"/version": 3.19}, answer
    check(server, "/invocations")


def test_another_server_at_invocations_can_be_sent_pictures(server):
    check(server, "/invocations", header=["Content-Type: image/png"])


@pytest.mark.parametrize("said", ["Prediction failed", "Unavailable"])
def test_a_503_for_one_input_is_one_error(server, said):
    def answer(handler, body):
        if np.array_equal(Image.open(io.BytesIO(body)), DATA[2]):
            return handler.reply({"code": 503, "message": said}, 503)
        return handler.reply(scores_of([body])[0].tolist())

    server.answer = answer
    run = pinprick.run(f"http://{server.host}/predictions/m", DATA, retries=0, **OPTIONS)
    assert [sample.id for sample in run.samples if sample.error] == ["2"]


def test_a_server_that_turns_unavailable_stops_the_run(server):
    server.fault = lambda handler, number: number > 2 and handler.reply({}, 503)
    with pytest.raises(pinprick.IncompleteError, match="stopped answering"):
        pinprick.run(server.url, DATA, retries=0, **OPTIONS)


def test_requests_are_sized_in_bytes(server):
    def answer(handler, body):
        (tensor,) = json.loads(body)["inputs"]
        v2_reply(handler, np.reshape(tensor["data"], (tensor["shape"][0], -1))[:, :3])

    server.pages, server.answer = {"/v2": {}, V2: v2_input("FP32", -1, 3, 224, 224)}, answer
    data = images(8, (224, 224, 3))
    pinprick.run(server.url, data, attack="noise", budget=1, task="classification")
    assert 3e6 < max(map(len, server.bodies)) < 6e6


def test_an_upload_over_the_servers_limit_says_so(server):
    server.answer = lambda handler, body: (
        handler.reply([0.9, 0.1]) if len(body) < 300 else handler.reply("", 413)
    )
    flat = np.full((1, 32, 32, 3), 128, np.uint8)
    (sample,) = pinprick.run(f"http://{server.host}/", flat, attack="noise").samples
    assert "compresses worse than a clean one" in sample.error
