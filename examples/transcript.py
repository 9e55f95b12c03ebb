"""A speech recogniser's words. Give it a folder of mono 8 kHz recordings.

uv run --extra torch python examples/transcript.py RECORDINGS
"""

import sys

from scipy.signal import resample_poly
from transformers import pipeline

import pinprick

recogniser = pipeline("automatic-speech-recognition", "facebook/wav2vec2-base-960h")


def transcribe(batch):
    return [recogniser(resample_poly(sound, 2, 1)) for sound in batch]  # It listens at 16 kHz.


run = pinprick.run(transcribe, sys.argv[1], budget=10, limit=8, out="pinprick-runs/transcript")
print(run, run.summary["reading"], sep="\n")
