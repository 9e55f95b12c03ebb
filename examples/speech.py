"""A speech recogniser's logits. Give it a folder of mono 8 kHz recordings.

uv run --extra torch python examples/speech.py RECORDINGS
"""

import sys

import torch
from scipy.signal import resample_poly
from transformers import AutoModelForCTC

import pinprick

network = AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h").eval()


def logits(batch):
    sound = torch.from_numpy(resample_poly(batch, 2, 1, axis=1))  # It listens at 16 kHz.
    with torch.no_grad():
        return network((sound - sound.mean(1, keepdim=True)) / sound.std(1, keepdim=True)).logits


for attack in ("noise", "penetrative", "auto"):
    run = pinprick.run(
        logits, sys.argv[1], task="signal", attack=attack, eps=0.0005, budget=30, limit=3
    )
    print(f"{attack}: the logits change by {1 - run.summary['mean_score']:.1%}")
