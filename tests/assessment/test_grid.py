"""The cells against a model whose true weaknesses are known, and what they cost."""

import numpy as np
import pytest
from helpers import Recorder, brightness_map, constant, images, linear, linear_labels, write_images
from mock_server import serving

import pinprick
from pinprick.assessment.ladder import Ladder
from pinprick.assessment.options import ACCESS_LEVELS
from pinprick.assessment.procedures import saved_row
from pinprick.assessment.rationing import FIRST_JUDGED, PATTERNS_JUDGED
from pinprick.assessment.runner import Runner
from pinprick.attacks.auto.search import SCOUT_ROUNDS
from pinprick.attacks.auto.transfer import ROUNDS_A_RIVAL, Ascent
from pinprick.core.space import space_of
from pinprick.store.database import Database

QUICK = {"access": "scores", "budget": 12}


def rates(assessment):
    return {(c["change"], c["size"], c["access"]): c["fooling_rate"] for c in assessment.results}


def outcomes(assessment):
    return [(c["change"], c["size"], c["access"], c["outcomes"]) for c in assessment.results]


def examples_of_step(assessment, name):
    with Database(assessment.path / "steps" / name) as database:
        rows = database.inputs()
        return [saved_row(row.example, database.example(row.position), None) for row in rows]


def corner_is_bright(batch):
    return (batch[:, 0, 0, 0] > 128).astype(int)


def test_each_size_fools_exactly_the_inputs_that_are_within_it():
    data = images(6)
    data[:, 0, 0, 0] = 128 - np.array([0, 1, 3, 7, 15, 40])
    found = pinprick.assess(corner_is_bright, data, access="labels", budget=60)
    for levels, within in {1: 1, 2: 2, 4: 3, 8: 4, 16: 5}.items():
        assert rates(found)["linf", f"{levels}/255", "labels"] == within / 6


def test_a_small_budget_reaches_every_size():
    def brittle(batch):
        return (batch % 2).any(axis=(1, 2, 3)).astype(int) + 2 * (batch % 4).any(axis=(1, 2, 3))

    data = np.full((3, 12, 16, 3), 100, np.uint8)
    found = pinprick.assess(
        brittle, data, eps=[1 / 255, 0.0118, "5/255"], access="labels", budget=1
    )
    assert [rates(found)["linf", f"{n}/255", "labels"] for n in (1, 3, 5)] == [1, 1, 1]


def test_a_hopeless_attack_ends_early_except_at_the_verdicts_size():
    def sure(batch):
        return np.stack([np.full(len(batch), 230.0), batch.mean(axis=(1, 2, 3))], axis=1)

    found = pinprick.assess(sure, images(1), eps=["1/255", "2/255"], access="scores", budget=60)
    spent = {cell.name: cell.queries for cell in found.figures.results}
    assert spent["linf 1/255 with labels"] == spent["linf 1/255 with scores"] == 60
    assert spent["linf 2/255 with labels"] <= 40 and spent["linf 2/255 with scores"] < 20


def test_donors_reach_the_attack():
    data, donors = images(2), images(9, seed=5)
    options = {"eps": "60/255", "access": "scores", "budget": 2, "donors": donors}
    found = pinprick.assess(linear, data, **options)
    assert pinprick.Run(found.path / "steps/linf-60-255-labels").summary["given"]["donors"] == 11


def test_a_model_that_only_blur_breaks_is_not_called_sound():
    def is_sharp(batch):
        return (np.abs(np.diff(batch.astype(int), axis=2)).mean(axis=(1, 2, 3)) > 20).astype(int)

    found = pinprick.assess(is_sharp, images(), access="none")
    assert [rates(found)["blur", size, "none"] for size in ("0.5", "1", "2")] == [0, 1, 1]
    assert rates(found)["noise", "16/255", "none"] == 0
    assert found.verdict.startswith("This model fails under everyday changes")


def test_every_row_is_counted_and_each_clean_input_is_asked_about_once():
    model, data = Recorder(), images()
    found = pinprick.assess(model, data, linear_labels(data), **QUICK)
    assert found.queries == len(model.rows)
    times = sorted(sum(np.array_equal(row, x) for row in model.rows) for x in data)
    assert times == [1] * 5 + [2]  # One is also used to learn the output's form.
    grid = rates(found)
    for (change, size, access), rate in grid.items():
        if access != "none":
            sizes = found.summary["sizes"][change]
            stronger = ACCESS_LEVELS[ACCESS_LEVELS.index(access) : 3]
            assert all(
                grid[change, s, a] >= rate for s in sizes[sizes.index(size) :] for a in stronger
            )
    assert grid["linf", "8/255", "labels"] > 0


def test_a_model_that_refuses_large_changes_is_still_tried_at_small_ones():
    data = np.full((4, 12, 16, 3), 100, np.uint8)

    def wary(batch):
        largest = np.abs(batch.astype(int) - 100).max(axis=(1, 2, 3))
        return np.select([largest == 0, largest <= 2], ["cat", "dog"], "unsure")

    found = pinprick.assess(wary, data, abstain="unsure", access="labels", budget=3)
    assert rates(found)["linf", "2/255", "labels"] == rates(found)["linf", "16/255", "labels"] == 1


def test_a_capped_assessment_resumes_to_the_same_results():
    whole, model = pinprick.assess(linear, images(), **QUICK), Recorder()
    for cap in (100, whole.queries // 2):
        with pytest.raises(pinprick.IncompleteError) as stopped:
            pinprick.assess(model, images(), out="a", max_queries=cap, **QUICK)
        assert len(model.rows) == stopped.value.run.queries <= cap
        assert "incomplete" in stopped.value.run.verdict
    resumed = pinprick.assess(model, images(), out="a", batch_size=3, **QUICK)
    assert outcomes(resumed) == outcomes(whole)
    assert resumed.summary["mitigations"] == whole.summary["mitigations"]
    assert resumed.queries == len(model.rows) < whole.queries + 30
    with pytest.raises(pinprick.InputError, match="--eps was"):
        pinprick.assess(model, images(), out="a", eps="3/255", **QUICK)


def test_a_server_gives_the_same_results():
    options = {"eps": "8/255", "access": "scores", "budget": 3}
    with serving() as server:
        found = pinprick.assess(server.url, images(2), **options)
    assert outcomes(found) == outcomes(pinprick.assess(linear, images(2), **options))
    assert found.queries == sum(rows for rows, *_ in server.requests)


def test_a_constant_model_is_inconclusive():
    assert pinprick.assess(constant, images(), **QUICK).verdict.startswith("Inconclusive")


def test_an_input_that_breaks_the_model_is_in_no_rate():
    data = images()

    def fragile(batch):
        if (np.abs(batch.astype(int) - data[2]).max(axis=(1, 2, 3)) == 0).any():
            raise ValueError("no")
        return linear(batch)

    found = pinprick.assess(fragile, data, access="labels", budget=3)
    assert not found.summary["complete"]
    assert list(found.summary["errors"]) == ["2"]
    assert {cell["n"] for cell in found.results} == {5}


def flat(batch):
    return batch.reshape(len(batch), -1).astype(float)


RNG = np.random.default_rng(0)
SOUNDS = RNG.integers(-300, 300, (4, 400), dtype=np.int16)
TASKS = {
    "segmentation": (brightness_map, images(4) // 16 + 120, {"task": "segmentation"}, "blur"),
    "regression": (lambda b: linear(b)[:, 0], images(4), {"tolerance": 1}, "blur"),
    "embedding": (linear, images(4), {"task": "embedding", "threshold": 0.9}, "shift"),
    "multilabel": (linear, images(4), {"task": "multilabel"}, "shift"),
    "signal": (lambda b: flat(b) % 8, images(4), {"task": "signal"}, "blur"),
    "transcript": (
        lambda b: ["yes it is" if x > 0 else "no it is not" for x in flat(b)[:, :99].sum(1)],
        SOUNDS,
        {"task": "transcript"},
        "resampling",
    ),
    "own goal": (linear, images(4), {"goal": lambda a, b: a.argmax() != b.argmax()}, "blur"),
    "table": (
        lambda b: (b[:, 0] > b[:, 1] / 100).astype(int),
        RNG.random((30, 3)) * [1, 100, 5000],
        {},
        "noise",
    ),
    "floats": (
        lambda b: linear(b * 255),
        (images(4) // 16 + 120).transpose(0, 3, 1, 2) / 255,
        {},
        "jpeg",
    ),
    "video": (lambda b: linear(b), images(4, (2, 12, 16, 3)), {}, "rotation"),
}


@pytest.mark.parametrize("task", TASKS)
def test_every_task_is_assessed(task):
    model, data, options, change = TASKS[task]
    found = pinprick.assess(model, data, access="scores", budget=4, **options)
    assert found.summary["complete"] and not found.summary["inconclusive"]
    changes = {cell["change"] for cell in found.results}
    assert {change, "linf", "l2", "l0"} <= changes
    assert any(cell["fooled"] for cell in found.results if cell["access"] != "none")
    # A map or a value may rightly move when the picture does.
    assert "shift" not in changes or task not in ("segmentation", "regression", "signal")


def test_a_detector_is_assessed_and_its_examples_keep_their_boxes(tmp_path):
    def detect(batch):
        """Finds its one object for as long as the corner is untouched."""
        return [
            {"boxes": [[4, 3, 12, 9]], "labels": [0], "scores": [0.9 if same else 0.1]}
            for same in batch[:, 0, 0, 0] == 100
        ]

    data = write_images(tmp_path / "data", np.full((2, 12, 16, 3), 100, np.uint8))
    (truth := tmp_path / "truth").mkdir()
    for stem in "01":
        (truth / f"{stem}.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    options = {"eps": "8/255", "access": "scores", "budget": 9, "threshold": 0.5}
    found = pinprick.assess(detect, data, boxes=truth, **options)
    assert rates(found)["linf", "8/255", "labels"] == 1
    assert rates(found)["contrast", "10%", "none"] == 0
    assert [row["score"] for row in found.summary["inputs"]] == [1, 1]
    assert found.summary["by_class"]["0"]["fooled"] == 2
    exported = {path.read_text() for path in found.path.glob("boxes/*.txt")}
    assert exported == {"0 0.500000 0.500000 0.500000 0.500000\n"}


def test_the_verdicts_size_is_tried_first_and_then_the_largest(monkeypatch):
    tried, attack = [], Runner.attack

    def noted(runner, name, *arguments, **options):
        tried.append(name)
        return attack(runner, name, *arguments, **options)

    monkeypatch.setattr(Runner, "attack", noted)
    pinprick.assess(linear, images(4), access="labels", budget=2)
    assert tried[:5] == [f"linf {levels}/255 labels" for levels in (8, 16, 4, 2, 1)]


def test_a_hopeless_ascent_gives_way_to_patterns_and_is_not_repeated_with_scores(monkeypatch):
    def sure(batch):
        return np.stack([np.full(len(batch), 230.0), batch.mean(axis=(1, 2, 3))], axis=1)

    radii, step = [], Ascent.step
    monkeypatch.setattr(Ascent, "step", lambda *a: (radii.append(a[0].ball.radius), step(*a)))
    options = {"eps": ["1/255", "2/255"], "access": "scores", "budget": 30}
    found = pinprick.assess(sure, images(1, (72, 72, 3)), **options)
    assert radii.count(1) == sum(SCOUT_ROUNDS[:ROUNDS_A_RIVAL])
    assert radii.count(2) == sum(SCOUT_ROUNDS[:2])
    spent = {cell.name: cell.queries for cell in found.figures.results}
    assert spent["linf 1/255 with labels"] == spent["linf 1/255 with scores"] == 30
    assert spent["linf 2/255 with labels"] == 2 + PATTERNS_JUDGED
    assert spent["linf 2/255 with scores"] == 0


def test_a_photograph_that_nearly_fell_is_searched_further_and_with_scores():
    def nearly(batch):
        """Any pattern at 2/255 takes 0.8 of the margin."""
        change = np.abs(batch - 128.0).mean(axis=(1, 2, 3))
        return np.stack([np.full(len(batch), 2.5), change], axis=1)

    grey = np.full((1, 72, 72, 3), 128, np.uint8)
    found = pinprick.assess(nearly, grey, eps=["1/255", "2/255"], access="scores", budget=30)
    for access in ("labels", "scores"):
        assert found.figures.cell("linf", "2/255", access).queries > FIRST_JUDGED


@pytest.mark.parametrize("workers", [None, 2])
def test_a_smaller_size_starts_from_the_larger_example(workers):
    def minds_any_change(batch):
        return (batch != 128).any(axis=(1, 2, 3))

    grey = np.full((2, 72, 72, 3), 128, np.uint8)
    options = {"eps": ["1/255", "3/255", "5/255"], "access": "labels", "budget": 5}
    found = pinprick.assess(minds_any_change, grey, workers=workers, **options)
    larger, smaller = (
        np.array(examples_of_step(found, f"linf-{n}-255-labels")) - 128.0 for n in (3, 1)
    )
    assert np.abs(smaller).max() == 1
    assert np.array_equal(larger, np.multiply(smaller, 3))


@pytest.mark.parametrize(
    ("side", "sizes"), [(8, ["1", "2"]), (32, ["0.1%", "0.3%", "1%"]), (224, ["0.3%", "1%"])]
)
def test_the_l0_sizes_suit_the_picture(side, sizes):
    ladder = Ladder.choose([], space_of(images(1, (side, side, 3))[0]))
    assert [size.text for size in ladder.rungs["l0"]] == sizes
