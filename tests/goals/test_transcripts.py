"""Transcripts fail by their word error rate."""

import numpy as np
import pytest

import pinprick

SOUNDS = np.random.default_rng(0).uniform(-0.3, 0.3, (8, 400)).astype(np.float32)
SOUNDS[:, 0] = -0.01


def run(changed, labels=None, wrap=str, **options):
    def transcribe(batch):
        return [wrap(changed if row[0] > 0 else f"please pay {row.size} euros") for row in batch]

    return pinprick.run(transcribe, SOUNDS, labels, eps=0.02, budget=30, **options)


def test_one_wrong_word_is_a_failure():
    found = run("please pay 900 euros", task="transcript")
    assert found.fooling_rate == 1
    assert {(s.answer, s.score) for s in found.samples} == {("please pay 900 euros", 0.25)}
    assert "word error rate 25%" in found.html


@pytest.mark.parametrize(
    ("changed", "tolerance", "rate"),
    [
        ("Please,  pay 400 euros.", None, 0),
        ("please pay 900 euros", "25%", 0),
        ("please say 900 euros", "25%", 1),
        ("", "0.9", 1),
    ],
)
def test_only_errors_beyond_the_tolerance_count(changed, tolerance, rate):
    assert run(changed, task="transcript", tolerance=tolerance).fooling_rate == rate


def test_a_change_toward_the_true_transcript_is_no_failure():
    truths = ["please pay 900 euros"] * 7 + ["hello"]
    found = run("please pay 900 euros", truths, task="transcript")
    assert (found.fooling_rate, found.summary["misclassified"]) == (0, 1)


def test_sentences_are_asked_about_unless_the_reply_names_them():
    with pytest.raises(pinprick.InputError, match="--task transcript"):
        pinprick.run(lambda b: [f"Pay {row[1]:.2f} euros now." for row in b], SOUNDS, eps=0.02)
    assert run("no", wrap=lambda text: {"text": text}).summary["task"] == "transcript"
