"""What counts as a detector's failure, and how it is reported."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import write_images
from PIL import Image
from scenes import CLASSES, CORNERS, NAMES, darken, detector, pictures, scores_of

import pinprick


def summary(model=detector, data=None, **options):
    data = pictures() if data is None else data
    return pinprick.run(model, data, **{"attack": darken, "classes": NAMES} | options).summary


def counts(found):
    return found["fooled"], found["objects"], found["objects_lost"]


def test_objects_are_counted_by_class_and_by_size():
    found = summary()
    assert counts(found) == (4, 12, 8)
    by_class = {name: (c["fooled"], c["attacked"]) for name, c in found["by_class"].items()}
    assert by_class == {"cat": (4, 8), "dog": (4, 4)}
    assert list(found["detection"]["by_size"]) == ["small"]
    assert found["detection"]["lost_within"]["1"] == pytest.approx(2 / 3)


def test_map_falls_by_what_is_lost():
    detection = summary()["detection"]
    assert detection["clean"] == pytest.approx({"map": 1, "map50": 1})
    # Half of the cats are left, which COCO samples at 51 of 101 recalls, and none of the dogs.
    assert detection["attacked"]["map"] == pytest.approx(51 / 101 / 2)


def test_the_interval_allows_for_objects_that_fall_together():
    data = np.concatenate([pictures(5, (131,) * 3), pictures(5, (200,) * 3)])
    found = summary(data=data)
    assert found["detection"]["overall"]["interval"] == pytest.approx(
        found["fooling_rate_interval"]
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"only_class": "dog"}, (4, 4, 4)),
        ({"only_class": 0}, (4, 8, 4)),
        ({"fooled_at": 0}, (0, 12, 8)),
        ({"threshold": 0.3}, (0, 12, 0)),
        ({"threshold": 0.6}, (0, 4, 0)),
        ({"goal": "mislabel"}, (0, 12, 0)),
    ],
)
def test_options_choose_what_is_at_stake(options, expected):
    assert counts(summary(**options)) == expected


def confused(batch):
    """A faint object is given the next class, of three."""
    labels = (CLASSES + (scores_of(x) < 0.5) for x in batch)
    return [{"boxes": CORNERS, "labels": found, "scores": np.ones(3)} for found in labels]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"goal": "mislabel"}, (4, 12, 8)), ({"target": 1}, (4, 8, 4)), ({"target": 0}, (0, 4, 0))],
)
def test_objects_may_be_given_a_wrong_or_a_chosen_class(options, expected):
    assert counts(summary(confused, classes=None, **options)) == expected


def brighten(target):
    yield target.ball.fill(np.ones_like(target.x))


@pytest.mark.parametrize(
    ("options", "fooled"),
    [
        ({}, 4),
        ({"target": "dog"}, 4),
        ({"target": "cat"}, 0),
        ({"boxes": [{"boxes": CORNERS, "labels": CLASSES}] * 4}, 0),
        ({"boxes": [{"boxes": [[0, 0, 64, 48]], "labels": [0], "iscrowd": [1]}] * 4}, 0),
    ],
)
def test_a_false_object_is_one_where_there_is_none(options, fooled):
    data = pictures(levels=(200, 125, 0))
    found = summary(data=data, goal="appear", attack=brighten, **options)
    assert counts(found) == (fooled, None, None)


def test_only_true_objects_count_when_boxes_are_given():
    truth = [{"boxes": [*CORNERS[:2] + 1, [50, 30, 60, 40]], "labels": [0, 0, 1]}] * 4
    found = summary(boxes=truth)
    assert counts(found) == (4, 4, 4)
    assert found["detection"]["true_objects"] == 12


def test_boxes_that_the_model_does_not_find_are_inconclusive():
    truth = [{"boxes": CORNERS, "labels": 1 - CLASSES}] * 20
    assert "finds only 0 of 60 true" in summary(data=pictures(20), boxes=truth)["inconclusive"]


@pytest.mark.parametrize(
    "options",
    [{"top_k": 2}, {"goal": "hide", "target": 1}, {"goal": "appear", "only_class": 0}],
)
def test_options_without_effect_are_refused(options):
    with pytest.raises(pinprick.InputError, match="has no effect"):
        summary(**options)


@pytest.mark.parametrize(
    "options",
    [{}, {"boxes": [{"boxes": CORNERS, "labels": CLASSES}] * 4}, {"goal": "appear"}],
    ids=["hide", "true boxes", "appear"],
)
def test_examples_are_verified_and_carried_to_another_model(options, tmp_path):
    Path("mine.py").write_text("from scenes import detector")
    attack = brighten if "goal" in options else darken
    data = write_images(tmp_path / "data", pictures(levels=(131, 125, 200)))
    run = pinprick.run("mine.py:detector", data, attack=attack, **options)
    assert pinprick.verify(run).confirmed == pinprick.verify(run, detector).confirmed == 4
    steady = pinprick.verify(run, lambda batch: detector(pictures(len(batch), (200, 0, 200))))
    assert (steady.confirmed, len(steady.checks)) == (0, 4)


def test_the_gallery_marks_what_was_lost():
    run = pinprick.run(detector, pictures(1), attack=darken, classes=NAMES, out="run")
    page = (run.path / "report.html").read_text(encoding="utf-8")
    assert "Example: 2 of 3 lost" in page
    original, _, example = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(found))), int)
        for found in re.findall(r'data:image/jpeg;base64,([^"]+)', page)
    )
    red = [(x[..., 0] - x[..., 1] > 120).sum() for x in (original, example)]
    green = [(x[..., 1] - x[..., 0] > 80).sum() for x in (original, example)]
    assert red[0] == 0 < red[1]
    assert green[0] > green[1] > 0
