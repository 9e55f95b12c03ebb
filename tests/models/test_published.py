"""timm and Hugging Face models, saved to folders so that nothing is downloaded."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
from helpers import images, write_images
from PIL import Image
from safetensors.torch import save_file

import pinprick
from pinprick.core.settings import Settings
from pinprick.core.space import space_of
from pinprick.models import open_model
from pinprick.models.base import Request
from pinprick.models.local.hubs import Normalised
from pinprick.models.local.paths import hub_name

(PHOTO,) = images(1, (50, 70, 3))


def answer(name):
    settings = Settings.of(device="cpu")
    model = open_model(name, settings.model, settings.execution, settings.server)
    row = model.capabilities.framing.apply(PHOTO)
    return model.capabilities, np.asarray(
        model.predict(Request(row[None].copy(), space_of(row)))[0]
    )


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
    assert model.class_names == [["ant"], ["bee"], ["cat"]]
    assert found == pytest.approx(expected, abs=1e-4)
    monkeypatch.delattr("torch.onnx.export")
    assert answer(name)[0].runtime == model.runtime == "ONNX Runtime, CPUExecutionProvider"


def test_an_unfaithful_conversion_is_not_used(timm_model, monkeypatch):
    name, expected = timm_model
    export = torch.onnx.export
    monkeypatch.setattr(
        "torch.onnx.export",
        lambda net, *a, **k: export(torch.nn.Sequential(net, torch.nn.Softmax(1)).eval(), *a, **k),
    )
    model, found = answer(name)
    assert model.runtime == "torch on the CPU, because its ONNX copy gave other answers"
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
        ("EfficientNetImageProcessor", {"size": {"height": 32, "width": 32}, "include_top": True}),
        (
            "PoolFormerImageProcessor",
            {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}},
        ),
        (
            "LevitImageProcessor",
            {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}},
        ),
        ("DetrImageProcessor", {"size": {"shortest_edge": 32, "longest_edge": 60}}),
        (
            "DPTImageProcessor",
            {
                "size": {"height": 32, "width": 32},
                "keep_aspect_ratio": True,
                "ensure_multiple_of": 8,
            },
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
            network(pixels := processor(Image.fromarray(PHOTO), return_tensors="pt").pixel_values)
            .logits[0]
            .numpy()
        )
    model, found = answer(f"hf:{tmp_path / 'net'}")
    assert model.framing.apply(PHOTO).shape[:2] == pixels.shape[2:]
    assert model.class_names == [["ant"], ["bee"]]
    assert found == pytest.approx(expected, abs=5e-3)


def test_a_hub_model_serves_as_a_surrogate(timm_model, tmp_path):
    name = timm_model[0]
    run = pinprick.run(name, write_images(tmp_path / "data", [PHOTO]), surrogate=name, budget=2)
    assert run.summary["complete"]
    assert run.summary["given"]["surrogates"] == [name]


def save_with_processor(network, processor):
    network.eval().save_pretrained("net")
    processor.save_pretrained("net")
    return f"hf:{Path('net').resolve()}"


def test_a_multi_label_configuration_is_read_as_tags():
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        embedding_size=4,
        hidden_sizes=[4],
        depths=[1],
        num_labels=3,
        problem_type="multi_label_classification",
    )
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    name = save_with_processor(transformers.ResNetForImageClassification(config), processor)
    assert "3 tags, each on above 0.5" in pinprick.run(name, [PHOTO], budget=1).summary["reading"]


def test_a_backbone_gives_its_embedding_unless_its_pooling_would_be_random():
    torch.manual_seed(0)
    config = transformers.ViTConfig(
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        image_size=32,
    )
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    name = save_with_processor(network := transformers.ViTModel(config), processor)
    expected = network(**processor(PHOTO, return_tensors="pt")).pooler_output[0].detach().numpy()
    assert answer(name)[1] == pytest.approx(expected, abs=5e-3)
    assert pinprick.run(name, [PHOTO], budget=1).summary["task"] == "embedding"
    name = save_with_processor(transformers.ViTModel(config, add_pooling_layer=False), processor)
    assert answer(name)[1].shape == (5, 8)


def test_masks_follow_a_processor_that_drops_the_background():
    config = transformers.SegformerConfig(
        num_encoder_blocks=1, depths=[1], sr_ratios=[1], hidden_sizes=[4], patch_sizes=[3],
        strides=[4], num_attention_heads=[1], mlp_ratios=[1], decoder_hidden_size=4, num_labels=3,
    )  # fmt: skip
    network = transformers.SegformerForSemanticSegmentation(config)
    network.decode_head.classifier.bias.data = torch.tensor([0.0, 99.0, 0.0])
    processor = transformers.SegformerImageProcessor(
        size={"height": 32, "width": 32}, do_reduce_labels=True
    )
    mask = np.pad(np.full((40, 60), 2), 5)  # The model's class 1, on a background.
    run = pinprick.run(save_with_processor(network, processor), [PHOTO], masks=[mask], budget=0)
    assert run.samples[0].score_clean == 1


def test_mask2former_is_read_as_its_processor_reads_it():
    torch.manual_seed(0)
    reply = transformers.utils.ModelOutput(
        class_queries_logits=torch.randn(1, 5, 4) * 3,
        masks_queries_logits=torch.randn(1, 5, 384, 384) * 3,
    )
    (expected,) = transformers.Mask2FormerImageProcessor().post_process_semantic_segmentation(reply)
    maps = Normalised(lambda x: reply, 0, 1)(torch.zeros(1, 3, 8, 8))
    assert (maps[0].argmax(0) == expected).float().mean() > 0.9999
    assert torch.allclose(maps.sum(1), torch.ones(1))


def test_a_folder_is_loaded_by_the_library_that_saved_it(timm_model):
    assert answer("net")[1] == pytest.approx(timm_model[1], abs=1e-4)
    assert answer("hf:net")[0].name == timm_model[0]


def test_a_timm_repository_on_the_hub_is_loaded_by_timm():
    assert hub_name("hf:timm/resnet18.a1_in1k") == "timm:hf-hub:timm/resnet18.a1_in1k"


@pytest.mark.parametrize("family", ["GLPN", "Swin2SR"])
def test_networks_that_return_a_picture_of_any_size(family):
    torch.manual_seed(0)
    if family == "GLPN":
        ones = dict.fromkeys(("depths", "sr_ratios", "num_attention_heads", "mlp_ratios"), [1] * 4)
        config = transformers.GLPNConfig(hidden_sizes=[4] * 4, decoder_hidden_size=4, **ones)
        network = transformers.GLPNForDepthEstimation(config)
    else:
        config = transformers.Swin2SRConfig(embed_dim=4, depths=[1], num_heads=[1])
        network = transformers.Swin2SRForImageSuperResolution(config)
    processor = getattr(transformers, f"{family}ImageProcessor")()
    save_with_processor(network, processor)
    with torch.no_grad():
        expected = network(**processor(Image.fromarray(PHOTO), return_tensors="pt"))[0][0].numpy()
    model, found = answer("net")
    assert found == pytest.approx(expected, abs=float(np.ptp(expected)) / 100)
    assert model.task == "signal"
    assert "because its pictures vary in size" in model.runtime
