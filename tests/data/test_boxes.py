"""True boxes, from files as labelling tools and people save them."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import write_images
from PIL import Image, ImageOps
from scenes import CLASSES, CORNERS, HEIGHT, NAMES, WIDTH, darken, detector, pictures, written_as

import pinprick
from pinprick.core.errors import SampleError
from pinprick.core.framing import Framing
from pinprick.data.dataset import Annotations, Dataset
from pinprick.data.formats import Needs

SIZED = np.hstack([CORNERS[:, :2], CORNERS[:, 2:] - CORNERS[:, :2]])
SHARES = (SIZED + np.pad(SIZED[:, 2:] / 2, [(0, 0), (0, 2)])) / ([WIDTH, HEIGHT] * 2)
YOLO_LINES = [
    " ".join(map(str, [c, *box])) for c, box in zip(CLASSES, SHARES.tolist(), strict=True)
]


def write_coco(names=("0.png",), boxes=SIZED, ids=(3, 17, 3), crowds=(0, 0, 0), **image):
    size = {"height": HEIGHT, "width": WIDTH} | image
    content = {
        "images": [{"id": 9 * n, "file_name": name} | size for n, name in enumerate(names)],
        "annotations": [
            {"image_id": 9 * n, "bbox": list(box), "category_id": category, "iscrowd": crowd}
            for n in range(len(names))
            for box, category, crowd in zip(boxes, ids, crowds, strict=False)
        ],
        "categories": [{"id": 17, "name": "dog"}, {"id": 3, "name": "cat"}],
    }
    Path("boxes.json").write_text(json.dumps(content))
    return "boxes.json"


def write_yolo(text, encoding="utf-8"):
    Path("labels").mkdir()
    Path("labels/0.txt").write_bytes(text.encode(encoding))
    return "labels"


def loaded(boxes, framing=None):
    data = Dataset.open("data", Needs(framing or Framing()), Annotations(boxes=boxes))
    return data.load(data.items[0])


@pytest.fixture(autouse=True)
def one_picture():
    write_images("data", pictures(1))


@pytest.mark.parametrize(
    "numbered",
    [lambda c: c, lambda c: c + 1, lambda c: np.array([3, 17])[c], lambda c: np.array(NAMES)[c]],
)
def test_coco_ids_with_gaps_are_matched_however_the_model_numbers_them(numbered):
    model = written_as(lambda b, c, s: {"boxes": b, "labels": numbered(c), "scores": s})
    summary = pinprick.run(model, "data", boxes=write_coco(), attack=darken).summary
    assert {name: c["attacked"] for name, c in summary["by_class"].items()} == {"cat": 2, "dog": 1}
    assert summary["detection"]["clean"]["map"] == pytest.approx(1)


def test_a_numbering_that_the_boxes_do_not_confirm_is_a_question():
    with pytest.raises(pinprick.InputError, match="--classes"):
        pinprick.run(detector, "data", boxes=write_coco(ids=(17, 3, 17)))


def test_a_crowd_is_neither_an_object_nor_a_miss():
    boxes = write_coco(crowds=(0, 1, 0))
    summary = pinprick.run(detector, "data", boxes=boxes, classes=NAMES, attack=darken).summary
    assert (summary["objects"], summary["detection"]["true_objects"]) == (2, 2)
    assert summary["detection"]["clean"]["map"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("\n".join(YOLO_LINES), "utf-8"),
        ("\r\n".join(YOLO_LINES) + "\r\n\r\n", "utf-8-sig"),
        ("\n".join(YOLO_LINES).replace(" ", "\t"), "utf-16"),
        ("\n".join(YOLO_LINES).replace(".", ","), "utf-8"),
        ("\n".join(YOLO_LINES).replace(" ", ", "), "utf-8"),
    ],
)
def test_yolo_text_gives_the_same_boxes(text, encoding):
    boxes = loaded(write_yolo(text, encoding)).boxes
    assert boxes.corners == pytest.approx(CORNERS)
    assert boxes.labels.tolist() == CLASSES.tolist()


def test_a_picture_without_a_yolo_file_has_no_objects():
    write_images("data", pictures(2))
    summary = pinprick.run(detector, "data", boxes=write_yolo(YOLO_LINES[0]), attack=darken).summary
    assert (summary["objects"], summary["skipped"]) == (1, 1)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: write_yolo("0 10 10 20 20"), "line 1 is not.*shares"),
        (lambda: write_yolo("0 .1 .1 .2 .2\ncat .1 .1 .2 .2"), "line 2 is not"),
        (lambda: "data", "no .txt file"),
        (lambda: "data/0.png", "not text|nor COCO"),
        (lambda: write_coco(["other.png"]), "does not list 0.png"),
        (lambda: write_coco(["a/0.png", "b/0.png"]), "same file stem"),
        (lambda: write_coco(ids=(3, 4, 3)), "nor COCO JSON"),
    ],
)
def test_bad_files_are_named(write, message):
    with pytest.raises(pinprick.InputError, match=message):
        loaded(write())


def bright_part(row):
    rows, columns = np.nonzero(row[..., 0] > 160)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("mode", ["squash", "center", "border", "letterbox"])
def test_boxes_follow_the_picture_through_resizing(mode):
    case = loaded(write_coco(), Framing((96, 96), mode=mode))
    assert case.boxes.corners[2] == pytest.approx(bright_part(case.loaded.row), abs=1)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("drawn_upright", [False, True])
def test_boxes_follow_the_picture_through_its_exif_turn(orientation, drawn_upright):
    (exif := Image.Exif())[0x112] = orientation
    Image.fromarray(pictures()[0]).save("data/0.png", exif=exif)
    with Image.open("data/0.png") as image:
        left, top, right, bottom = bright_part(np.asarray(ImageOps.exif_transpose(image)))
    upright = {"boxes": [[int(n) for n in (left, top, right - left, bottom - top)]]}
    upright |= {"height": WIDTH, "width": HEIGHT}
    case = loaded(write_coco(**upright) if drawn_upright else write_coco())
    assert case.boxes.corners[-1] == pytest.approx([left, top, right, bottom])


def test_boxes_of_a_picture_of_another_shape_are_refused():
    with pytest.raises(SampleError, match="drawn on a picture of 48 x 64"):
        loaded(write_coco(height=WIDTH, width=HEIGHT))


def test_other_boxes_make_another_run():
    pinprick.run(detector, "data", boxes=write_coco(), budget=1, out="run")
    with pytest.raises(pinprick.InputError, match="different run"):
        pinprick.run(detector, "data", boxes=write_coco(boxes=SIZED + 1), budget=1, out="run")
