"""Hugging Face models that hear sound, saved to folders so that nothing is downloaded."""

import json
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import soundfile
import torch
import transformers

import pinprick
from pinprick.core.settings import Settings
from pinprick.data import formats
from pinprick.models import open_model
from pinprick.models.base import Request

LETTERS = "abcdefgh"
WAV2VEC2 = {
    "conv_dim": [8, 8], "conv_kernel": [40, 20], "conv_stride": [20, 10], "hidden_size": 16,
    "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8,
    "num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 1,
}  # fmt: skip


def chirp(rate, seconds=0.25):
    """The same sound at any rate, since it fades at both ends and stays under 2 kHz."""
    time = np.arange(int(rate * seconds)) / rate
    fade = np.sin(np.pi * time / seconds) ** 2
    return (0.5 * fade * np.sin(2 * np.pi * 900 * time**2 / seconds)).astype(np.float32)


def opened():
    settings = Settings.of(device="cpu")
    return open_model("net", settings.model, settings.execution, settings.server)


def ask(model, sound, rate):
    soundfile.write("sound.wav", sound, rate, "FLOAT")
    loaded = formats.load("sound.wav", formats.Needs())
    return model.predict(Request(loaded.row[None], loaded.space))[0]


def save(network, extractor, tokenizer=None, tokens=()):
    network.eval().save_pretrained("net")
    extractor.save_pretrained("net")
    if tokenizer:
        Path("net/vocab.json").write_text(json.dumps({t: n for n, t in enumerate(tokens)}))
        Path("net/merges.txt").write_text("#version: 0.2\n")
        Path("net/tokenizer_config.json").write_text(json.dumps({"tokenizer_class": tokenizer}))
    return network


@pytest.fixture
def speller():
    torch.manual_seed(0)
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *LETTERS]
    config = transformers.Wav2Vec2Config(vocab_size=len(tokens), **WAV2VEC2)
    network, extractor = (
        transformers.Wav2Vec2ForCTC(config),
        transformers.Wav2Vec2FeatureExtractor(),
    )
    network.lm_head.bias.data[1:4] = -99
    return save(network, extractor, "Wav2Vec2CTCTokenizer", tokens)


def test_a_transcriber_gives_its_own_words_in_a_worker_too(speller):
    expected = transformers.pipeline("automatic-speech-recognition", "net")(chirp(16000))["text"]
    assert len(set(expected)) > 2
    assert ask(opened(), chirp(16000), 16000) == expected
    assert ask(cloudpickle.loads(cloudpickle.dumps(opened())), chirp(16000), 16000) == expected


def test_a_transcriber_is_tested_and_verified_by_its_name(speller):
    soundfile.write("sound.wav", chirp(8000), 8000)
    run = pinprick.run("net", "sound.wav", eps=0.1, budget=5, tolerance="10%", out="run")
    assert "word error rate against the clean transcript rising by" in run.summary["reading"]
    assert run.fooling_rate == 1
    assert pinprick.verify(run).confirmed == 1
    with pytest.raises(pinprick.InputError, match="state their sample rate"):
        pinprick.run("net", chirp(8000)[None], eps=0.1)


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44100, 2)])
def test_sound_is_mixed_down_and_resampled(rate, channels):
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(id2label={0: "yes", 1: "no"}, **WAV2VEC2)
    extractor = transformers.Wav2Vec2FeatureExtractor()
    network = save(transformers.Wav2Vec2ForSequenceClassification(config), extractor)
    with torch.no_grad():
        expected = network(**extractor(chirp(16000), sampling_rate=16000, return_tensors="pt"))
    sound = chirp(rate) if channels == 1 else np.column_stack([0 * chirp(rate), chirp(rate)])
    model = opened()
    assert model.capabilities.class_names == [["yes"], ["no"]]
    assert ask(model, sound, rate).numpy() == pytest.approx(expected.logits[0].numpy(), rel=0.01)


@pytest.mark.parametrize("seconds", [0.5, 2.5])
def test_whisper_hears_all_of_a_sound(seconds):
    torch.manual_seed(0)
    tokens = [*LETTERS, "<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>"]
    end, start, no_times = range(len(LETTERS), len(tokens))
    ids = {"pad_token_id": end, "eos_token_id": end, "decoder_start_token_id": start}
    config = transformers.WhisperConfig(
        vocab_size=len(tokens) + 2, d_model=8, max_source_positions=50, max_target_positions=12,
        encoder_layers=1, encoder_attention_heads=1, encoder_ffn_dim=8, init_std=1.0,
        decoder_layers=1, decoder_attention_heads=1, decoder_ffn_dim=8, bos_token_id=end, **ids,
    )  # fmt: skip
    network = transformers.WhisperForConditionalGeneration(config)
    network.generation_config = transformers.GenerationConfig(
        max_length=12, no_timestamps_token_id=no_times, suppress_tokens=[start, no_times], **ids
    )
    save(network, transformers.WhisperFeatureExtractor(chunk_length=1), "WhisperTokenizer", tokens)
    recogniser = transformers.pipeline("automatic-speech-recognition", "net")
    sound, greedy = chirp(16000, seconds), {"num_beams": 1, "max_new_tokens": None}
    expected = recogniser(sound, return_timestamps=seconds > 1, generate_kwargs=greedy)["text"]
    assert expected
    assert ask(opened(), sound, 16000) == expected
