"""What every attack in the catalogue must do, in every ball and task that it offers."""

import random
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import EPS, Recorder, brightness_map, constant, distance, images, linear, results

import pinprick
from pinprick.attacks.catalogue import ATTACKS, traits_of
from pinprick.core.sizes import Size
from pinprick.core.space import space_of

STRIPS = np.array([[0, 0, 0.3, 1], [0.35, 0, 0.65, 1], [0.7, 0, 1, 1], [0, 0, 1, 1]])


def detector(batch):
    """Three objects that are found unless their logit is near 0, and one that always is."""
    scores = np.pad(np.tanh(np.abs(linear(batch)) / 3), [(0, 0), (0, 1)], constant_values=1)
    return np.array([np.column_stack([STRIPS, row, range(4)]) for row in scores])


TASKS = {
    "classification": (linear, {}),
    "multilabel": (linear, {"threshold": 0}),
    "regression": (linear, {"tolerance": 4}),
    "embedding": (linear, {"threshold": 0.7}),
    "segmentation": (brightness_map, {"fooled_at": 0.9}),
    "detection": (detector, {"box_format": "xyxy"}),
    "signal": (brightness_map, {"fooled_at": 0.9}),
}


@dataclass
class Case:
    attack: str
    norm: str
    task: str
    options: tuple = ()

    @property
    def model(self):
        return TASKS[self.task][0]

    @property
    def is_dense(self):
        return self.model is brightness_map

    def run(self, model=None, data=None, **options):
        settings = {"eps": EPS[self.norm], "budget": 30} | TASKS[self.task][1]
        settings |= dict(self.options) | {"attack": self.attack, "norm": self.norm} | options
        data = images() if data is None else data
        return pinprick.run(model or self.model, data, task=self.task, **settings)

    def __str__(self):
        options = (str(value) for _, value in self.options)
        return "-".join([self.attack, self.norm, self.task, *options])


TRAITS = {name: traits_of(function) for name, function in ATTACKS.items()}
DENSE = ("segmentation", "signal")
CASES = [Case("auto", norm, "detection") for norm in EPS]
CASES += [Case(name, "linf", "detection") for name in ("noise", "square", "prfa")]
CASES += [Case("auto", "linf", "detection", (("sees", "labels"),))]
del TRAITS["prfa"]  # It is for detectors alone.
CASES += [Case(name, norm, "classification") for name in TRAITS for norm in TRAITS[name].norms]
CASES += [
    Case(name, norm, task)
    for name, traits in TRAITS.items()
    for norm in (traits.norms if name == "auto" else traits.norms[:1])
    for task in DENSE * traits.worst_case
]
CASES += [Case("auto", "linf", task) for task in ("multilabel", "regression", "embedding")]
CASES += [Case("auto", norm, "classification", (("sees", "scores"),)) for norm in EPS]
CASES += [Case("auto", "linf", "segmentation", (("sees", "scores"),))]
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
    others = purposes["setup"] + purposes.get("control", 0)
    assert sum(s.rows_sent for s in run.samples) + others == run.queries
    assert all(s.queries <= budget for s in run.samples)
    assert all(len(batch) for batch in recorder.batches)


def test_examples_are_what_was_sent_and_lie_inside_the_ball(case):
    data, recorder = images(16), Recorder(case.model)
    run = case.run(recorder, data, budget=80)
    sent, space = {row.tobytes() for row in recorder.rows}, space_of(data[0])
    limit = Size(case.norm, EPS[case.norm]).radius(space) / (1 if case.norm == "l0" else 255)
    saved = [s for s in run.samples if s.example]
    keeps_the_worst = case.is_dense or case.task == "detection"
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
        assert values[-1] == (sample.score if keeps_the_worst else sample.distance)
        if case.task == "classification":
            assert linear(example[None]).argmax() != linear(original[None]).argmax()
    verified = pinprick.verify(run, case.model)
    assert verified.confirmed == len(verified.checks) == run.summary["fooled"]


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
        if not case.is_dense:
            return case.model(batch)
        return brightness_map(
            batch.transpose(0, 2, 3, 1)
            if shape == (3, 9, 8)
            else batch.reshape(*batch.shape[:3], -1)
        )

    eps = {"linf": "12/255", "l2": "0.1", "l0": "1"}[case.norm]
    run = case.run(model, images(2, shape), eps=eps, budget=70)
    assert [s.error for s in run.samples] == [None, None]


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_constant_model_on_a_blank_image_is_inconclusive(case, level):
    model = (lambda batch: np.full(batch.shape[:3], 0.9)) if case.is_dense else constant
    if case.task == "detection":
        model = lambda batch: detector(np.zeros_like(batch))  # noqa: E731
    run = case.run(model, np.full((1, 12, 16, 3), level, np.uint8), budget=60)
    assert [(s.status in ("survived", "skipped"), s.example) for s in run.samples] == [(True, None)]
    assert run.summary["inconclusive"]


def test_nan_is_an_error_and_spoils_no_other_input(case):
    """Inputs differ in their height here, so the model can tell whose each candidate is."""
    data, spoilt = [*images(2), images(1, (9, 16, 3))[0]], []

    def model(batch):
        output = case.model(batch)
        if batch.shape[1] == 9 and (batch != data[2]).any():
            spoilt.append(len(batch))
            output[:] = np.nan
        return output

    def outcome(model):
        return results(case.run(model, data, budget=6, **learning_off))

    learning_off = {"lag": 9} if traits_of(ATTACKS[case.attack]).learns else {}
    found = outcome(model)
    assert spoilt
    assert [status for _, status, *_ in found].count("error") == 1
    assert (found[2][1], found[:2]) == ("error", outcome(case.model)[:2])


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
    if case.task == "detection":
        pytest.skip("boxes need pictures")

    def scores(batch):
        values = (batch - data.mean()) / data.std()
        return linear(values * 50 + 128) if not case.is_dense else values * 3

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
