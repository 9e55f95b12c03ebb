"""Networks from timm and Hugging Face, with their own preprocessing."""

import re
from typing import Any

import torch
import xxhash
from PIL import Image

from pinprick.data.images import Framing
from pinprick.errors import InputError, PinprickError, describe
from pinprick.extras import require
from pinprick.models.published import Card


class Normalised(torch.nn.Module):  # type: ignore[misc]
    """A network that takes RGB in [0, 1] and returns one tensor."""

    def __init__(self, network: Any, mean: Any, std: Any, bgr: bool = False) -> None:
        super().__init__()
        self.network, self.bgr = network, bgr
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, torch.as_tensor(values, dtype=torch.float32).view(-1, 1, 1))

    def normalise(self, x: Any) -> Any:
        return ((x.flip(1) if self.bgr else x) - self.mean) / self.std

    def forward(self, x: Any) -> Any:
        reply = self.network(self.normalise(x))
        return reply if torch.is_tensor(reply) else reply[0]


def load(name: str) -> tuple[Normalised, Card]:
    hub, _, repository = name.partition(":")
    try:
        network, framing, names = (_timm if hub == "timm" else _transformers)(repository)
    except PinprickError:
        raise
    except Exception as error:  # Hubs, networks and configurations all fail in their own ways.
        raise InputError(f"cannot load {name}: {describe(error)}") from error
    digest = xxhash.xxh3_128()
    for tensor in network.state_dict().values():
        digest.update(tensor.contiguous().view(-1).view(torch.uint8).numpy())
    return network.eval().requires_grad_(False), Card(framing, names, digest.hexdigest())


def _timm(name: str) -> tuple[Normalised, Framing, list[list[str]] | None]:
    timm = require("timm", "torch")
    network = timm.create_model(name, pretrained=True)
    config = timm.data.resolve_model_data_config(network)
    channels, height, width = config["input_size"]
    resample = Image.Resampling[config["interpolation"].upper()]
    framing = Framing(
        (height, width), channels, config["crop_pct"], config["crop_mode"], int(resample)
    )
    names = network.pretrained_cfg.get("label_names")
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names, key=int)]
    if names:
        names = [[label] for label in names]
    elif subset := timm.data.infer_imagenet_subset(network):
        info = timm.data.ImageNetInfo(subset)
        names = [[info.label_name_to_description(synset), synset] for synset in info.label_names()]
    return Normalised(network, config["mean"], config["std"]), framing, names


def _transformers(name: str) -> tuple[Normalised, Framing, list[list[str]] | None]:
    transformers = require("transformers", "torch")
    transformers.utils.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(name)
    # The class that the weights were saved from: any other would get an untrained head.
    architecture = getattr(transformers, (config.architectures or [""])[0], transformers.AutoModel)
    network = architecture.from_pretrained(name, dtype=torch.float32)
    if network.main_input_name != "pixel_values":
        raise InputError(f"hf:{name} does not take pictures; wrap it in a function")
    processor = transformers.AutoImageProcessor.from_pretrained(name)

    def setting(switch: str, key: str, otherwise: Any) -> Any:
        return getattr(processor, key) if getattr(processor, switch, False) else otherwise

    scale = 255 * setting("do_rescale", "rescale_factor", 1)
    mean = torch.tensor(setting("do_normalize", "image_mean", 0.0)) / scale
    std = torch.tensor(setting("do_normalize", "image_std", 1.0)) / scale
    bgr = bool(getattr(processor, "do_flip_channel_order", False))
    names = [[config.id2label[index]] for index in range(len(config.id2label))]
    if all(re.fullmatch(r"LABEL_\d+", known[0]) for known in names):
        names = []
    elif len(names) == 1000 and names[0][0].startswith("tench"):
        synsets = require("timm", "torch").data.ImageNetInfo().label_names()
        names = [[*known, synset] for known, synset in zip(names, synsets, strict=True)]
    return Normalised(network, mean, std, bgr), _framing(processor), names or None


def _framing(processor: Any) -> Framing:
    size, resample = dict(processor.size), int(processor.resample)
    crop = dict(processor.crop_size) if getattr(processor, "do_center_crop", False) else None
    cropped = (crop["height"], crop["width"]) if crop else None
    if size.get("height"):
        share = cropped[0] / size["height"] if cropped else 1.0
        return Framing(cropped or (size["height"], size["width"]), 3, share, "squash", resample)
    edge = size["shortest_edge"]
    if cropped:
        return Framing(cropped, 3, cropped[0] / edge, "center", resample)
    if edge < 384 and (share := getattr(processor, "crop_pct", None)):
        return Framing((edge, edge), 3, share, "center", resample)
    return Framing((edge, edge), 3, 1.0, "squash", resample)
