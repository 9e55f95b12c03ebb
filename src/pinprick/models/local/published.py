"""`timm:` and `hf:` models: as ONNX on a CPU if that gives the same answers, else in torch."""

import importlib.metadata
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
import xxhash

from pinprick.core.errors import InputError
from pinprick.core.extras import require
from pinprick.core.optics import DetectorHints
from pinprick.core.settings import ModelOptions, refuse_unused
from pinprick.models.base import Model, Request, refuse_normalising
from pinprick.models.local.card import Card
from pinprick.models.local.onnx_file import OnnxModel, cores

RECIPE = 4
"""Raised whenever conversion changes, so that older cached graphs are passed over."""


def open_published(name: str, options: ModelOptions, device: str | None) -> Model:
    refuse_normalising(options, name)
    refuse_unused(options, "input_type input_shape", f"{name}, which states its own input")
    # Importing torch takes seconds, so avoid it when a converted graph is at hand.
    surely_cpu = device == "cpu" or (device is None and not shutil.which("nvidia-smi"))
    revision = _revision(name)
    if surely_cpu and revision and (cached := _cached(_folder(name, revision))):
        return PublishedModel(name, *cached)
    require("torch", "torch")
    if name.startswith("hf:"):
        require("transformers", "torch")
        from pinprick.models.local import processed

        if processed.needs_processor(name):
            return processed.ProcessedModel(name, device)
    return PublishedModel(name, *_load(name, revision, device))


class PublishedModel(Model):
    """A network that takes pictures and returns one tensor."""

    def __init__(self, name: str, inner: Model, card: Card) -> None:
        self.inner = inner
        self.capabilities = replace(
            self.inner.capabilities,
            name=name,
            reopenable=True,
            fingerprint=card.weights,
            task=card.task,
            class_names=card.class_names,
            skips_background=card.skips_background,
            detector=DetectorHints("xyxy" if card.task == "detection" else None),
            framing=card.framing,
            scales_pictures=False,
        )
        if isinstance(self.inner, OnnxModel):
            # These graphs are heavy, so two small calls at once keep every core busy.
            self.capabilities = replace(
                self.capabilities, batch_size=max(1, cores() // 2), concurrency=min(2, cores())
            )

    def predict(self, request: Request) -> Any:
        name, batch, space = self.capabilities.name, request.batch, request.space
        if space.channels != 3 or len(space.extent) != 2:
            raise InputError(f"{name} takes colour pictures, not arrays of {space.shape}")
        if space.kind != "image" and not 0 <= space.low < space.high <= 1:
            raise InputError(
                f"{name} takes uint8, or floats in [0, 1], but the data's range is "
                f"{space.low:g} to {space.high:g}. It normalises its input itself."
            )
        if space.kind != "image" and space.channel_axis == 2:
            batch = batch.transpose(0, 3, 1, 2)
            space = replace(space, shape=batch.shape[1:], channel_axis=0)
        reply = self.inner.predict(request._replace(batch=batch, space=space))
        return reply["y"] if isinstance(self.inner, OnnxModel) else reply


def _load(name: str, revision: str | None, device: str | None) -> tuple[Model, Card]:
    from pinprick.models.local import conversion, hubs, torch_module

    network, card = hubs.load(name)
    place = torch_module.device_named(device)
    in_torch = torch_module.TorchModel(network, ModelOptions(), str(place))
    if place.type == "cpu":
        # A local folder has no revision, and its settings can change without its weights.
        folder = _folder(name, revision or repr(card))
        if not folder.exists():
            conversion.convert(network, card, folder)
        if cached := _cached(folder):
            return cached
        runtime = f"torch on the CPU, because {conversion.obstacle(folder)}"
        in_torch.capabilities = replace(in_torch.capabilities, runtime=runtime)
    return in_torch, card


def _revision(name: str) -> str | None:
    """The hub commit that a name stands for, where that can be had without loading the model."""
    hub, _, repository = name.partition(":")
    if hub == "timm":
        named = repository.startswith("hf-hub:")
        repository = repository.removeprefix("hf-hub:") if named else f"timm/{repository}"
    if Path(repository).exists() or (repository.startswith("timm/") and "." not in repository):
        return None
    download = require("huggingface_hub", "torch").hf_hub_download
    try:
        return Path(download(repository, "config.json")).parent.name
    except Exception:  # Loading the model will say what is wrong.
        return None


def _folder(name: str, revision: str) -> Path:
    libraries = ("timm", "transformers", "torch", "onnxruntime")
    installed = [[d.version for d in importlib.metadata.distributions(name=n)] for n in libraries]
    key = xxhash.xxh3_128_hexdigest(repr((RECIPE, name, revision, installed)).encode())
    return platformdirs.user_cache_path("pinprick") / key


def _cached(folder: Path) -> tuple[Model, Card] | None:
    try:
        card = msgspec.json.decode((folder / "card.json").read_bytes(), type=Card)
        return OnnxModel(folder / "model.onnx", ModelOptions(), "cpu"), card
    except OSError, msgspec.DecodeError, InputError:
        return None
