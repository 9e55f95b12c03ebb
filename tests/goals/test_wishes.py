"""What users can say about which failure matters."""

from pathlib import Path

import numpy as np
import pytest
from helpers import Recorder, brightness_map, images, linear, linear_labels, results, write_images

import pinprick
from pinprick.cli import main

DATA = images(24)
LABELS = linear_labels(DATA)
NAMES = ["ant", "bee", "cat"]
WEIGHTS = np.random.default_rng(0).integers(-9, 10, (576, 32))


def run(model=linear, labels=LABELS, **options):
    return pinprick.run(model, DATA, labels, **{"classes": NAMES, "eps": "40/255"} | options)


def examples(run):
    fooled = [s for s in run.samples if s.status == "fooled"]
    assert fooled
    return np.array([int(s.id) for s in fooled]), np.stack([run.example(s) for s in fooled])


def embed(batch):
    return (batch.reshape(len(batch), -1).astype(np.int64) - 128) @ WEIGHTS / 1000


def cosines(first, second):
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


@pytest.mark.parametrize("chosen", ["bee", 1, ["BEE"]])
def test_only_class_chooses_inputs_before_the_limit_and_before_any_query(chosen):
    found = run(only_class=chosen, limit=4)
    assert [s.label_name for s in found.samples] == ["bee"] * 4
    assert found.summary["queries_by_purpose"]["clean"] == 4


def test_without_labels_only_class_goes_by_the_clean_answer():
    found = run(labels=None, only_class=["ant", "cat"])
    assert [s.attacked for s in found.samples] == (LABELS != 1).tolist()


@pytest.mark.parametrize("sees", ["labels", "scores"])
def test_only_the_target_counts(sees):
    found = run(target="cat", sees=sees)
    assert set(linear_labels(examples(found)[1])) == {2}
    assert [s.status == "skipped" for s in found.samples] == (LABELS == 2).tolist()
    assert found.summary["clean_accuracy"] == 1
    assert pinprick.verify(found, linear).all_confirmed


def test_each_input_may_have_its_own_target(tmp_path):
    targets = (LABELS + 1) % 3
    write_images(tmp_path, DATA)
    lines = [f"{n}.png,{NAMES[LABELS[n]]},{NAMES[targets[n]]}" for n in range(24)]
    Path("list.csv").write_text("\n".join(["file,label,target", *lines]))
    listed = pinprick.run(linear, "list.csv", classes=NAMES, eps="40/255")
    assert {(s.answer - s.label) % 3 for s in listed.samples if s.example} == {1}
    numbers, found = examples(run(target=targets))
    assert (linear_labels(found) == targets[numbers]).all()


def test_a_refusal_is_no_failure():
    def cautious(batch):
        scores = np.sort(linear(batch))
        unsure = scores[:, -1] - scores[:, -2] < 3
        return [
            "unsure" if u else int(k) for u, k in zip(unsure, linear_labels(batch), strict=True)
        ]

    found = run(cautious, None, abstain="unsure")
    assert "unsure" not in cautious(examples(found)[1])
    assert [s.status == "skipped" for s in found.samples] == [a == "unsure" for a in cautious(DATA)]


def test_top_k():
    second_best = np.argsort(linear(DATA))[:, 1]
    found = run(labels=second_best, top_k=2)
    numbers, changed = examples(found)
    assert found.summary["clean_accuracy"] == 1
    assert (linear(changed).argmin(axis=1) == second_best[numbers]).all()


def test_results_are_given_by_class():
    wrong = np.where(np.arange(24) == np.argmax(LABELS == 0), 1, LABELS)
    found = run(labels=wrong, eps="4/255", budget=10)
    bees = [s for s in found.samples if s.label_name == "bee"]
    result = found.summary["by_class"]["bee"]
    assert list(found.summary["by_class"]) == NAMES
    assert (result["inputs"], result["attacked"]) == (len(bees), len(bees) - 1)
    assert result["fooled"] == sum(s.status == "fooled" for s in bees)
    assert result["recall"] == 1 - 1 / len(bees)


def test_the_users_goal_gets_raw_outputs():
    def model(batch):
        return [{"price": price, "currency": "EUR"} for price in linear(batch)[:, 0].tolist()]

    found = pinprick.run(model, DATA, goal=lambda clean, new: new["price"] < clean["price"] - 3)
    numbers, changed = examples(found)
    assert (linear(changed)[:, 0] < linear(DATA)[numbers, 0] - 3).all()


def test_a_goal_in_a_file_is_verified_only_while_it_is_unchanged():
    code = "from helpers import linear\ndef failed(clean, new): return new[0] > clean[0] + 3\n"
    Path("m.py").write_text(code)
    Path("g.py").write_text(code)
    np.save("x.npy", DATA)
    assert main(["run", "m.py:linear", "x.npy", "--goal", "g.py:failed", "--out", "run"]) == 0
    assert (pinprick.Run("run").fooling_rate > 0, main(["verify", "run"])) == (True, 0)
    Path("g.py").write_text(code + "# edited")
    assert (main(["verify", "run"]), main(["verify", "run", "--goal", "g.py:failed"])) == (2, 0)


def test_a_goal_must_give_a_verdict():
    with pytest.raises(pinprick.InputError, match="True or False"):
        pinprick.run(linear, DATA, goal=lambda clean, new: None)


def test_a_chosen_tag():
    clean = linear(DATA) > 0
    numbers, changed = examples(run(labels=None, task="multilabel", only_class="bee"))
    assert ((linear(changed) > 0)[:, 1] != clean[numbers, 1]).all()
    turned_on = run(labels=None, task="multilabel", target="cat")
    assert (linear(examples(turned_on)[1])[:, 2] > 0).all()
    assert [s.status == "skipped" for s in turned_on.samples] == clean[:, 2].tolist()


def test_a_tag_that_was_wrong_cannot_fail():
    truth = linear(DATA) > 0
    truth[:, :2] ^= True
    found = run(labels=truth)
    numbers, changed = examples(found)
    assert ((linear(changed) > 0)[:, 2] != truth[numbers, 2]).all()
    assert (found.summary["task"], list(found.summary["by_class"])) == ("multilabel", ["cat"])


@pytest.mark.parametrize(("tolerance", "expected"), [(7.9, 1), (8.1, 0), ("5%", 1), ("25%", 0)])
def test_a_regression_fails_beyond_its_tolerance(tolerance, expected):
    found = pinprick.run(lambda b: b[:, 0, 0] / 1.0, DATA.clip(50, 150), tolerance=tolerance)
    assert (found.fooling_rate, found.summary["inconclusive"]) == (expected, None)
    assert ("and under attack" in found.html) == bool(expected)


def test_an_embedding_is_not_fooled_by_being_rescaled():
    def rescaled(batch):
        return embed(DATA[:1]) * (1 + 9 * (batch != DATA[0]).mean(axis=(1, 2, 3)))[:, None]

    assert pinprick.run(rescaled, DATA[:1], task="embedding").fooling_rate == 0
    numbers, changed = examples(pinprick.run(embed, DATA, task="embedding", threshold=0.98))
    assert (cosines(embed(changed), embed(DATA[numbers])) < 0.98).all()


def test_an_embedding_comes_to_match_a_reference():
    found = pinprick.run(embed, DATA, reference=DATA[:1], threshold=0.4, eps="30/255")
    assert (cosines(embed(examples(found)[1]), embed(DATA[:1])) >= 0.4).all()
    assert (found.samples[0].status, pinprick.verify(found, embed).all_confirmed) == (
        "skipped",
        True,
    )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (linear, {"task": "classification", "tolerance": 1}),
        (linear, {"threshold": 0.5}),
        (linear_labels, {"top_k": 2}),
        (linear, {"fooled_at": 0.3}),
        (linear, {"output": "logits"}),
        (linear, {"donors": DATA, "attack": "noise"}),
        (linear, {"bits": 12}),
        (linear, {"range": (0, 1)}),
        (linear, {"rate": 3}),
        (linear, {"columns": {}}),
        (linear, {"task": "regression", "only_class": 1}),
        (linear, {"task": "embedding", "classes": NAMES}),
        (linear, {"goal": np.array_equal, "target": 1}),
        (brightness_map, {"task": "segmentation", "minimize": True}),
        (brightness_map, {"task": "segmentation", "ignore": 3}),
    ],
)
def test_an_option_that_can_have_no_effect_is_refused(model, options):
    recorder = Recorder(model)
    with pytest.raises(pinprick.InputError, match=r"has no effect|--top-k"):
        pinprick.run(recorder, DATA, **options)
    assert len(recorder.rows) <= 6


@pytest.mark.parametrize(("attack", "by"), [("noise", "auto"), ("auto", None), ("adba", None)])
def test_a_minimised_distance_says_whose_it_is(attack, by):
    found = run(attack=attack, minimize=True, limit=2)
    assert found.summary["given"]["shrunk_by"] == by
    assert ("descent to shrink" in found.html) == bool(by)


def test_a_users_attack_can_declare_what_built_in_ones_can():
    @pinprick.attack(norms=["linf"], needs_scores=True, uses_donors=True)
    def borrows(target):
        donor = next(iter(target.access.donors.pool.values()))
        assert (yield target.ball.fill(donor.picture - target.x - 0.5)).loss is not None

    assert run(attack=borrows).summary["complete"]
    with pytest.raises(pinprick.InputError, match="works with --norm linf"):
        run(attack=borrows, norm="l2", eps=1)
    with pytest.raises(pinprick.InputError, match="needs scores"):
        run(linear_labels, attack=borrows)


@pytest.mark.parametrize(
    "options", [{"task": "multilabel"}, {"reference": DATA[:2], "threshold": 0.9}, {"tolerance": 5}]
)
def test_any_goal_resumes_and_runs_on_workers(options):
    with pytest.raises(pinprick.IncompleteError):
        pinprick.run(linear, DATA, out="run", max_queries=60, budget=20, **options)
    resumed = pinprick.run(linear, DATA, out="run", workers=2, budget=20, **options)
    assert results(resumed) == results(pinprick.run(linear, DATA, budget=20, **options))


def test_verify_does_not_take_two_lambdas_for_one_model():
    found = pinprick.run(lambda batch: linear(batch), DATA, eps=0.2)
    other = pinprick.verify(found, lambda batch: np.roll(linear(batch), 1, axis=1))
    assert (other.confirmed, len(other.left_out), other.all_confirmed) == (
        0,
        found.summary["fooled"],
        False,
    )
