"""The shipped surrogate: its written-out gradients, and what the default attack does with them."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage
import timm
import torch
from helpers import Recorder, images, results

import pinprick
from pinprick.attacks.auto import search
from pinprick.attacks.auto.transfer import Ascent
from pinprick.attacks.patterns import resized
from pinprick.surrogates import scout, scout_graphs
from pinprick.surrogates.backbones import viewed
from pinprick.surrogates.briefs import Brief
from pinprick.surrogates.graphs import Graph, Maps, from_bytes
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
def script(monkeypatch):
    monkeypatch.syspath_prepend(scripts := Path(__file__).parents[2] / "scripts")
    return runpy.run_path(f"{scripts}/make_scout.py")


@pytest.fixture
def in_floats(script):
    """The script's network, with the shipped weights."""
    network = script["Network"](timm.create_model("resnet18").eval())
    for name, layer in network.named_modules():
        if f"{name}.bias" in scout_graphs.weights():
            layer.weight.data = torch.tensor(scout_graphs.filters(name))
            layer.bias.data = torch.tensor(scout_graphs.weights()[f"{name}.bias"])
    return network


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.detach().ravel())[0, 1]


@pytest.mark.parametrize("view", [View(), View(((-0.8, 0.1, 0.05), (0.1, 0.8, -0.1)))])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "along", [("middle",), ("features",), ("logits",), ("middle", "features"), ("middle", "logits")]
)
def test_its_bytes_give_the_values_and_gradients_that_floats_do(view, channels, along, in_floats):
    picture = resized(skimage.data.astronaut()[:240, 80:416] / 255, (80, 112, channels))
    x = torch.tensor(picture, requires_grad=True)
    shown = viewed(x.permute(2, 0, 1)[None], view, SIZE).expand(-1, 3, -1, -1)
    logits, _, maps = in_floats(shown - 0.5)
    middle, late = maps["blocks.5.second"][0].flatten(1), maps["blocks.6.second"][0].mean((1, 2))
    exact = Activations(middle, late, logits[0])._asdict()
    seen, pullback = scout.Scout().look(picture, view, SIZE, along[-1])
    rng, slopes = np.random.default_rng(0), {}
    for name in along:
        assert likeness(getattr(seen, name), exact[name]) > 0.95
        # Far from the size that the bytes were scaled for.
        slopes[name] = 1e-6 * rng.standard_normal(exact[name].shape, np.float32)
    weights = [torch.tensor(slopes[name]) for name in along]
    (gradient,) = torch.autograd.grad([exact[name] for name in along], x, weights)
    # Rounding changes which entry wins a maximum, so the agreement is rough.
    assert likeness(pullback(Activations(**slopes)), gradient) > 0.6


@pytest.mark.parametrize(
    ("width", "stride", "together"), [(3, 1, 1), (3, 2, 1), (1, 2, 1), (7, 2, 1), (7, 2, 2)]
)
def test_a_graphs_transposed_convolution_is_torchs(width, stride, together):
    rng = np.random.default_rng(0)
    filters = rng.standard_normal((8, 3, width, width), np.float32)
    slopes = rng.integers(88, 168, (1, 6, 10, 8), np.uint8)
    exact = torch.conv_transpose2d(
        torch.tensor(from_bytes(slopes, 1)).movedim(3, 1),
        torch.tensor(filters),
        stride=stride,
        padding=width // 2,
        output_padding=stride - 1,
    ).movedim(1, 3)
    graph, unit = Graph(), float(exact.abs().max()) / 120
    run = graph.runner({"y": graph.unconvolved(Maps("x", 1), filters, unit, stride, together)})
    assert np.allclose(from_bytes(run(x=slopes)["y"], unit), exact, atol=3 * unit)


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


def test_the_script_makes_what_is_shipped_and_from_no_test_model(script, in_floats):
    pictures = torch.tensor(PHOTOGRAPH - 0.5).permute(2, 0, 1)[None]
    made = script["rounded"](in_floats) | script["spreads"](in_floats, pictures)
    shapes = [{name: np.shape(a) for name, a in d.items()} for d in (made, scout_graphs.weights())]
    assert shapes[0] == shapes[1]
    assert script["SOURCE"] == "resnet18.tv_in1k"


def test_each_round_on_a_detector_starts_afresh(monkeypatch):
    def unmoved(batch):
        return [{"boxes": [[8, 8, 60, 60]], "labels": [0], "scores": [0.9]}] * len(batch)

    taken, step = [], Ascent.step
    monkeypatch.setattr(Ascent, "step", lambda *a: (taken.append(a[0].steps), step(*a)))
    monkeypatch.setattr(search, "SCOUT_OBJECT_ROUNDS", (2, 3))
    pinprick.run(unmoved, images(1, (72, 72, 3)), budget=3)
    assert taken == [0, 1, 0, 1, 2]
