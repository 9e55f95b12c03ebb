"""What the default attack does with the surrogates that ship with it."""

import itertools
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import skimage
from helpers import Recorder, images, results

import pinprick
from pinprick.attacks.auto import search, transfer
from pinprick.attacks.auto.transfer import Ascent
from pinprick.surrogates.briefs import Brief
from pinprick.surrogates.guides import Guide
from pinprick.surrogates.heads import OwnHead
from pinprick.surrogates.networks import Activations
from pinprick.surrogates.scouts import ResNet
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
    return ResNet().look(np.float32(picture), View(), SIZE, "features")[0].features


def nearest_mean(data, labels):
    """A model that only gradients will fool: the class whose mean features are nearest."""
    seen = np.array([features(picture / 255) for picture in data])
    means = np.array([seen[labels == label].mean(0) for label in np.unique(labels)])
    return lambda batch: [np.square(means - features(p / 255)).sum(1).argmin() for p in batch]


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


@pytest.mark.parametrize(("count", "looks_a_step"), [(1000, 1), (100, 2)])
def test_features_are_disturbed_only_for_a_model_with_other_classes(
    count, looks_a_step, monkeypatch
):
    looks, look = [], ResNet.look
    monkeypatch.setattr(ResNet, "look", lambda *a: (looks.append(a), look(*a))[1])
    brief = Brief(PHOTOGRAPH, away=(3,), class_count=count)
    gradient = Guide(ResNet(), is_published=True).gradient_for(brief)
    looks.clear()
    assert gradient(PHOTOGRAPH, np.random.default_rng(0)).any()
    assert len(looks) == looks_a_step


def test_the_models_class_is_lowered_only_if_the_scout_finds_it_likely():
    def gradient(away):
        guide = Guide(ResNet(), is_published=True)
        brief = Brief(PHOTOGRAPH, away=(int(away),), class_count=1000)
        return guide.gradient_for(brief)(PHOTOGRAPH, np.random.default_rng(0))

    best, second, *_, worst = np.argsort(-ResNet().look(PHOTOGRAPH, View(), SIZE)[0].logits)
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
        assert run.summary["complete"] and "pinprick.surrogates.scouts.graphs" in sys.modules
        assert "onnx" in sys.modules and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_round_on_a_detector_starts_afresh(monkeypatch):
    def unmoved(batch):
        return [{"boxes": [[8, 8, 60, 60]], "labels": [0], "scores": [0.9]}] * len(batch)

    taken, step = [], Ascent.step
    monkeypatch.setattr(Ascent, "step", lambda *a: (taken.append(a[0].steps), step(*a)))
    monkeypatch.setattr(search, "SCOUT_OBJECT_ROUNDS", (2, 3))
    pinprick.run(unmoved, images(1, (72, 72, 3)), budget=5)
    assert taken == [0, 1]  # Patterns come between.
    taken.clear()
    pinprick.run(unmoved, images(1, (72, 72, 3)), budget=6)
    assert taken == [0, 1, 0, 1, 2]


def test_both_scouts_take_steps_in_the_first_round(monkeypatch):
    names, step = [], Ascent.step
    monkeypatch.setattr(Ascent, "step", lambda *a: (names.append(a[1].name), step(*a)))
    pinprick.run(lambda batch: [0] * len(batch), images(1, (72, 72, 3)), budget=2)
    assert len(names) == search.SCOUT_ROUNDS[0]
    assert set(names) == {"ResNet scout", "MobileNet scout"}


@pytest.mark.parametrize(("side", "steps"), [(400, 8), (401, 12)])
def test_a_detector_of_large_pictures_gets_a_longer_round(side, steps, monkeypatch):
    def unmoved(batch):
        return [{"boxes": [[8, 8, 60, 60]], "labels": [0], "scores": [0.9]}] * len(batch)

    taken = []
    monkeypatch.setattr(Ascent, "step", lambda *a: taken.append(a))
    pinprick.run(unmoved, images(1, (side, side, 3)), budget=2)
    assert len(taken) == steps


@pytest.mark.parametrize(("is_cheap", "helpers"), [(False, "abca"), (True, "abab")])
def test_the_first_two_share_the_first_round_and_then_one_leads(is_cheap, helpers):
    always_the_last = SimpleNamespace(pick=lambda trait, fatigue: trait.genes[-1])
    teams = transfer._teams(always_the_last, list("abc"), is_cheap)
    (pair, first), (leader, second) = itertools.islice(teams, 2)
    assert (pair.value, "".join(itertools.islice(first, 5))) == ("a and b", "ababa")
    steps = "".join(itertools.islice(second, 6))
    assert (leader.value, steps) == ("c", f"c{helpers[:2]}c{helpers[2:]}")


def test_a_network_with_the_users_classes_looks_at_few_examples():
    seen = iter([Activations(logits=scores) for scores in np.eye(16)])
    assert OwnHead(None, 16).fits(seen, [(label,) for label in range(16)])
    assert len(list(seen)) == 11
