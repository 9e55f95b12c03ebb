"""Outputs that are not a classifier's are read for what they are, or asked about."""

import base64
import io

import numpy as np
import pytest
from helpers import images, linear, results, write_images
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.special import expit, logit

import pinprick

WEIGHTS = np.random.default_rng(0).normal(size=(576, 128))


def rows(value, count=8):
    """Inputs whose first entry is near `value`."""
    data = np.random.default_rng(0).uniform(0.2, 0.8, (count, 4))
    data[:, 0] = value + np.linspace(0, 0.002, count)
    return data


def rate(model, value=0.49, **options):
    return pinprick.run(model, rows(value), eps=0.1, **options).fooling_rate


def features(batch):
    return (batch.reshape(len(batch), -1) / 255 - 0.5) @ WEIGHTS


def three(batch):
    return np.stack([np.full(len(batch), 0.99), batch[:, 0], np.full(len(batch), 0.9)], axis=1)


@pytest.mark.parametrize("model", [lambda b: 1.7 + 999 * b[:, 0], lambda b: 100 * b[:, 0]])
def test_one_number_that_is_no_probability_is_asked_about(model):
    with pytest.raises(pinprick.InputError, match=r"--threshold.*--task regression"):
        rate(model)
    assert rate(model, task="regression") == rate(model, tolerance="10%") == 1
    assert rate(lambda b: 100 * b[:, 0], threshold=50) == 1


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (three, {"threshold": 0.5}),
        (three, {"task": "multilabel"}),
        (lambda b: logit(three(b).clip(0.01, 0.99)), {"task": "multilabel"}),
        (lambda b: three(b) > 0.5, {}),
        (
            lambda b: [
                [tag for tag, p in zip("abc", row, strict=True) if p > 0.5] for row in three(b)
            ],
            {},
        ),
    ],
    ids=["threshold", "task", "logits", "booleans", "names"],
)
def test_every_tag_is_judged(model, options):
    assert rate(model, **options) == 1


def test_a_threshold_on_two_probabilities_is_used():
    assert rate(lambda b: np.stack([1 - b[:, 0], b[:, 0]], axis=1), 0.85, threshold=0.8) == 1


@pytest.mark.parametrize(
    ("reply", "options", "reading"),
    [
        (lambda x: {"unsafe": x}, {}, "one probability, which means unsafe above 0.5"),
        (lambda x: {"class_id": 3 + (x > 0.5), "confidence": 0.9}, {}, "a label with its score"),
        (lambda x: {"class_id": 3 + (x > 0.5), "ms": 900}, {"output": "class_id"}, "a label"),
        (lambda x: {"result": [{"p": x}]}, {"output": "result[0].p"}, "one probability"),
        (lambda x: {"id": "a1", "predictions": [1 - x, x]}, {}, "scores for 2 classes"),
    ],
)
def test_the_keys_of_a_reply_are_not_classes(reply, options, reading):
    run = pinprick.run(lambda b: list(map(reply, b[:, 0].tolist())), rows(0.49), eps=0.1, **options)
    assert (run.fooling_rate, reading in run.summary["reading"]) == (1, True)


def test_a_failure_sent_as_a_success_is_a_failed_request(server):
    server.fault = lambda handler, number: number % 7 == 1 and handler.reply({"code": 503})
    run = pinprick.run(f"http://{server.host}/", images(3), attack="noise", budget=4)
    assert results(run) == results(pinprick.run(linear, images(3), attack="noise", budget=4))
    assert run.summary["queries_by_purpose"]["retries"] > 0


@pytest.mark.parametrize(
    ("model", "option"),
    [
        (features, "--task embedding"),
        (
            lambda b: (f := features(b)[:, :10]) / np.linalg.norm(f, axis=1, keepdims=True),
            "--task embedding",
        ),
        (lambda b: 100 + features(b)[:, :6], "--task regression"),
        (lambda b: features(b)[:, :1] + features(b)[:, 1:7] / 20, "--task regression"),
        (lambda b: expit(features(b)[:, :20] / 9), "--task multilabel"),
        (lambda b: -np.sort(-features(b))[:, :5], "top-k"),
        (lambda b: [{"unsafe": 0.9, "latency_ms": 12.5}] * len(b), "--output"),
        (lambda b: [{"cat": 0.9, "dog": 0.8}] * len(b), "--task multilabel"),
    ],
    ids=["embedding", "unit", "forecast", "level", "frames", "top-k", "bookkeeping", "named tags"],
)
def test_numbers_that_may_not_be_scores_are_asked_about(model, option):
    with pytest.raises(pinprick.InputError, match=option):
        pinprick.run(model, images())


def test_a_price_in_whole_numbers_is_not_taken_for_a_class():
    def model(batch):
        return (300_000 + 1000 * batch[:, 0]).astype(int)

    with pytest.raises(pinprick.InputError, match="a class or a quantity"):
        rate(model)
    assert (rate(model, task="regression"), rate(model, task="classification")) == (0, 1)


@pytest.mark.parametrize("text", ["{:.3f}", "cat ({:.1%})", '{{"label": "cat", "logit": 7{:f}}}'])
def test_a_score_written_as_text_is_not_taken_for_a_class(text):
    def model(batch):
        return [text.format(x) for x in batch[:, 0]]

    with pytest.raises(pinprick.InputError, match="seems to hold a score"):
        rate(model)
    assert rate(model, task="classification") == 1


GREY = np.full((1, 16, 16, 3), 128, np.uint8)
ORGAN, LESION = np.pad(np.ones((12, 12), bool), 2), np.pad(np.ones((4, 4), bool), 6)


def test_overlapping_maps_are_each_judged_alone():
    def model(batch):
        return np.tile(
            [np.where(ORGAN, 0.99, 0.01), np.where(LESION, 0.95, 0.02)], (len(batch), 1, 1, 1)
        )

    run = pinprick.run(model, GREY, masks=LESION[None], only_class=1, budget=0)
    assert run.samples[0].score_clean == 1


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_a_class_that_the_clean_maps_lack_is_not_cast_away(dtype):
    def model(batch):
        return (ORGAN * (1 + (batch != 128).any(axis=(1, 2, 3)))[:, None, None]).astype(dtype)

    assert pinprick.run(model, GREY, budget=3).samples[0].score == 0


def as_base64(mask):
    Image.fromarray(mask).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


@pytest.mark.parametrize(
    "form",
    [
        lambda m: [
            {"label": "road", "score": None, "mask": as_base64(~m)},
            {"label": "car", "score": None, "mask": as_base64(m)},
        ],
        lambda m: [{"label": "car", "score": 0.9, "mask": Image.fromarray(m)}] * bool(m.any()),
        lambda m: np.stack([7.0 * m, np.full(m.shape, 0.9)], axis=-1),
    ],
    ids=["endpoint", "pipeline", "torchserve"],
)
def test_served_forms_of_a_segmentation(form):
    def model(batch):
        return [form(ORGAN & (picture == 128).all(axis=2)) for picture in batch]

    run = pinprick.run(model, GREY, budget=9)
    assert (run.summary["task"], run.fooling_rate) == ("segmentation", 1)
    assert pinprick.verify(run, model).all_confirmed


def test_a_mask_is_not_borrowed_from_a_namesake(tmp_path):
    write_images(tmp_path / "data", images(2), ["p1/f.png", "p2/f.png"])
    write_images(tmp_path / "masks", [np.zeros((12, 16), np.uint8)], ["p1/f.png"])
    with pytest.raises(pinprick.InputError, match=r"p2/f\.png has no mask"):
        pinprick.run(lambda b: b[..., 0] > 128, "data", masks="masks")


@pytest.mark.parametrize("ink", [255, 0])
def test_a_mask_drawn_on_a_transparent_ground(ink, tmp_path):
    write_images(tmp_path / "data", GREY)
    write_images(
        tmp_path / "masks", [np.dstack([np.full((16, 16, 3), ink), ORGAN * 255]).astype(np.uint8)]
    )
    run = pinprick.run(lambda b: np.tile(ORGAN, (len(b), 1, 1)), "data", masks="masks", budget=0)
    assert run.samples[0].score_clean == 1


# A toy model that any attack can fool: x starts just under 0.5, and may move by 0.1.
MEANINGS = {
    "probability": lambda x: [x],
    "two classes": lambda x: [1 - x, x],
    "five classes": lambda x: [0.02, 0.93 * (1 - x), 0.01, 0.93 * x, 0.04],
    "tags": lambda x: [0.99, x, 0.9],
    "faint tags": lambda x: [0.01, 0.02, x, 0.03],
    "quantity": lambda x: [3 + 500 * x],
    "forecast": lambda x: [3 + 500 * x + 2 * step for step in range(6)],
}
SCALES = {
    "as is": lambda p: p,
    "percent": lambda p: 100 * p,
    "log-odds": lambda p: float(logit(np.clip(p, 1e-6, 1 - 1e-6))),
}
NAMES = ["ant", "bee", "cat", "dog", "eel", "fox"]
CONTAINERS = {
    "array": np.array,
    "float32": lambda rows: np.array(rows, np.float32),
    "lists": lambda rows: rows,
    "tuples": lambda rows: list(map(tuple, rows)),
    "dict of outputs": lambda rows: {"out": np.array(rows), "hidden": np.zeros((len(rows), 9))},
    "tuple of outputs": lambda rows: (np.array(rows), np.zeros((len(rows), 9))),
    "mappings": lambda rows: [dict(zip(NAMES, row, strict=False)) for row in rows],
    "records": lambda rows: [
        [
            {"label": name, "score": score}
            for score, name in sorted(zip(row, NAMES, strict=False), reverse=True)
        ]
        for row in rows
    ],
    "json reply": lambda rows: [{"request_id": "a1", "predictions": row} for row in rows],
}


@settings(max_examples=250)
@given(*(st.sampled_from(list(choices)) for choices in (MEANINGS, SCALES, CONTAINERS)))
def test_any_form_gives_the_right_rate_or_a_question(meaning, scale, container):
    scaled = SCALES["as is" if meaning in ("quantity", "forecast") else scale]
    # Nothing in a row of logits tells tags from classes, so there the user has to.
    task = "multilabel" if "tags" in meaning and scale == "log-odds" else None

    def model(batch):
        answers = (MEANINGS[meaning](x) for x in batch[:, 0].clip(0, 1).tolist())
        return CONTAINERS[container]([list(map(scaled, answer)) for answer in answers])

    try:
        run = pinprick.run(model, rows(0.49, 6), eps=0.1, budget=40, task=task)
    except pinprick.InputError as question:
        assert "--" in str(question)
    else:
        assert run.fooling_rate == 1 or "--task" in (run.summary["inconclusive"] or "")
