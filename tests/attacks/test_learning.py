"""What `lsdat` and `auto` are for: beating noise, and getting better as a run goes on."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import Recorder, constant, images, linear

import pinprick
from pinprick.attacks import donors
from pinprick.attacks.auto.tiles import tiles
from pinprick.surrogates import PUBLIC

FLAT = (128 + np.random.default_rng(0).integers(-2, 3, (60, 24, 24, 3))).astype(np.uint8)


def stripe_energy(batch):
    """How strongly each pixel's row repeats every five pixels or so."""
    rows = batch.mean(axis=3) - 128
    return np.abs(np.fft.rfft(rows, axis=2)[:, :, 4:6].mean(axis=1)).max(axis=1) / 24


def minds_stripes(batch):
    return stripe_energy(batch) > 4


def mean_queries(run):
    return np.mean([s.queries for s in run.samples])


def test_auto_learns_what_this_model_minds():
    learning, forgetting = (
        pinprick.run(minds_stripes, FLAT, param={"learn": learn}) for learn in (True, False)
    )
    assert pinprick.run(minds_stripes, FLAT[:10], attack="noise").fooling_rate == 0
    assert learning.fooling_rate > 2 * forgetting.fooling_rate
    assert mean_queries(learning) < 0.6 * mean_queries(forgetting)
    assert learning.summary["best_entries"][0]["source"].startswith("stripes period")


def test_a_saved_dictionary_helps_from_the_first_input():
    pinprick.run(minds_stripes, FLAT, out="first")
    cold, warm = (
        pinprick.run(minds_stripes, FLAT[:20], seed=1, lag=99, dictionary=d)
        for d in (None, "first")
    )
    assert mean_queries(warm) < 0.5 * mean_queries(cold)
    assert warm.summary["given"]["saved_dictionary"]


def test_lsdat_finds_the_universal_donor():
    pool = images(8, (24, 24, 3)) // 16 + 120
    pool[5] = 128
    pool[5, 3, 4] = 255

    def minds_one_pixel(batch):
        return batch[:, 3, 4].mean(axis=1) > 180

    options = {"attack": "lsdat", "donors": pool, "norm": "l2", "eps": 0.5}
    learning, random = (
        pinprick.run(minds_one_pixel, FLAT, param={"rule": "paper", "order": order}, **options)
        for order in ("dictionary", "random")
    )
    (best,) = learning.summary["best_entries"]
    assert (best["source"].split()[0], best["share"], learning.fooling_rate) == ("5", 1, 1)
    assert mean_queries(learning) < 0.5 * mean_queries(random)


def test_the_papers_rule_is_its_algorithm():
    (x, donor), recorder = images(2), Recorder(constant)
    pinprick.run(
        recorder,
        x[None],
        attack="lsdat",
        donors=donor[None],
        norm="l2",
        eps=20,
        param={"rule": "paper"},
    )
    own, other = (pinprick.decompose(image, tolerance=donors.TOLERANCE) for image in (x, donor))
    for row, share in zip(recorder.rows[2:4], (0.5, 1), strict=True):
        expected = own.low_rank + share * other.sparse + (1 - share) * own.sparse
        assert np.abs(row - expected.clip(0, 255)).max() < 0.51


def test_donors_of_the_inputs_own_class_are_passed_over():
    def fooled_by_anything(batch):
        return [0 if any(np.array_equal(row, x) for x in FLAT[:5]) else 1 for row in batch]

    np.savez("donors.npz", x=images(4), y=[0, 0, 1, 0])
    run = pinprick.run(fooled_by_anything, FLAT[:5], [0] * 5, attack="lsdat", donors="donors.npz")
    assert {entry["source"].split()[0] for entry in run.summary["best_entries"]} == {"2"}


def test_no_image_is_decomposed_twice(monkeypatch):
    seen, decompose = [], donors.decompose
    monkeypatch.setattr(
        donors,
        "decompose",
        lambda image, **k: seen.append(image.tobytes()) or decompose(image, **k),
    )
    pinprick.run(constant, images(12), attack="lsdat", budget=40)
    assert len(seen) == len(set(seen)) == 12


@pytest.mark.parametrize("norm", ["linf", "l2", "l0"])
def test_a_good_surrogate_saves_queries_whatever_its_classes(norm):
    torch.manual_seed(0)
    body = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 5, 2),
        torch.nn.Tanh(),
        torch.nn.AdaptiveAvgPool2d(2),
        torch.nn.Flatten(),
    )
    head = torch.nn.Linear(32, 3)
    surrogate = torch.nn.Sequential(body, head)
    data, eps = images(10, (24, 24, 3)), {"linf": "16/255", "l2": 2.5, "l0": "5%"}[norm]

    def model(batch):
        with torch.no_grad():
            return surrogate(torch.tensor(batch).permute(0, 3, 1, 2) / 255).argmax(1) + 7

    guided, alone = (
        pinprick.run(model, data, norm=norm, eps=eps, budget=5, surrogate=s)
        for s in (surrogate, None)
    )
    assert guided.fooling_rate >= alone.fooling_rate + 0.3
    assert (surrogate.training, head.weight.dtype) == (True, torch.float32)


def test_a_surrogate_disturbs_features_for_a_segmenter():
    surrogate = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Tanh())
    run = pinprick.run(lambda b: b[..., 0] > 128, images(2), surrogate=surrogate, budget=4)
    assert run.summary["complete"]
    assert run.summary["mean_score"] < 1


def test_a_surrogate_without_gradients_is_refused():
    with pytest.raises(pinprick.InputError, match="must have gradients"):
        pinprick.run(linear, images(), surrogate=linear)


def test_the_shipped_tiles_are_the_scripts_own_and_leave_the_test_models_out(monkeypatch):
    scripts = Path(__file__).parents[2] / "scripts"
    monkeypatch.syspath_prepend(scripts)
    textures, things = (runpy.run_path(f"{scripts}/train_{n}.py") for n in ("tiles", "thing_tiles"))
    made = {f"{f.form}-{f.team}-{n}": f.sides for f in textures["FAMILIES"] for n in range(f.count)}
    made |= {name: (recipe.side,) for name, recipe in things["recipes"]()}
    families = {*textures["TEAMS"], *things["FAMILIES"]}
    shipped = {name: tile for name, tile in tiles().items() if name.split("-")[1] in families}
    assert shipped.keys() == made.keys()
    assert all(len(tile) in made[name] for name, tile in shipped.items())
    trained_on = [source for source, _ in textures["NETWORKS"].values()] + [*things["NETWORKS"]]
    assert not [name for name in (*trained_on, *PUBLIC) if "resnet50" in name or "vit_base" in name]
    assert sum(tile.size for tile in tiles().values()) < 2_000_000
