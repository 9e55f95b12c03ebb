"""Attacks on all of a detector's objects at once, and runs on detectors that stop and go on."""

from pathlib import Path

import numpy as np
import pytest
from helpers import Recorder, linear, results, write_images
from scenes import CLASSES, CORNERS, HEIGHT, WIDTH, detector, pictures

import pinprick

GREY = np.full((8, HEIGHT, WIDTH, 3), 128, np.uint8)
BOXES = [np.s_[top:bottom, left:right] for left, top, right, bottom in CORNERS.astype(int)]


def choosy(batch):
    """Each object minds its own kind of pattern: upright stripes, level ones, or colour."""

    def scores(x):
        across, down = (np.abs(np.diff(x, axis=axis)) for axis in (1, 0))
        upright, level, colour = BOXES
        harm = [
            across[upright].mean() - down[upright].mean(),
            down[level].mean() - across[level].mean(),
            x[colour].std(axis=2).mean() - 1,
        ]
        return 1 / (1 + np.exp(np.array(harm) - 3))

    return [{"boxes": CORNERS, "labels": CLASSES, "scores": scores(x / 1.0)} for x in batch]


@pytest.mark.parametrize("sees", ["scores", "labels"])
def test_each_object_keeps_the_pattern_that_hid_it(sees):
    patchwork, whole = (
        pinprick.run(choosy, GREY, budget=40, sees=sees, param={"refine": refine}).summary
        for refine in (True, False)
    )
    assert whole["objects_lost"] <= 16 < patchwork["objects_lost"]


def test_no_query_is_spent_once_every_object_is_lost():
    run = pinprick.run(choosy, GREY, only_class=1, budget=500)
    assert [sample.rows_sent - sample.queries for sample in run.samples] == [2] * 8


def test_an_attack_that_sees_labels_learns_nothing_of_the_scores():
    def spy(target):
        for step in (1, 2):
            seen.append((yield target.x - step))

    for sees, differ in (("labels", False), ("scores", True)):
        seen = []
        pinprick.run(detector, pictures(1), attack=spy, sees=sees)
        first, second = seen
        assert (first.loss != second.loss) == differ
        assert (first.objects.strengths != second.objects.strengths).any() == differ


def test_prfa_changes_only_boxes_that_stand_and_refuses_a_classifier():
    recorder = Recorder(detector)
    pinprick.run(recorder, pictures(1), attack="prfa", only_class=1, budget=5, eps="1/255")
    rows, columns = np.nonzero(np.ptp(recorder.rows[2:7], axis=0).any(axis=2))
    assert rows.max() <= 24 and columns.min() >= 38
    with pytest.raises(pinprick.InputError, match="prfa is for detectors"):
        pinprick.run(linear, pictures(), attack="prfa")


OPTIONS = {"budget": 20, "batch_size": 2, "boxes": [{"boxes": CORNERS, "labels": CLASSES}] * 8}


def outcome(run):
    return results(run), run.summary["detection"], run.summary["by_class"]


def test_an_interrupted_run_resumes_without_asking_twice():
    def interrupted(batch):
        if len(recorder.batches) == 30:
            raise KeyboardInterrupt
        return choosy(batch)

    recorder, undisturbed = Recorder(interrupted), pinprick.run(choosy, GREY, **OPTIONS)
    with pytest.raises(KeyboardInterrupt):
        pinprick.run(recorder, GREY, out="run", **OPTIONS)
    run = pinprick.run(recorder, GREY, out="run", **OPTIONS)
    assert outcome(run) == outcome(undisturbed)
    assert run.summary["queries_by_purpose"]["interrupted"] <= 2


def test_workers_give_the_same_results():
    Path("mine.py").write_text(
        f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n"
        "from scenes import detector"
    )
    data = write_images("data", pictures(8, (128, 129, 200)))
    alone, shared = (pinprick.run("mine.py:detector", data, workers=n, **OPTIONS) for n in (1, 2))
    assert outcome(alone) == outcome(shared)
    assert alone.summary["objects_lost"]
