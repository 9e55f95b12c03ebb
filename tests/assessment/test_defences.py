import numpy as np
from helpers import images, read_csv
from PIL import Image

import pinprick
from pinprick.assessment.defences import threshold


def sees_fine_detail(batch):
    """Right by brightness, unless any value is off the 4-bit grid."""
    bright = batch.mean(axis=(1, 2, 3)) > 128
    return (bright ^ (batch % 17 != 0).any(axis=(1, 2, 3))).astype(int)


def test_a_filter_that_undoes_every_attack_is_measured_and_advised():
    levels = np.repeat([68, 187], 12).astype(np.uint8)
    data = np.broadcast_to(levels[:, None, None, None], (24, 12, 16, 3)).copy()
    found = pinprick.assess(
        sees_fine_detail, data, (levels > 128).astype(int), eps="4/255", access="labels", budget=3
    ).figures
    bits = next(m for m in found.mitigations if m.name == "bits:4")
    assert (bits.clean_before, bits.clean_after) == (1, 1)
    assert [(e.before, e.after) for e in bits.attacked_afresh] == [(0, 1)]
    assert found.detector.false_alarms.count == 0
    assert found.detector.flagged["auto"].rate == 1
    check = next(m for m in found.mitigations if m.name == "check")
    assert check.attacked_afresh[0].after == 1
    assert bits.title in [advice.action for advice in found.advice if advice.gain == 1]


def test_a_filter_that_only_stops_stored_examples_is_not_advised():
    def checksum(batch):
        """Any change is a new coin toss."""
        return (batch.reshape(len(batch), -1).astype(int) @ np.arange(576) // 7 % 2).astype(int)

    found = pinprick.assess(checksum, images(20), eps="8/255", access="labels", budget=14).figures
    for mitigation in found.mitigations[:3]:
        assert mitigation.stored_examples_stopped.count > 0
        assert mitigation.attacked_afresh[0].after == 0
    assert all(advice.gain is None for advice in found.advice)


def test_the_threshold_gives_five_percent_false_alarms_on_new_inputs():
    draws = np.random.default_rng(0).random((4000, 40))
    assert 0.035 < np.mean([row[0] > threshold(list(row[1:])) for row in draws]) < 0.06
    assert threshold([1.0] * 18) is None


def test_examples_are_exported_under_their_true_labels():
    data, names = images(4), ["../up", "=sum"]
    labels = [names[n] for n in (data[:, 0, 0, 0] > 128).astype(int)]

    def model(batch):
        return [names[int(bright)] for bright in batch[:, 0, 0, 0] > 128]

    found = pinprick.assess(model, data, labels, eps="100/255", access="labels", budget=9, out="a")
    rows = read_csv("a/examples.csv")
    assert {path.name for path in (found.path / "examples").iterdir()} == {"%2E.%2Fup", "=sum"}
    assert len(rows) == len(list(found.path.glob("examples/*/*.png"))) >= 4
    for row in rows:
        truth = labels[int(row["original"])]
        assert row["label"].lstrip("'") == truth
        assert model(np.asarray(Image.open(found.path / row["file"]))[None]) != [truth]
