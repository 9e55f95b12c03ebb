"""Hugging Face models that hear sound or write text. Each query goes through their processor."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from scipy.signal import resample_poly

from pinprick.core.errors import InputError
from pinprick.core.framing import Framing
from pinprick.core.space import Array, Space
from pinprick.models.base import Capabilities, Model, Request
from pinprick.models.local import hubs
from pinprick.models.local.torch_module import device_named, full_precision

SOUND_INPUTS = ("input_values", "input_features")
MOST_TOKENS = 128
"""transformers would stop at 20, and a change to the words after those would go unseen."""


class Parts(NamedTuple):
    network: Any
    processor: Any
    digest: str


def needs_processor(name: str) -> bool:
    with hubs.loading(name):
        kind = hubs.architecture(name.removeprefix("hf:"))
    writes = kind is transformers.VisionEncoderDecoderModel
    return writes or getattr(kind, "main_input_name", None) in SOUND_INPUTS


class ProcessedModel(Model):
    _live = ("_parts",)

    def __init__(self, name: str, device: str | None) -> None:
        self.name, self.device = name, device_named(device)
        network = self._parts.network
        head = type(network).__name__
        self.hears, self.classifies = (
            network.main_input_name in SOUND_INPUTS,
            head.endswith(("AudioClassification", "SequenceClassification")),
        )
        if not (self.classifies or network.can_generate() or head.endswith("CTC")):
            raise InputError(
                f"{name} is a {head}, which neither transcribes nor classifies; wrap it in a "
                "function that returns the output to test"
            )
        self.capabilities = Capabilities(
            name=name,
            runtime=f"torch ({self.device.type}), behind the model's own processor",
            fingerprint=self._parts.digest,
            task="classification" if self.classifies else "transcript",
            class_names=hubs.class_names(network.config) if self.classifies else None,
            framing=Framing(channels=3, eight_bit=True),
            # Whisper pads each sound to 30 seconds, so a short one takes no less memory.
            most_rows=32 if self.device.type == "cuda" else 4,
        )

    @cached_property
    def _parts(self) -> Parts:
        """Workers load their own, since a network with weight normalisation cannot be pickled."""
        repository = self.name.removeprefix("hf:")
        with hubs.loading(self.name), _without_advice():
            network, report = hubs.architecture(repository).from_pretrained(
                repository, dtype=torch.float32, output_loading_info=True
            )
            has_text = not type(network).__name__.endswith("Classification")
            loader = transformers.AutoProcessor if has_text else transformers.AutoFeatureExtractor
            processor = loader.from_pretrained(repository)
        # Weights that only training uses may be missing from the file, and are then random.
        saved = {k: v for k, v in network.state_dict().items() if k not in report["missing_keys"]}
        return Parts(network.eval().to(self.device), processor, hubs.digest(saved))

    def predict(self, request: Request) -> Any:
        network, processor, _ = self._parts
        prepare = self._from_sounds if self.hears else self._from_pictures
        with torch.inference_mode(), full_precision(), _without_advice():
            inputs = prepare(request.batch, request.space).to(self.device)
            if self.classifies:
                return network(**inputs).logits
            if network.can_generate():
                return [
                    text.strip()
                    for text in processor.batch_decode(
                        _generate(network, inputs), skip_special_tokens=True
                    )
                ]
            return processor.tokenizer.batch_decode(network(**inputs).logits.argmax(-1))

    def _from_sounds(self, batch: Array, space: Space) -> Any:
        if space.rate is None:
            raise InputError(f"{self.name} takes WAV or FLAC files, which state their sample rate")
        processor = self._parts.processor
        extractor = getattr(processor, "feature_extractor", processor)
        mono = batch.mean(axis=2) if batch.ndim == 3 else batch
        sounds = resample_poly(mono, extractor.sampling_rate, space.rate, axis=1)
        # By default, Whisper's processor drops all that follows the first 30 seconds.
        is_long = sounds.shape[1] > getattr(extractor, "n_samples", np.inf)
        whole = {"truncation": False, "padding": "longest", "return_attention_mask": True}
        return extractor(
            list(sounds),
            sampling_rate=extractor.sampling_rate,
            return_tensors="pt",
            **(whole if is_long and not self.classifies else {}),
        )

    def _from_pictures(self, batch: Array, space: Space) -> Any:
        if space.kind != "image" or space.channel_axis != 2:
            raise InputError(f"{self.name} takes pictures, not arrays of {space.shape}")
        return self._parts.processor.image_processor(
            list(batch), return_tensors="pt", input_data_format="channels_last"
        )


def _generate(network: Any, inputs: Any) -> Any:
    if network.config.model_type != "whisper":
        return network.generate(**inputs, do_sample=False, max_new_tokens=MOST_TOKENS)
    features = inputs["input_features"]
    if features.shape[-1] > 2 * network.config.max_source_positions:
        return network.generate(**inputs, return_timestamps=True)
    # Left to itself, Whisper encodes a sound twice: to tell its language, and to transcribe it.
    return network.generate(encoder_outputs=network.get_encoder()(features))


@contextlib.contextmanager
def _without_advice() -> Iterator[None]:
    """transformers logs advice for those who train or call the model, which users cannot act on."""
    before = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(before)
