"""Networks from timm and Hugging Face, with their own preprocessing."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import xxhash
from PIL import Image

from pinprick.core.errors import InputError, PinprickError, describe
from pinprick.core.extras import require
from pinprick.core.framing import Framing
from pinprick.core.labels import ClassNames
from pinprick.core.settings import Task
from pinprick.models.local import processors
from pinprick.models.local.card import Card

HEADS: dict[str, Task] = {
    "Classification": "classification",
    "ClassificationWithTeacher": "classification",
    "ObjectDetection": "detection",
    "DetrForSegmentation": "detection",  # Its masks belong to its boxes.
    "Segmentation": "segmentation",
    "DepthEstimation": "signal",
    "SuperResolution": "signal",
}
"""The task that each ending of a transformers class name stands for."""
PROBLEM_TYPES: dict[str, Task] = {
    "multi_label_classification": "multilabel",
    "regression": "regression",
}


class Normalised(torch.nn.Module):  # type: ignore[misc]
    """A network that takes RGB in [0, 1] and returns one tensor."""

    def __init__(
        self,
        network: Any,
        mean: Any,
        std: Any,
        bgr: bool = False,
        task: Task | None = None,
        processor: Any = None,
    ) -> None:
        super().__init__()
        self.network, self.bgr, self.task, self.processor = network, bgr, task, processor
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.as_tensor(values, dtype=torch.float32).view(-1, 1, 1))

    def normalise(self, x: Any) -> Any:
        return ((x.flip(1) if self.bgr else x) - self.mean) / self.std

    def forward(self, x: Any) -> Any:
        reply = self.network(self.normalise(x))
        if torch.is_tensor(reply):
            return reply
        if "pred_boxes" in reply:
            return _box_tables(self.processor, reply)
        if "masks_queries_logits" in reply:
            return _class_maps(reply.class_queries_logits, reply.masks_queries_logits)
        if self.task == "embedding":
            return reply.pooler_output.flatten(1)
        return reply[0].sigmoid() if self.task == "multilabel" else reply[0]


def load(name: str) -> tuple[Normalised, Card]:
    hub, _, repository = name.partition(":")
    with loading(name):
        network, card = (_timm if hub == "timm" else _transformers)(repository)
    return network.eval().requires_grad_(False), card


@contextlib.contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except PinprickError:
        raise
    except Exception as error:  # Hubs, networks and configurations all fail in their own ways.
        raise InputError(f"cannot load {name}: {describe(error)}") from error


def architecture(repository: str) -> Any:
    """The class that the weights were saved from: any other would get an untrained head."""
    transformers = require("transformers", "torch")
    transformers.utils.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(repository)
    return getattr(transformers, (config.architectures or [""])[0], transformers.AutoModel)


def _timm(name: str) -> tuple[Normalised, Card]:
    timm = require("timm", "torch")
    model = timm.create_model(name, pretrained=True)
    config = timm.data.resolve_model_data_config(model)
    channels, height, width = config["input_size"]
    resample = int(Image.Resampling[config["interpolation"].upper()])
    framing = Framing((height, width), channels, config["crop_pct"], config["crop_mode"], resample)
    names = model.pretrained_cfg.get("label_names")
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names, key=int)]
    if names:
        names = [[label] for label in names]
    elif subset := timm.data.infer_imagenet_subset(model):
        info = timm.data.ImageNetInfo(subset)
        names = [[info.label_name_to_description(synset), synset] for synset in info.label_names()]
    network = Normalised(model, config["mean"], config["std"])
    task: Task | None = None if model.num_classes else "embedding"
    return network, Card.of(framing, names, digest(network.state_dict()), task)


def _transformers(name: str) -> tuple[Normalised, Card]:
    model, report = architecture(name).from_pretrained(
        name, dtype=torch.float32, output_loading_info=True
    )
    config = model.config
    if model.main_input_name != "pixel_values":
        raise InputError(f"hf:{name} does not take pictures; wrap it in a function")
    head = next((task for end, task in HEADS.items() if type(model).__name__.endswith(end)), None)
    task = PROBLEM_TYPES.get(getattr(config, "problem_type", None) or "", head)
    processor, framing = processors.load(name), processors.framing(name)
    # A pooling layer that the file lacks has random weights.
    if not task and not report["missing_keys"] and _pools(model, framing):
        task = "embedding"
    network = Normalised(model, *processors.normalisation(name), task, processor)
    reduces = bool(getattr(processor, "do_reduce_labels", False))
    return network, Card.of(
        framing, class_names(config), digest(network.state_dict()), task, reduces
    )


def _pools(model: Any, framing: Framing) -> bool:
    """Whether a network without a head sums up a picture in one vector."""
    with torch.no_grad():
        return "pooler_output" in model(torch.zeros(1, 3, *framing.size)) if framing.size else False


def class_names(config: Any) -> ClassNames | None:
    names = [[config.id2label.get(index, "")] for index in range(len(config.id2label))]
    if all(re.fullmatch(r"LABEL_\d+", known[0]) for known in names):
        return None
    if len(names) == 1000 and names[0][0].startswith("tench"):
        synsets = require("timm", "torch").data.ImageNetInfo().label_names()
        return [[*known, synset] for known, synset in zip(names, synsets, strict=True)]
    return names


def _class_maps(class_logits: Any, mask_logits: Any) -> Any:
    """MaskFormer's queries as class probabilities at each pixel. Its last class is "nothing"."""
    weights = class_logits.softmax(-1)[..., :-1]
    maps = torch.einsum("bqc,bqhw->bchw", weights, mask_logits.sigmoid()) + 1e-30
    return maps / maps.sum(1, keepdim=True)


def _box_tables(processor: Any, reply: Any) -> Any:
    """For each picture, rows of corners (as shares of it), score and class, however faint."""
    found = processor.post_process_object_detection(reply, threshold=-1)
    columns = ([one["boxes"], one["scores"], one["labels"].to(one["boxes"])] for one in found)
    return torch.stack([torch.column_stack(parts) for parts in columns])


def digest(weights: Mapping[str, Any]) -> str:
    hashed = xxhash.xxh3_128()
    for tensor in weights.values():
        hashed.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return hashed.hexdigest()
