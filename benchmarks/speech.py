"""Word error rates of two speech recognisers under `auto` and under noise of the same size.

    uv run --group benchmarks python benchmarks/speech.py DIGITS_DIR [wav2vec2 whisper]

The folder holds the Free Spoken Digit Dataset's test split, listed in labels.csv.
"""

import functools
import random
import re
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers
from scipy.signal import resample_poly
from shared import WORK, chosen, fooled, heading, listed, measure, rate, row

from pinprick.goals.transcripts import word_error_rate
from pinprick.numerics.rates import mcnemar

COUNT = 50
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def wav2vec2():
    name = "facebook/wav2vec2-base-960h"
    processor = transformers.AutoProcessor.from_pretrained(name)
    network = transformers.AutoModelForCTC.from_pretrained(name)

    def transcribe(sound):
        inputs = processor(sound, sampling_rate=16_000, return_tensors="pt")
        return processor.decode(network(**inputs).logits[0].argmax(-1))

    return transcribe


def whisper():
    """It is told to expect English, and its "7" counts as "seven"."""
    name = "openai/whisper-tiny"
    processor = transformers.AutoProcessor.from_pretrained(name)
    network = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)

    def transcribe(sound):
        inputs = processor(sound, sampling_rate=16_000, return_tensors="pt")
        (tokens,) = network.generate(**inputs, language="en", max_new_tokens=8)
        text = processor.decode(tokens, skip_special_tokens=True)
        return re.sub(r"\d", lambda digit: f" {WORDS[int(digit[0])]} ", text).strip()

    return transcribe


def as_model(load):
    """Both networks are deterministic, so a sound that was heard before is not worked out again."""
    transcribe = torch.inference_mode()(load())

    @functools.cache
    def heard(samples):
        return transcribe(resample_poly(np.frombuffer(samples, np.float32), 2, 1))

    @functools.wraps(load)
    def model(batch):
        return [heard(sound.tobytes()) for sound in batch]

    return model


def heard_right(model, folder):
    """A listing of the first recordings, in a random order, that are transcribed without error."""
    if not (path := WORK / f"{model.__name__}.csv").exists():
        recordings, lines = listed(folder / "labels.csv"), ["file,label"]
        random.Random(0).shuffle(recordings)
        for file, digit in recordings:
            (text,) = model([soundfile.read(folder / file, dtype="float32")[0]])
            if not word_error_rate(WORDS[int(digit)], text):
                lines.append(f"{(folder / file).resolve()},{WORDS[int(digit)]}")
            if len(lines) > COUNT:
                break
        WORK.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines))
    return path


def compare(load, folder, sizes, budget):
    model = as_model(load)
    data = heard_right(model, folder)
    columns = (f"{attack}: {cell}" for attack in ("noise", "auto") for cell in ("misheard", "WER"))
    heading(f"{load.__name__}, {budget} queries", "n", *columns, "Paired")
    for eps in sizes:
        cells, outcomes = [], []
        for attack in ("noise", "auto"):
            run = measure(model, data, task="transcript", attack=attack, eps=eps, budget=budget)
            outcomes.append(fooled(run, budget))
            errors = [sample.score or 0 for sample in run.samples if sample.attacked]
            cells += [rate(outcomes[-1]), f"{100 * np.mean(errors):.0f}"]
        noise, auto = ({name for name, fell in found.items() if fell} for found in outcomes)
        wins, losses = len(auto - noise), len(noise - auto)
        paired = f"+{wins} -{losses}, p = {mcnemar(wins, losses):.2g}"
        row(f"Linf {eps}", len(errors), *cells, paired)


CASES = {
    "wav2vec2": (wav2vec2, (0.0005, 0.002, 0.008), 10),
    "whisper": (whisper, (0.002, 0.008), 5),
}

if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    for name in chosen(CASES, sys.argv[2:]):
        load, sizes, budget = CASES[name]
        compare(load, Path(sys.argv[1]), sizes, budget)
