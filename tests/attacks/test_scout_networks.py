"""The scouts' written-out passes, against torch's."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import skimage
import timm
import torch
from torch.nn import functional

from pinprick.attacks.patterns import resized
from pinprick.surrogates.backbones import viewed
from pinprick.surrogates.networks import BRANCH_SHARE, Activations
from pinprick.surrogates.scouts import MobileNet, ResNet, mobilenet_graphs, resnet, resnet_graphs
from pinprick.surrogates.scouts.byte_graphs import ByteGraph, Maps, from_bytes
from pinprick.surrogates.smoothing import Damping
from pinprick.surrogates.views import View

SIZE = (96, 96)
VIEWS = [View(), View(((-0.8, 0.1, 0.05), (0.1, 0.8, -0.1)))]
ALONG = [("middle",), ("features",), ("logits",), ("middle", "features"), ("middle", "logits")]
PICTURES = torch.rand(2, 3, *SIZE, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(scripts := Path(__file__).parents[2] / "scripts")
    return lambda name: runpy.run_path(f"{scripts}/make_{name}_scout.py")


def give(layer, weights, name):
    layer.weight.data = torch.tensor(weights.filters(name)).view_as(layer.weight)
    layer.bias = torch.nn.Parameter(torch.tensor(weights.bias(name)))


@pytest.fixture
def torch_resnet(script):
    """The script's network, with the shipped weights."""
    network = script("resnet")["Network"](timm.create_model("resnet18").eval())
    for name, layer in network.named_modules():
        if name in resnet_graphs.WEIGHTS:
            give(layer, resnet_graphs.WEIGHTS, name)
    return network


@pytest.fixture
def torch_mobilenet(script):
    """timm's own network, with the shipped weights and the scout's smoothing."""
    made, weights = script("mobilenet"), mobilenet_graphs.WEIGHTS
    network = timm.create_model("mobilenetv3_large_100").eval()

    def smoothed(activation, name):
        steepness = mobilenet_graphs.SWISH_STEEPNESS
        if is_relu := isinstance(activation, torch.nn.ReLU):
            steepness = mobilenet_graphs.RELU_STEEPNESS / weights.spread(name)

        def forward(x):
            values = x.relu() if is_relu else functional.hardswish(x)
            slopes = (steepness * x + 0.5).clamp(0, 1)
            return values.detach() + (x - x.detach()) * slopes.detach()

        return forward

    for name, (layer, norm) in made["convolutions"](network).items():
        give(layer, weights, name)
        is_plain = isinstance(norm.act, torch.nn.Identity)
        norm.forward = norm.act.forward if is_plain else smoothed(norm.act, name)
    for name, block in made["blocks"](network).items():
        block.drop_path = Damping(BRANCH_SHARE)
        if f"{name}.squeeze" in weights:
            give(block.se.conv_reduce, weights, f"{name}.squeeze")
            give(block.se.conv_expand, weights, f"{name}.excite")
            block.se.gate.register_forward_hook(lambda _, __, gains: gains.detach())
    give(network.conv_head, weights, "hidden")
    give(network.classifier, weights, "head")
    network.act2.forward = smoothed(network.act2, "hidden")
    return network


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.detach().ravel())[0, 1]


def agreement(scout, exact_of, view, shape, along):
    """The least likeness of the activations to torch's, and that of a gradient."""
    picture = resized(skimage.data.astronaut()[:240, 80:416] / 255, shape)
    x = torch.tensor(picture, requires_grad=True)
    shown = viewed(x.permute(2, 0, 1)[None], view, SIZE).expand(-1, 3, -1, -1)
    exact, rng = exact_of(shown - 0.5)._asdict(), np.random.default_rng(0)
    seen, pullback = scout.look(picture, view, SIZE, along[-1])
    # Far from the size that any bytes were scaled for.
    slopes = {name: 1e-6 * rng.standard_normal(exact[name].shape, np.float32) for name in along}
    weights = [torch.tensor(slopes[name]) for name in along]
    (gradient,) = torch.autograd.grad([exact[name] for name in along], x, weights)
    values = min(likeness(getattr(seen, name), exact[name]) for name in along)
    return values, likeness(pullback(Activations(**slopes)), gradient)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("along", ALONG)
def test_the_resnets_bytes_give_what_floats_do(view, channels, along, torch_resnet):
    def exact(pictures):
        logits, _, maps = torch_resnet(pictures)
        middle, late = maps["blocks.5.second"][0], maps["blocks.6.second"][0]
        return Activations(middle.flatten(1), late.mean((1, 2)), logits[0])

    values, gradient = agreement(ResNet(), exact, view, (80, 112, channels), along)
    assert values > 0.95
    assert gradient > 0.6  # Rounding changes which entry wins a maximum, so this is rough.


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("along", ALONG)
def test_the_mobilenets_graphs_give_what_timm_does(view, channels, along, torch_mobilenet):
    def exact(pictures):
        network = torch_mobilenet
        middle = network.blocks[:5](network.bn1(network.conv_stem(255 * pictures)))
        late = network.blocks[5:](middle)
        logits = network.forward_head(late)
        return Activations(middle[0].flatten(1), late[0].mean((1, 2)), logits[0])

    values, gradient = agreement(MobileNet(), exact, view, (*SIZE, channels), along)
    assert values > 0.99
    assert gradient > (0.96 if view == View() else 0.9)  # It comes back as bytes.


@pytest.mark.parametrize(
    ("width", "stride", "together"), [(3, 1, 1), (3, 2, 1), (1, 2, 1), (7, 2, 1), (7, 2, 2)]
)
def test_a_transposed_convolution_in_bytes_is_torchs(width, stride, together):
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
    graph, unit = ByteGraph(), float(exact.abs().max()) / 120
    run = graph.runner({"y": graph.unconvolved(Maps("x", 1), filters, unit, stride, together).name})
    assert np.allclose(from_bytes(run(x=slopes)["y"], unit), exact, atol=3 * unit)


def test_without_ties_slopes_pass_back_through_the_pooling_as_in_torch():
    rng = np.random.default_rng(0)
    entries = rng.permutation(240).reshape(8, 10, 3).astype(np.uint8)
    slopes = rng.integers(100, 157, (4, 5, 3), np.uint8)
    x = torch.tensor(entries, dtype=torch.float32, requires_grad=True)
    maxima = functional.max_pool2d(x.movedim(2, 0), 3, 2, 1).movedim(0, 2)
    maxima.backward(torch.tensor(from_bytes(slopes, 1)))
    found = resnet._unpooled(slopes, maxima.detach().numpy().astype(np.uint8), entries)
    assert np.array_equal(from_bytes(found, 1), x.grad)


@pytest.mark.parametrize("scout", [ResNet(), MobileNet()], ids=lambda scout: scout.name)
@pytest.mark.parametrize(
    ("name", "classes"), [("chelsea", range(281, 286)), ("coffee", (504, 967, 968))]
)
def test_each_knows_imagenets_cats_and_cups(scout, name, classes):
    picture = resized(getattr(skimage.data, name)() / 255, (224, 224, 3))
    assert scout.look(picture, View(), (224, 224))[0].logits.argmax() in classes


def shapes(arrays):
    return {name: np.shape(array) for name, array in arrays.items()}


def test_the_resnets_script_makes_what_is_shipped(script, torch_resnet):
    made = script("resnet")
    arrays = made["rounded"](dict(torch_resnet.named_modules()), 6)
    arrays |= made["spreads"](torch_resnet, PICTURES - 0.5)
    assert shapes(arrays) == shapes(resnet_graphs.WEIGHTS.arrays)
    assert made["SOURCE"] == "resnet18.tv_in1k"


def test_the_mobilenets_script_makes_what_is_shipped(script):
    made, network = script("mobilenet"), timm.create_model("mobilenetv3_large_100").eval()
    arrays = made["rounded"](made["layers"](network), 6) | made["spreads"](network, PICTURES)
    assert shapes(arrays) == shapes(mobilenet_graphs.WEIGHTS.arrays)
    assert made["SOURCE"] == "mobilenetv3_large_100.ra_in1k"
