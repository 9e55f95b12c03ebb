"""`timm:` and `hf:` models: as ONNX on a CPU if that gives the same answers, else in torch."""

import importlib.metadata
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
import xxhash

from pinprick.data.images import Framing
from pinprick.errors import InputError
from pinprick.extras import require
from pinprick.models.base import Model
from pinprick.models.onnx_file import OnnxModel
from pinprick.settings import Inputs, Settings
from pinprick.space import Array, Space

RECIPE = 1
"""Raised whenever conversion changes, so that older cached graphs are passed over."""


@dataclass(frozen=True)
class Card:
    """What a hub says of a network, beyond its weights."""

    framing: Framing
    class_names: list[list[str]] | None
    weights: str
    """Their digest."""


class PublishedModel(Model):
    takes_floats = True

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(settings)
        self.name = name
        self.refuse_normalising()
        self.inner, card = _load(name, replace(settings, inputs=Inputs()))
        self.framing, self.class_names, self.fingerprint = (
            card.framing,
            card.class_names,
            card.weights,
        )
        self.runtime, self.concurrency = self.inner.runtime, self.inner.concurrency
        self.batch_size = self.inner.batch_size

    def call(self, batch: Array, space: Space) -> Any:
        if space.channels != 3 or len(space.extent) != 2:
            raise InputError(f"{self.name} takes colour pictures, not arrays of {space.shape}")
        if space.kind != "image" and not 0 <= space.low < space.high <= 1:
            raise InputError(
                f"{self.name} takes uint8, or floats in [0, 1], but the data's range is "
                f"{space.low:g} to {space.high:g}. It normalises its input itself."
            )
        if space.kind != "image" and space.channel_axis == 2:
            batch = batch.transpose(0, 3, 1, 2)
            space = replace(space, shape=batch.shape[1:], channel_axis=0)
        self.inner.crowded = self.crowded
        return self.inner.call(batch, space)


def _load(name: str, settings: Settings) -> tuple[Model, Card]:
    device = settings.execution.device
    # Importing torch takes seconds, so avoid it when a converted graph is at hand.
    surely_cpu = device == "cpu" or (device is None and not shutil.which("nvidia-smi"))
    revision = _revision(name)
    if surely_cpu and revision and (cached := _cached(_folder(name, revision), settings)):
        return cached

    require("torch", "torch")
    from pinprick.models import conversion, hubs, torch_module

    network, card = hubs.load(name)
    place = torch_module.device_named(device)
    if place.type == "cpu":
        folder = _folder(name, revision or card.weights)
        if not folder.exists():
            conversion.convert(network, card, folder)
        if cached := _cached(folder, settings):
            return cached
    execution = replace(settings.execution, device=str(place))
    return torch_module.TorchModel(network, replace(settings, execution=execution)), card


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


def _cached(folder: Path, settings: Settings) -> tuple[Model, Card] | None:
    try:
        card = msgspec.json.decode((folder / "card.json").read_bytes(), type=Card)
        model = OnnxModel(folder / "model.onnx", settings)
    except (OSError, msgspec.DecodeError, InputError):
        return None
    model.overlap_calls()
    return model, card
