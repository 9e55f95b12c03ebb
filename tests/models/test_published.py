"""timm and Hugging Face models, saved to folders so that nothing is downloaded."""

import json

import numpy as np
import pytest
import timm
import torch
import transformers
from helpers import images, write_images
from PIL import Image
from safetensors.torch import save_file

import pinprick
from pinprick.models import open_model
from pinprick.settings import Settings
from pinprick.space import space_of

(PHOTO,) = images(1, (50, 70, 3))


def answer(name):
    model = open_model(name, Settings.of(device="cpu"))
    row = model.framing.apply(PHOTO)
    return model, model.ask(row[None].copy(), space_of(row))[0]


@pytest.fixture
def timm_model(tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=3, zero_init_last=False).eval()
    config = {
        "input_size": [3, 32, 32],
        "crop_pct": 0.8,
        "mean": [0.3, 0.5, 0.7],
        "std": [0.2] * 3,
        "interpolation": "bicubic",
    }
    (tmp_path / "net").mkdir()
    save_file(network.state_dict(), "net/model.safetensors")
    card = {
        "architecture": "test_resnet",
        "num_classes": 3,
        "label_names": ["ant", "bee", "cat"],
        "pretrained_cfg": config,
    }
    (tmp_path / "net/config.json").write_text(json.dumps(card))
    with torch.no_grad():
        expected = network(timm.data.create_transform(**config)(Image.fromarray(PHOTO))[None])[0]
    return f"timm:local-dir:{tmp_path / 'net'}", expected.numpy()


def test_timm_is_converted_once_and_gives_its_own_answers(timm_model, monkeypatch):
    name, expected = timm_model
    model, found = answer(name)
    assert (model.runtime, model.class_names) == ("ONNX Runtime", [["ant"], ["bee"], ["cat"]])
    assert found == pytest.approx(expected, abs=1e-4)
    monkeypatch.delattr("torch.onnx.export")
    assert answer(name)[0].runtime == "ONNX Runtime"


def test_an_unfaithful_conversion_is_not_used(timm_model, monkeypatch):
    name, expected = timm_model
    export = torch.onnx.export
    monkeypatch.setattr(
        "torch.onnx.export",
        lambda net, *a, **k: export(torch.nn.Sequential(net, torch.nn.Softmax(1)).eval(), *a, **k),
    )
    model, found = answer(name)
    assert model.runtime == "torch (cpu)"
    assert found == pytest.approx(expected, abs=1e-4)


def test_normalised_floats_are_refused(timm_model):
    with pytest.raises(pinprick.InputError, match="normalises its input itself"):
        pinprick.run(timm_model[0], np.random.default_rng(0).normal(size=(2, 3, 32, 32)), eps=0.1)


@pytest.mark.parametrize(
    ("processor", "options"),
    [
        ("ViTImageProcessor", {"size": {"height": 32, "width": 32}}),
        ("ConvNextImageProcessor", {"size": {"shortest_edge": 32}}),
        (
            "MobileViTImageProcessor",
            {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}},
        ),
    ],
)
def test_hugging_face_gives_its_own_answers(processor, options, tmp_path):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4], depths=[1], id2label={0: "ant", 1: "bee"}
    )
    network, processor = (
        transformers.ResNetForImageClassification(config).eval(),
        getattr(transformers, processor)(**options),
    )
    network.save_pretrained("net")
    processor.save_pretrained("net")
    with torch.no_grad():
        expected = (
            network(**processor(Image.fromarray(PHOTO), return_tensors="pt")).logits[0].numpy()
        )
    model, found = answer(f"hf:{tmp_path / 'net'}")
    assert model.class_names == [["ant"], ["bee"]]
    assert found == pytest.approx(expected, abs=5e-3)


def test_a_hub_model_serves_as_a_surrogate(timm_model, tmp_path):
    name = timm_model[0]
    run = pinprick.run(name, write_images(tmp_path / "data", [PHOTO]), surrogate=name, budget=2)
    assert run.summary["complete"]
    assert run.summary["given"]["surrogates"] == [name]
