"""The shipped surrogate: its written-out gradients, and what the default attack does with them."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage
from helpers import Recorder, images, results

import pinprick
from pinprick.attacks.auto.search import SCOUT_OBJECT_ROUNDS
from pinprick.attacks.auto.transfer import Ascent
from pinprick.attacks.patterns import resized
from pinprick.surrogates import scout
from pinprick.surrogates.briefs import Brief
from pinprick.surrogates.guides import Guide
from pinprick.surrogates.networks import Activations
from pinprick.surrogates.views import View

SIZE = (96, 96)
PHOTOGRAPH = skimage.data.chelsea()[80:176, 120:216] / np.float32(255)


def crops(names, count):
    """Of photographs, whose numbers are the classes."""
    rng, photographs = np.random.default_rng(0), [getattr(skimage.data, n)() for n in names]
    labels = np.arange(count) % len(names)
    places = zip(labels, rng.integers(200, size=(count, 2)), strict=True)
    return np.stack([photographs[n][y : y + 96, x : x + 96] for n, (y, x) in places]), labels


def features(picture):
    return scout.Scout().look(np.float32(picture), View(), SIZE, "features")[0].features


def nearest_mean(data, labels):
    """A model that only gradients will fool: the class whose mean features are nearest."""
    seen = np.array([features(picture / 255) for picture in data])
    means = np.array([seen[labels == label].mean(0) for label in np.unique(labels)])
    return lambda batch: [np.square(means - features(p / 255)).sum(1).argmin() for p in batch]


@pytest.fixture
def unsmoothed(monkeypatch):
    monkeypatch.setattr(scout, "STEEPNESS", 1e4)
    scout._passes.cache_clear()
    yield
    scout._passes.cache_clear()


@pytest.mark.parametrize("view", [View(), View(((-0.9, 0.1, 0.05), (0.1, 0.9, -0.1)))])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("depth", ["features", "logits"])
def test_the_backward_graph_follows_the_forward_one(view, channels, depth, unsmoothed):
    def output(picture):
        return getattr(scout.Scout().look(np.float32(picture), view, SIZE)[0], depth)

    rng, picture = np.random.default_rng(0), resized(PHOTOGRAPH, (80, 112, channels))
    weights = rng.standard_normal(len(output(picture)), np.float32)
    _, pullback = scout.Scout().look(picture, view, SIZE, depth)
    gradient = pullback(Activations(**{depth: weights}))
    # Each step is a random part of the gradient. Pooling is still smoothed, so agreement is rough.
    steps = [
        2e-4 * np.sign(gradient) * resized(rng.uniform(-1, 1, (2, 2, 1)), picture.shape)
        for _ in range(12)
    ]
    measured = [(output(picture + d) - output(picture - d)) @ weights for d in steps]
    assert np.corrcoef(measured, [np.vdot(gradient, step) for step in steps])[0, 1] > 0.95


@pytest.mark.parametrize("labelled", [True, False])
def test_it_is_fitted_to_the_task_at_no_cost_in_queries(labelled):
    data, labels = crops(["chelsea", "coffee"], 10)
    model, options = nearest_mean(data, labels), {"eps": "8/255", "budget": 5}
    run = pinprick.run(recorder := Recorder(model), data, labels if labelled else None, **options)
    without = pinprick.run(model, data, param={"scout": False}, **options)
    assert run.fooling_rate >= 0.9 > 0.5 > without.fooling_rate
    assert (run.summary["given"]["scout"], without.summary["given"]["scout"]) == (True, False)
    assert run.summary["queries_by_purpose"]["clean"] == 10
    assert "donor" not in run.summary["queries_by_purpose"]
    assert run.queries == len(recorder.rows)


@pytest.mark.parametrize(
    ("name", "classes"), [("chelsea", range(281, 286)), ("coffee", (504, 967, 968))]
)
def test_it_knows_imagenets_cats_and_cups(name, classes):
    picture = resized(getattr(skimage.data, name)() / 255, (224, 224, 3))
    assert scout.Scout().look(picture, View(), (224, 224))[0].logits.argmax() in classes


@pytest.mark.parametrize(("count", "looks_a_step"), [(1000, 1), (100, 2)])
def test_features_are_disturbed_only_for_a_model_with_other_classes(
    count, looks_a_step, monkeypatch
):
    looks, look = [], scout.Scout.look
    monkeypatch.setattr(scout.Scout, "look", lambda *a: (looks.append(a), look(*a))[1])
    brief = Brief(PHOTOGRAPH, away=(3,), class_count=count)
    gradient = Guide(scout.Scout(), is_published=True).gradient_for(brief)
    looks.clear()
    assert gradient(PHOTOGRAPH, np.random.default_rng(0)).any()
    assert len(looks) == looks_a_step


def test_the_models_class_is_lowered_only_if_the_scout_finds_it_likely():
    def gradient(away):
        guide = Guide(scout.Scout(), is_published=True)
        brief = Brief(PHOTOGRAPH, away=(int(away),), class_count=1000)
        return guide.gradient_for(brief)(PHOTOGRAPH, np.random.default_rng(0))

    best, second, *_, worst = np.argsort(-scout.Scout().look(PHOTOGRAPH, View(), SIZE)[0].logits)
    assert np.array_equal(gradient(worst), gradient(best))
    assert not np.allclose(gradient(second), gradient(best))


def test_each_rival_class_gets_its_turn():
    data, labels = crops(["chelsea", "coffee", "rocket", "astronaut"], 12)
    model = nearest_mean(data, labels)

    def only_ever_mistaken_for_a_rocket(batch):
        own = [np.abs(data - picture.astype(int)).sum((1, 2, 3)).argmin() for picture in batch]
        return np.where(np.equal(model(batch), 2), 2, labels[own])

    run = pinprick.run(only_ever_mistaken_for_a_rocket, data, labels, only_class=0, budget=12)
    assert run.fooling_rate == 1


def test_results_are_the_same_on_workers():
    data, _ = crops(["chelsea", "coffee"], 6)

    def textured(batch):
        return np.abs(np.diff(batch.astype(int), axis=1)).mean((1, 2, 3)).astype(int) % 2

    alone, shared = (pinprick.run(textured, data, budget=4, workers=n) for n in (None, 2))
    assert results(alone) == results(shared)


@pytest.mark.parametrize(
    ("shape", "model"),
    [
        ((64, 64, 3), lambda batch: batch[:, 0, 0, 0] > 128),
        ((96, 96, 3), lambda batch: batch[..., 0] > 128),
    ],
    ids=["thumbnails", "masks"],
)
def test_it_is_left_out_where_it_does_not_suit(shape, model):
    assert not pinprick.run(model, images(2, shape), budget=2).summary["given"]["scout"]


def test_an_input_of_another_form_spoils_no_other():
    Path("mixed").mkdir()
    for number, shape in enumerate([(72, 72, 3)] * 4 + [(72, 72, 5), (20, 30, 3), (72, 80, 1)]):
        np.save(f"mixed/{number}.npy", images(1, shape, number)[0])
    run = pinprick.run(lambda batch: batch[:, 0, 0, 0] > 128, "mixed", budget=3)
    assert run.summary["given"]["scout"]
    assert [sample.attacked for sample in run.samples] == [True] * 7


def test_it_needs_no_torch():
    code = """if True:
        import sys, numpy as np, pinprick
        data = np.random.default_rng(0).integers(256, size=(1, 70, 500), dtype=np.uint8)
        run = pinprick.run(lambda batch: [0] * len(batch), data, budget=3)
        assert run.summary["complete"] and "pinprick.surrogates.graphs" in sys.modules
        assert "onnx" in sys.modules and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_has_the_scripts_shape_and_no_test_model_for_a_teacher(monkeypatch):
    monkeypatch.syspath_prepend(scripts := Path(__file__).parents[2] / "scripts")
    script = runpy.run_path(f"{scripts}/train_scout.py")
    widths = [len(scout._filters(f"blocks.{n}.first")) for n in range(scout.BLOCKS["features"])]
    assert (tuple(widths), script["TEACHER"]) == (script["INNER_WIDTHS"], "resnet18.tv_in1k")


def test_each_round_on_a_detector_starts_afresh(monkeypatch):
    def unmoved(batch):
        return [{"boxes": [[8, 8, 60, 60]], "labels": [0], "scores": [0.9]}] * len(batch)

    taken, step = [], Ascent.step
    monkeypatch.setattr(Ascent, "step", lambda *a: (taken.append(a[0].steps), step(*a)))
    pinprick.run(unmoved, images(1, (72, 72, 3)), budget=3)
    assert taken == [number for steps in SCOUT_OBJECT_ROUNDS for number in range(steps)]
