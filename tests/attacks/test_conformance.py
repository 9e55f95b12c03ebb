"""What every attack in the catalogue must do, in every ball and task that it offers."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import EPS, Recorder, brightness_map, constant, distance, images, linear, results

import pinprick
from pinprick.attacks.catalogue import ATTACKS
from pinprick.norms import Size
from pinprick.space import space_of


@dataclass
class Case:
    attack: str
    norm: str
    task: str
    options: tuple = ()

    @property
    def model(self):
        return linear if self.task == "classification" else brightness_map

    def run(self, model=None, data=None, **options):
        settings = {
            "eps": EPS[self.norm],
            "budget": 30,
            "fooled_at": 0.9,
            **dict(self.options),
            **options,
        }
        data = images() if data is None else data
        return pinprick.run(
            model or self.model,
            data,
            attack=self.attack,
            norm=self.norm,
            task=self.task,
            **settings,
        )

    def __str__(self):
        return "-".join(
            [self.attack, self.norm, self.task, *(str(value) for _, value in self.options)]
        )


CASES = [Case(a.name, norm, task) for a in ATTACKS.values() for norm in a.norms for task in a.tasks]
CASES += [
    Case("auto", norm, task, (("sees", "scores"),))
    for norm in EPS
    for task in ("classification", "segmentation")
]
CASES += [Case("auto", norm, "classification", (("minimize", True),)) for norm in EPS]
CASES += [
    Case("lsdat", norm, "classification", (("param", ["rule=paper", "order=random"]),))
    for norm in EPS
]
CASES += [Case("penetrative", "l2", "signal", (("param", ["solver=eigsh"]),))]
pytestmark = pytest.mark.parametrize("case", CASES, ids=str)


@pytest.mark.parametrize("budget", [0, 1, 2, 7, 100])
def test_every_row_is_counted_and_the_budget_holds(case, budget):
    recorder = Recorder(case.model)
    run = case.run(recorder, images(3), budget=budget)
    purposes = run.summary["queries_by_purpose"]
    assert run.summary["complete"]
    assert run.queries == len(recorder.rows) == sum(purposes.values())
    assert purposes["attack"] <= 3 * budget
    assert sum(s.rows_sent for s in run.samples) + purposes["setup"] == run.queries
    assert all(s.queries <= budget for s in run.samples)
    assert all(len(batch) for batch in recorder.batches)


def test_examples_are_what_was_sent_and_lie_inside_the_ball(case):
    data, recorder = images(16), Recorder(case.model)
    run = case.run(recorder, data, budget=80)
    sent, space = {row.tobytes() for row in recorder.rows}, space_of(data[0])
    limit = Size(case.norm, EPS[case.norm]).radius(space) / (1 if case.norm == "l0" else 255)
    saved = [s for s in run.samples if s.example]
    assert saved
    assert all(row.dtype == np.uint8 for row in recorder.rows)
    for sample in saved:
        example, original = run.example(sample), data[int(sample.id)]
        assert example.tobytes() in sent
        assert sample.distance == pytest.approx(distance(case.norm, example, original))
        assert sample.distance <= limit + 1e-12
        queries, values = zip(*sample.trace, strict=True)
        assert list(queries) == sorted(set(queries))
        assert list(values) == sorted(values, reverse=True)
        assert values[-1] == (sample.distance if sample.score is None else sample.score)
        if case.task == "classification":
            assert linear(example[None]).argmax() != linear(original[None]).argmax()
    assert pinprick.verify(run, case.model).confirmed >= run.summary["fooled"]


def test_results_do_not_depend_on_batching_or_global_state(case):
    first, second = Recorder(case.model), Recorder(case.model)
    python_state, numpy_state = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    alone = case.run(first, batch_size=1)
    together = case.run(second, batch_size=5, concurrency=3)
    assert results(alone) == results(together)
    assert sorted(r.tobytes() for r in first.rows) == sorted(r.tobytes() for r in second.rows)
    assert random.getstate() == python_state
    assert (np.random.get_state()[1] == numpy_state).all()  # noqa: NPY002


def test_a_ball_of_size_zero_changes_nothing(case):
    recorder = Recorder(case.model)
    run = case.run(recorder, eps=0)
    assert run.fooling_rate == 0
    assert {row.tobytes() for row in recorder.rows} == {row.tobytes() for row in images()}


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (5, 97, 1), (97, 5, 3), (31, 31), (3, 3, 3), (3, 9, 8)]
)
def test_odd_shapes(case, shape):
    def model(batch):
        if case.task == "classification":
            return linear(batch)
        return brightness_map(
            batch.transpose(0, 2, 3, 1)
            if shape == (3, 9, 8)
            else batch.reshape(*batch.shape[:3], -1)
        )

    eps = {"linf": "12/255", "l2": "0.1", "l0": "1"}[case.norm]
    run = case.run(model, images(2, shape), eps=eps, budget=70)
    assert [s.error for s in run.samples] == [None, None]


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_constant_model_on_a_blank_image_survives(case, level):
    model = (
        constant if case.task == "classification" else lambda batch: np.full(batch.shape[:3], 2.5)
    )
    run = case.run(model, np.full((1, 12, 16, 3), level, np.uint8), budget=60)
    assert [(s.status, s.example) for s in run.samples] == [("survived", None)]


def test_nan_is_an_error_and_spoils_no_other_input(case):
    data = images(4)
    data[2] = 250

    def model(batch):
        output = case.model(batch)
        spoilt = (batch.mean(axis=(1, 2, 3)) > 235) & (batch != 250).any(axis=(1, 2, 3))
        output[spoilt] = np.nan
        return output

    run = case.run(model, data, budget=6)
    # Boundary attacks may begin far away, where this model answers as usual.
    assert run.samples[2].status == "error" or ATTACKS[case.attack].shrinks
    assert run.samples[2].status != "fooled"
    assert sum(s.attacked for s in run.samples) >= 3 or case.attack in ("adba", "dpattack")


@pytest.mark.parametrize(
    ("data", "eps"),
    [
        (np.random.default_rng(0).integers(-9000, 9000, (2, 200), dtype=np.int16), 0.01),
        (np.random.default_rng(0).normal(size=(2, 30)), 0.3),
        (np.random.default_rng(0).normal(500, 90, size=(2, 6, 7, 8)).astype(np.float32), 25),
    ],
    ids=["waveform", "features", "volume"],
)
def test_other_arrays_work_or_are_declined_before_any_query(case, data, eps):
    def scores(batch):
        values = (batch - data.mean()) / data.std()
        return linear(values * 50 + 128) if case.task == "classification" else values * 3

    recorder, eps = Recorder(scores), 3 if case.norm == "l0" else eps
    try:
        run = case.run(recorder, data, eps=eps)
    except pinprick.InputError as error:
        assert case.attack in str(error)
        assert not recorder.rows
        return
    assert run.summary["complete"]
    assert all(row.dtype == data.dtype for row in recorder.rows)
    for sample in (s for s in run.samples if s.example):
        assert sample.distance <= eps
        assert run.example(sample).dtype == data.dtype
