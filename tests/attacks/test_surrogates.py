"""Surrogates that are fitted to the task, and the model's own gradients."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
from helpers import Recorder, images, linear, results, write_onnx

import pinprick
from pinprick.attacks.auto import white_box
from pinprick.attacks.base import Access, Target
from pinprick.core.settings import ModelOptions
from pinprick.core.sizes import Size
from pinprick.core.space import space_of
from pinprick.goals.base import Aim, Answer
from pinprick.models.local.onnx_file import OnnxModel
from pinprick.models.local.torch_module import TorchModel
from pinprick.surrogates import Surrogates
from pinprick.surrogates.smoothing import smooth_gradients

SHAPE = (24, 24, 3)


def body():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 16, 5, 2), torch.nn.Tanh(), torch.nn.AdaptiveAvgPool2d(1)
    return torch.nn.Sequential(*layers, torch.nn.Flatten()).eval()


def tinted(classes, strength=6):
    """Noisy grey pictures. Each class is brighter in one channel."""
    pictures = images(len(classes), SHAPE) // 4 + 96
    pictures[np.arange(len(classes)), :, :, classes] += np.uint8(strength)
    return pictures


def strongest_channel(batch):
    return batch.mean(axis=(1, 2)).argmax(axis=1)


def leads(run):
    return {s.id for s in run.samples if s.status == "fooled"}


CLASSES = np.arange(18) % 3
ONLY_SURROGATES = {"eps": "5/255", "budget": 3, "param": {"tiles": False, "refine": False}}


@pytest.mark.parametrize("labelled", [True, False])
def test_a_head_is_fitted_to_reach_the_chosen_class(labelled):
    """The surrogate has no classes of its own, and is never told which channel is which."""
    recorder, labels = Recorder(strongest_channel), CLASSES if labelled else None
    run = pinprick.run(
        recorder, tinted(CLASSES), labels, surrogate=body(), target=2, **ONLY_SURROGATES
    )
    assert (run.summary["correct"], run.fooling_rate) == (12, 1)
    assert run.summary["median_queries_to_fool"] == 1
    # Clean answers that gave the donors their classes are not asked for again.
    purposes = run.summary["queries_by_purpose"]
    assert (purposes["clean"], purposes.get("donor"), run.queries) == (18, None, len(recorder.rows))


@pytest.mark.parametrize("scale", [0.01, 100])
def test_smoothing_changes_only_the_slope_near_zero_at_any_scale(scale):
    smooth_gradients(network := torch.nn.Sequential(torch.nn.ReLU(inplace=True)))
    x = (scale * torch.tensor([-2.0, -0.01, 0.01, 2.0])).requires_grad_()
    assert torch.equal(y := network(x), x.relu())
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == pytest.approx(
        [0.06, 0.5, 0.5, 0.94], abs=0.01
    )


def test_a_maps_slopes_are_smoothed_by_its_own_spread():
    smooth_gradients(network := torch.nn.Sequential(torch.nn.ReLU()))
    x = 7 * torch.randn(1, 64, 14, 14, generator=torch.Generator().manual_seed(0))
    (slopes,) = torch.autograd.grad(network(x.requires_grad_()).sum(), x)
    assert torch.allclose(slopes, (2 * x / 7).sigmoid(), atol=0.02)


@pytest.mark.parametrize(
    ("block", "share"),
    [
        (lambda: timm.models.convnext.ConvNeXtBlock(8, ls_init_value=1.0), 0.5),
        (lambda: timm.models.resnet.BasicBlock(8, 8, act_layer=torch.nn.Identity), 0.7),
    ],
)
def test_a_residual_branch_keeps_its_value_and_a_share_of_its_gradient(block, share):
    def answer_and_branchs_slopes():
        y = network(x)
        return y, torch.autograd.grad(y.sum(), x)[0] - 1

    torch.manual_seed(0)
    network, x = block().eval(), torch.randn(1, 8, 7, 7, requires_grad=True)
    answer, slopes = answer_and_branchs_slopes()
    smooth_gradients(network)
    same, damped = answer_and_branchs_slopes()
    assert torch.equal(answer, same)
    assert slopes.any() and torch.allclose(damped, share * slopes, atol=1e-5)


def test_data_of_one_class_is_fitted_with_donors():
    own, others = tinted(np.zeros(8, int)), tinted(np.ones(8, int))
    options = {"surrogate": body(), "donors": others, "target": 1, **ONLY_SURROGATES}
    run = pinprick.run(
        lambda batch: batch.mean(axis=(1, 2)), own, [0] * 8, task="classification", **options
    )
    assert (run.fooling_rate, run.summary["queries_by_purpose"]["donor"]) == (1, 8)


def test_a_tag_is_turned_on():
    def tagger(batch):
        means = batch.mean(axis=(1, 2))
        return means - means.mean(axis=1, keepdims=True) - 2

    options = {"task": "multilabel", "threshold": 0, "target": 2, **ONLY_SURROGATES}
    assert pinprick.run(tagger, tinted(CLASSES), surrogate=body(), **options).fooling_rate == 1


@pytest.mark.parametrize("own", [True, False])
def test_an_embedding_is_drawn_to_its_references(own):
    class Embedder(torch.nn.Module):
        def forward(self, x):
            means = x.mean((2, 3))
            return means - means.mean(1, keepdim=True)

    options = {"task": "embedding", "reference": tinted(np.ones(4, int)), "threshold": 0.5}
    surrogate = "self" if own else body()
    run = pinprick.run(
        Embedder(), tinted(np.zeros(6, int), 3), surrogate=surrogate, **options | ONLY_SURROGATES
    )
    assert run.fooling_rate == 1


def test_grey_and_large_pictures_are_taken():
    dark = images(6, (400, 500, 1)) // 32 + 120
    data, labels = np.concatenate([dark, dark + 6]), [0] * 6 + [1] * 6
    options = {"surrogate": body(), **ONLY_SURROGATES}
    run = pinprick.run(lambda batch: batch.mean(axis=(1, 2, 3)) > 126.5, data, labels, **options)
    assert run.fooling_rate == 1


@pytest.mark.parametrize(("norm", "eps"), [("linf", 2 / 255), ("l2", 0.2)])
def test_its_own_gradients_find_all_that_a_linear_model_has(norm, eps):
    weights, data = write_onnx("model.onnx"), images(40)
    scores = (data.transpose(0, 3, 1, 2).reshape(40, -1) / 255) @ weights
    own = scores.argmax(axis=1)
    steepness = np.linalg.norm(
        weights[:, :, None] - weights[:, None], 1 if norm == "linf" else 2, 0
    )
    nearest = ((scores.max(axis=1, keepdims=True) - scores + 1e-9) / (steepness[own] + 1e-12)).min(
        1
    )
    run = pinprick.run("model.onnx", data, norm=norm, eps=eps, surrogate="self", budget=10)
    possible, clear = (
        {str(n) for n in np.flatnonzero(nearest < share * eps)} for share in (1, 0.93)
    )
    assert 5 < len(clear) < 38
    assert clear <= leads(run) <= possible


def test_its_own_gradients_break_a_segmenter_and_leave_the_module_as_it_was():
    torch.manual_seed(0)
    module = torch.nn.Conv2d(3, 3, 3, padding=1)
    module.weight.data -= module.weight.data.mean((2, 3), keepdim=True)
    own, blind = (
        pinprick.run(module, images(2), task="segmentation", budget=3, surrogate=surrogate)
        for surrogate in ("self", None)
    )
    assert own.summary["mean_score"] < blind.summary["mean_score"] - 0.05
    assert (module.training, module.weight.requires_grad, module.weight.grad) == (True, True, None)


def test_its_own_gradients_pass_through_jpeg():
    write_onnx("model.onnx")
    options = {"through": "jpeg:95", "budget": 2, "eps": "8/255"}
    own, blind = (
        pinprick.run("model.onnx", images(20), surrogate=s, **options) for s in ("self", None)
    )
    assert own.fooling_rate > blind.fooling_rate + 0.3


def test_surrogates_are_loaded_again_in_a_worker():
    write_onnx("model.onnx")
    (row,), options = images(1), ModelOptions()
    here = Surrogates(["self", body()], OnnxModel(Path("model.onnx"), options, None), options, None)
    here.load(row, space := space_of(row))
    there = pickle.loads(pickle.dumps(here))
    assert torch.equal(here.own(row, space), there.own(row, space))
    assert list(there.guides) == ["Sequential"]


def test_a_graph_in_newer_operators_lends_its_gradients():
    write_onnx("old.onnx")
    onnx.save(onnx.version_converter.convert_version(onnx.load("old.onnx"), 21), "new.onnx")
    old, new = (
        pinprick.run(f"{age}.onnx", images(), surrogate="self", budget=2) for age in ("old", "new")
    )
    assert old.fooling_rate > 0
    assert results(old) == results(new)


def test_a_function_has_no_gradients_of_its_own():
    with pytest.raises(pinprick.InputError, match="Try --surrogate public"):
        pinprick.run(linear, images(), surrogate="self")


def test_only_the_first_ascent_to_pass_the_boundary_ends_there(monkeypatch):
    class Brightness(torch.nn.Module):
        def forward(self, x):
            passes.append(x)
            excess = 1000 * (x.mean((1, 2, 3)) - 129 / 255)
            return torch.stack([-excess, excess], 1)

    passes, grey, options = [], np.full((8, 8, 3), 128, np.uint8), ModelOptions()
    surrogates = Surrogates(["self"], TorchModel(Brightness(), options, "cpu"), options, "cpu")
    ball = Size("linf", "8/255").around(grey, space_of(grey))
    target = Target(ball, Answer(False), np.random.default_rng(0), 9, aim=Aim((0,)))
    target.access = Access(surrogates=surrogates)
    monkeypatch.setattr(white_box, "FIRST_STEPS", (20, 20))
    rounds = white_box.white_box(target)
    assert next(rounds).mean() > 129
    assert len(passes) == 3  # The clean input, the start, and one step.
    assert next(rounds).mean() > 129
    assert len(passes) == 3 + 20
