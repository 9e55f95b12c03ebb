"""Detectors' outputs, in the forms that people have them."""

import dataclasses
import io

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
import torchvision
import transformers
from PIL import Image
from scenes import (
    CLASSES,
    CORNERS,
    HEIGHT,
    NAMES,
    WIDTH,
    darken,
    detector,
    pictures,
    scores_of,
    written_as,
)

import pinprick
from pinprick.store.database import Database

SIDES = np.array([WIDTH, HEIGHT] * 2)


def centred(corners):
    return np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])


def records(keys, convert=lambda corners: corners, inside=None, scored=True):
    def write(corners, classes, scores):
        boxes = [dict(zip(keys.split(), box, strict=True)) for box in convert(corners).tolist()]
        return [
            ({inside: box} if inside else box)
            | {"label": NAMES[c]}
            | ({"score": s} if scored else {})
            for box, c, s in zip(boxes, classes, scores, strict=True)
        ]

    return write


def anchors(corners, classes, scores, objectness=False):
    """Each box twice, so that one must be suppressed, among 62 or 186 anchors."""
    table = np.zeros((186 if objectness else 62, 6 + objectness), np.float32)
    table[:, :4] = 2
    for copy, share in ((0, 1), (10, 0.9)):
        rows = copy + np.arange(len(corners))
        table[rows, :4] = centred(corners)
        table[rows, 4 + objectness + classes] = share * scores
    if objectness:
        table[:, 4], table[:, 5:] = table[:, 5:].max(axis=1), table[:, 5:] > 0
    return table if objectness else table.T


def clean_boxes(run):
    with Database(run.path) as database:
        return next(iter(database.inputs())).finding.scene.clean


def padded(table, filler):
    return np.pad(table, [(0, 9 - len(table)), (0, 0)], constant_values=filler)


def renamed(**names):
    return lambda *found: [
        {names.get(key, key): part for key, part in box.items()} for box in HUGGING_FACE(*found)
    ]


Supervision = dataclasses.make_dataclass("Detections", ["xyxy", "class_id", "confidence", "mask"])
HEADINGS = ["label", "ymin", "xmin", "ymax", "xmax", "score"]
XYXY = {"box_format": "xyxy"}
HUGGING_FACE = records("xmin ymin xmax ymax", inside="box")
FORMS = {
    "torchvision": (lambda b, c, s: {"boxes": torch.tensor(b), "labels": c, "scores": s}, {}),
    "Hugging Face": (HUGGING_FACE, {}),
    "wrapped": (lambda *found: {"detections": HUGGING_FACE(*found), "took": 3}, {}),
    "picked": (lambda *found: {"a": {"b": HUGGING_FACE(*found)}}, {"output": "a.b"}),
    "no scores": (records("x1 y1 x2 y2", scored=False), {}),
    "shares": (records("left top right bottom", lambda b: b / SIDES), {}),
    "centres": (records("x y width height", centred), {"box_format": "cxcywh"}),
    "table": (lambda b, c, s: np.column_stack([b, s, c]), XYXY),
    "padded": (lambda b, c, s: padded(np.column_stack([b, s, c]), 0), XYXY),
    "bare boxes": (lambda b, c, s: b.tolist(), XYXY),
    "Detectron2": (lambda b, c, s: {"pred_boxes": b, "pred_classes": c, "scores": s}, XYXY),
    "MMDetection": (lambda b, c, s: {"dets": np.column_stack([b, s]), "labels": c}, XYXY),
    "a data class": (lambda *found: Supervision(*found, mask=None), {}),
    "a data frame": (
        lambda b, c, s: pd.DataFrame(records("xmin ymin xmax ymax")(b, c, s), columns=HEADINGS),
        {},
    ),
    "other names": (renamed(box="position", label="object"), {}),
    "renamed": (renamed(box="at", score="p"), {"output": "[].{box: at, score: p, class: label}"}),
    "TensorFlow": (
        lambda b, c, s: {
            "detection_boxes": (b / SIDES)[:, [1, 0, 3, 2]],
            "detection_classes": c.astype(float),
            "detection_scores": s,
        },
        {},
    ),
    "YOLOv8": (anchors, {}),
    "YOLOv5": (lambda *found: anchors(*found, objectness=True), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_boxes_and_losses(form):
    write, options = FORMS[form]
    run = pinprick.run(written_as(write), pictures(), attack=darken, **options)
    assert (run.summary["objects"], run.summary["objects_lost"]) == (12, 8)
    found = sorted(box.corners for box in clean_boxes(run))
    assert found == pytest.approx(np.array(sorted(CORNERS.tolist())), abs=0.01)


def test_an_empty_answer_is_the_attacks_success_and_an_empty_picture_is_skipped():
    data = np.concatenate([pictures(20, (0, 0, 0)), pictures(1, (131, 0, 0))])
    summary = pinprick.run(written_as(HUGGING_FACE), data, attack=darken).summary
    assert (summary["fooled"], summary["skipped"], summary["objects_lost"]) == (1, 20, 1)


@pytest.mark.parametrize("nothing", [{"detections": None, "took": 3}, {}])
def test_a_list_that_is_null_or_left_out_is_empty(nothing):
    def write(*found):
        return {"detections": HUGGING_FACE(*found), "error": None} if len(found[0]) else nothing

    data = np.concatenate([pictures(3, (0, 0, 0)), pictures(1, (131, 0, 0))])
    summary = pinprick.run(written_as(write), data, attack=darken).summary
    assert (summary["fooled"], summary["skipped"], summary["errors"]) == (1, 3, 0)


def test_a_reply_of_null_is_empty_if_the_user_says_so():
    model, data = written_as(lambda *found: HUGGING_FACE(*found) or None), pictures(1, (131, 0, 0))
    assert pinprick.run(model, data, attack=darken, output="@ || `[]`").summary["fooled"] == 1


def test_padding_of_minus_one_does_not_make_the_scores_logits():
    def model(batch):
        return [padded(np.column_stack([CORNERS, scores_of(x), CLASSES]), -1) for x in batch]

    summary = pinprick.run(model, pictures(), attack=darken, **XYXY).summary
    assert (summary["objects"], summary["objects_lost"]) == (12, 8)


def test_a_graphs_boxes_are_not_passed_over_for_its_labels():
    def model(batch):
        tables = np.array([np.column_stack([CORNERS, scores_of(x)]) for x in batch])
        return {"dets": tables, "labels": np.tile(CLASSES, (len(batch), 1))}

    summary = pinprick.run(model, pictures(), attack=darken, **XYXY).summary
    assert (summary["objects"], summary["objects_lost"]) == (12, 8)


def test_a_detector_that_finds_nothing_is_not_called_sound():
    run = pinprick.run(lambda batch: [[]] * len(batch), pictures(), task="detection")
    assert "finds no object" in run.summary["inconclusive"]


def test_a_detector_that_ignores_its_input_is_not_called_sound():
    run = pinprick.run(lambda batch: detector(pictures(len(batch))), pictures(), budget=3)
    assert "never gave another answer" in run.summary["inconclusive"]


OFFSETS = np.random.default_rng(0).random((62, 7)) * [1, 1, 3, 3, 1, 1, 1]


def fixed(reply):
    return lambda batch: [reply] * len(batch)


@pytest.mark.parametrize(
    ("reply", "options", "message"),
    [
        ([{"bbox": [10, 10, 20, 20], "score": 0.9}], {}, "xyxy.*xywh.*cxcywh.*--box-format"),
        ([{"x": 20, "y": 20, "width": 8, "height": 8}], {}, "xywh.*cxcywh.*--box-format"),
        ([{"x1": 2, "y1": 2, "x2": 8, "y2": 8}], {"box_format": "xywh"}, "contradicts"),
        ([{"x1": 2, "y1": 2, "x2": 8, "y2": 8}], {"threshold": 0.5}, "have no scores"),
        ([{"x1": 2, "y1": 2, "x2": 8, "y2": 8, "score": 93}], {}, "--threshold"),
        ({"logits": np.ones((5, 3)), "pred_boxes": np.ones((5, 4))}, {"task": "detection"}, "read"),
        (anchors(CORNERS, CLASSES, np.ones(3)), {"task": "signal"}, "detection, not signal"),
        (np.full((62, 7), 0.5), {}, "3 classes, or objectness and 2"),
        (np.concatenate([np.ones((5, 3, 4)), np.full((2, 3, 4), 0.5)]), {}, "detector's grid"),
        ([{"label": "cat", "score": 0.9, "at": [2, 2, 8, 8]}], {}, "cannot read boxes"),
        ([{"name": "cat", "boundingPoly": {"vertices": [{"x": 2}] * 4}}], {}, "cannot read boxes"),
        ([{"xyxy": [2, 2, 8, 8], "certainty": 0.1}], {}, "'certainty' could be each box's"),
        ([{"xyxy": [2, 2, 8, 8], "kind": "cat"}], {}, "'kind' could be each box's"),
        ([{"xyxy": [2, 2, 8, 8], "p": 0.1}], {"output": "[].{xyxy: xyxy, score: q}"}, "None"),
        ({"xyxy": [[2, 2, 8, 8]], "p": [0.1]}, {}, "'p' could be each box's"),
        ([{"xyxy": [2, 2, 8, 8], "score": 93}], {"threshold": 0.4}, "--threshold 40"),
        ([{"xyxy": [2, 2, 8, 8]}, {"xyxy": [90, 2, 99, 8]}], {}, "outside.*--input-shape"),
        ([{"box": [2, 2, 8, 8]}, {"box": [30, 30, 8, 8]}], XYXY, "ends before it starts"),
        (np.array([[0, 1, 0.9, 0.1, 0.1, 0.5, 0.5]] * 2), {"task": "detection"}, "no usual order"),
        (np.array([[0, 1, 0.9, 0.1, 0.1, 0.5, 0.5]] * 62), {"classes": list("abc")}, "usual order"),
        ([{"xyxy": [2, 2, 8, 8], "class": 2}], {"classes": NAMES}, "names only 0 to 1"),
        (OFFSETS, {"classes": NAMES}, "still offsets"),
        ([0.2, 0.8], {"goal": "appear"}, "cannot read boxes"),
    ],
)
def test_what_is_unclear_is_a_question(reply, options, message):
    with pytest.raises(pinprick.InputError, match=message):
        pinprick.run(fixed(reply), pictures(), **options)


def test_the_format_is_settled_by_the_only_one_that_fits_or_by_the_true_boxes():
    run = pinprick.run(fixed([{"bbox": [0, 30, 30, 10]}]), pictures(), budget=0)
    assert "left, top, width, height" in run.summary["reading"]
    truth = [{"boxes": [[5, 5, 15, 15]], "labels": [0]}] * 4
    run = pinprick.run(fixed([{"bbox": [10, 10, 10, 10]}]), pictures(), boxes=truth, budget=0)
    assert "centre, width, height" in run.summary["reading"]


@pytest.mark.parametrize(
    "spoilt",
    [{"code": 503}, None, [{"box": [np.nan] * 4, "score": 1}], {"boxes": [], "error": "busy"}],
)
def test_a_reply_that_is_no_list_of_boxes_hides_nothing(spoilt):
    def model(batch):
        return [detector([x])[0] if x[5, 5, 0] == 131 else spoilt for x in batch]

    summary = pinprick.run(model, pictures(), attack=darken).summary
    assert (summary["errors"], summary["fooled"]) == (4, 0)


def test_an_exported_torchvision_detector_has_no_batch_axis():
    run = pinprick.run(lambda batch: detector(batch)[0], pictures(), attack=darken, batch_size=1)
    assert (run.summary["objects"], run.summary["objects_lost"]) == (12, 8)


def test_a_torchvision_module_gives_its_own_boxes():
    torch.manual_seed(0)
    module = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=3, detections_per_img=3
    ).eval()
    with torch.no_grad():
        (expected,) = module(torch.tensor(pictures(1)).permute(0, 3, 1, 2) / 255)
    found = clean_boxes(pinprick.run(module, pictures(1), threshold=0.1, budget=0))
    assert [box.corners for box in found] == pytest.approx(expected["boxes"].numpy(), abs=0.01)


@pytest.mark.parametrize(
    ("form", "options"), [("wrapped", {}), ("Hugging Face", {}), ("table", {"box_format": "xyxy"})]
)
def test_an_endpoint_may_answer_with_several_boxes_one_or_none(server, form, options):
    def answer(handler, body):
        (reply,) = written_as(FORMS[form][0])([np.asarray(Image.open(io.BytesIO(body)))])
        handler.reply(reply.tolist() if form == "table" else reply)

    server.answer = answer
    data = np.concatenate([pictures(1), pictures(1, (131, 0, 0))])
    run = pinprick.run(f"http://{server.host}/detect", data, attack=darken, **options)
    assert (run.summary["objects"], run.summary["objects_lost"]) == (4, 3)


def write_export(output, **metadata):
    """An Ultralytics export of 64 x 64 pixels, whose scores are the mean of its top row."""
    helper = onnx.helper
    constants = {"fixed": output.astype(np.float32)[None], "start": [0], "end": [1], "axis": [2]}
    constants["weights"] = (constants["fixed"] == -1).astype(np.float32)
    constants["fixed"] += constants["weights"]
    nodes = [
        helper.make_node("Slice", ["images", "start", "end", "axis"], ["row"]),
        helper.make_node("ReduceMean", ["row"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "weights"], ["scores"]),
        helper.make_node("Add", ["scores", "fixed"], ["output0"]),
    ]
    graph = helper.make_graph(
        nodes,
        "yolo",
        [helper.make_tensor_value_info("images", 1, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("output0", 1, [1, *output.shape])],
        [onnx.numpy_helper.from_array(np.array(v), name) for name, v in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"names": "{0: 'cat', 1: 'dog'}", "stride": "32"} | metadata)
    onnx.save(model, "yolo.onnx")


@pytest.mark.parametrize(
    ("output", "metadata"),
    [
        (np.pad([[20], [26], [20], [16], [0], [-1]], [(0, 0), (0, 83)]), {"task": "detect"}),
        (np.pad([[20], [26], [20], [16], [0], [-1], [7]], [(0, 0), (0, 83)]), {"task": "segment"}),
        (np.pad([[20, 26, 20, 16, -1, 0, 1]], [(0, 251), (0, 0)]), {}),
        (np.pad([[10, 18, 30, 34, -1, 1]], [(0, 299), (0, 0)]), {"end2end": "True"}),
        (np.pad([[10, 18, 30, 34, -1, 1, 7]], [(0, 299), (0, 0)]), {"task": "pose"}),
    ],
)
@pytest.mark.parametrize("through", [[], ["resize:24"]])
def test_an_ultralytics_export_is_letterboxed_and_read(output, metadata, through):
    write_export(output, **metadata)
    photo = np.asarray(Image.fromarray(pictures()[0]).resize((128, 96)))
    run = pinprick.run("yolo.onnx", [photo], budget=3, through=through)
    (box,) = clean_boxes(run)
    assert box.corners == tuple(np.array([10, 10, 30, 26]) * (2 if through else 1))
    assert (box.label, box.score) == (1, pytest.approx(114 / 255, abs=1e-4))
    assert list(run.summary["by_class"]) == ["dog"]
    assert run.summary["no_signal"] == 1  # The bars are not attacked.


def test_rt_detr_is_squashed_and_gives_centres():
    write_export(np.pad([[0.5, 0.5, 0.25, 0.5, 0.9, 1]], [(0, 299), (0, 0)]), head="RTDETRDecoder")
    (box,) = clean_boxes(pinprick.run("yolo.onnx", pictures(1), budget=0))
    assert box.corners == (24, 16, 40, 48)


def test_rotated_boxes_are_refused():
    write_export(np.zeros((7, 84)), task="obb")
    with pytest.raises(pinprick.InputError, match="rotated"):
        pinprick.run("yolo.onnx", pictures(1))


def test_a_hugging_face_detector_gives_its_processors_boxes():
    torch.manual_seed(0)
    config = transformers.YolosConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8,
        image_size=[32, 48], num_detection_tokens=4, id2label=dict(enumerate(NAMES)),
        initializer_range=0.3,
    )  # fmt: skip
    network = transformers.YolosForObjectDetection(config).eval()
    processor = transformers.YolosImageProcessor(size={"shortest_edge": 32, "longest_edge": 64})
    for part in (network, processor):
        part.save_pretrained("net")
    inputs = processor(Image.fromarray(pictures()[0]), return_tensors="pt")
    size = inputs.pixel_values.shape[2:]
    with torch.no_grad():
        (expected,) = processor.post_process_object_detection(network(**inputs), 0.01, [size])
    found = clean_boxes(pinprick.run("net", pictures(1), threshold=0.01, budget=0))
    order = expected["scores"].argsort(descending=True)
    assert [box.label for box in found] == expected["labels"][order].tolist() != []
    corners = expected["boxes"][order].numpy().clip(0, size[::-1] * 2)
    assert [box.corners for box in found] == pytest.approx(corners, abs=0.05)
