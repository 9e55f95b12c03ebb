import threading
import time

import numpy as np
import pytest
import torch
from helpers import Recorder
from scipy.sparse import linalg

import pinprick

RNG = np.random.default_rng(0)
BASIS = np.linalg.qr(RNG.normal(size=(200, 200)))[0]
SPECTRUM = np.r_[-50, 30, 20, RNG.uniform(-3, 3, 197)]
SYMMETRIC = BASIS * SPECTRUM @ BASIS.T
X = RNG.normal(size=200)


def test_a_known_spectrum():
    found = pinprick.amplified_directions(SYMMETRIC.__matmul__, X, 3, queries=25)
    assert found.gains == pytest.approx([50, 30, 20], rel=1e-3)
    assert np.abs(found.directions @ BASIS[:, :3]) == pytest.approx(np.eye(3), abs=1e-2)


def test_the_papers_solver_is_right_when_the_jacobian_is_symmetric():
    assert pinprick.amplified_directions(
        SYMMETRIC.__matmul__, X, solver="eigsh"
    ).gains == pytest.approx([50], rel=1e-3)


def test_a_skewed_jacobian_gives_at_least_arpacks_eigenvalue():
    matrix = BASIS @ (np.diag(SPECTRUM) + np.triu(RNG.normal(size=(200, 200)), 1)) @ BASIS.T
    found = pinprick.amplified_directions(matrix.__matmul__, X, queries=30)
    assert abs(linalg.eigs(matrix, 1)[0][0]) * 0.999 <= found.gains[0] <= np.linalg.norm(matrix, 2)
    assert np.linalg.norm(matrix @ found.directions[0]) == pytest.approx(found.gains[0], rel=1e-3)


@pytest.mark.parametrize("outputs", [3, 12, 50])
def test_any_output_shape_is_exact_once_the_inputs_are_spanned(outputs):
    matrix = RNG.normal(size=(outputs, 12))
    found = pinprick.amplified_directions(matrix.__matmul__, X[:12], 2)
    assert found.gains == pytest.approx(np.linalg.svd(matrix)[1][:2], rel=1e-4)
    assert found.queries == 13


@pytest.mark.parametrize("planes", [1, 4])
def test_against_autograd(planes):
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Conv2d(1, 6, 3, padding=1),
        torch.nn.Tanh(),
        torch.nn.Conv2d(6, planes, 3, padding=1),
    )
    x = torch.rand(1, 10, 10)
    jacobian = torch.autograd.functional.jacobian(network, x).reshape(-1, 100).numpy()
    found = pinprick.amplified_directions(
        lambda v: network(torch.from_numpy(v)).detach().numpy(), x.numpy()
    )
    assert np.linalg.norm(jacobian @ found.directions[0].ravel()) == pytest.approx(
        found.gains[0], rel=0.01
    )
    assert found.gains[0] > 0.85 * np.linalg.norm(jacobian, 2)


def test_whole_number_inputs_are_probed_in_whole_steps():
    recorder = Recorder(lambda x: SYMMETRIC @ x)
    found = pinprick.amplified_directions(recorder, np.full(200, 254, np.uint8))
    assert {batch.dtype for batch in recorder.batches} == {np.dtype(np.uint8)}
    assert 40 < found.gains[0] <= 50.01


@pytest.mark.parametrize("solver", ["arnoldi", "eigsh"])
@pytest.mark.parametrize("queries", [2, 3, 8])
def test_the_budget_is_never_passed_and_no_thread_is_left(solver, queries):
    recorder, before = Recorder(SYMMETRIC.__matmul__), threading.active_count()
    found = pinprick.amplified_directions(recorder, X, queries=queries, solver=solver)
    assert len(recorder.batches) == found.queries <= queries
    assert found.gains[0] > 0
    deadline = time.monotonic() + 10
    while threading.active_count() > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert threading.active_count() <= before


def test_the_attack_measures_the_best_direction_that_it_found():
    x = np.full((1, 200), 0.5)
    run = pinprick.run(
        lambda b: b @ SYMMETRIC, x, attack="penetrative", task="signal", eps=0.01, budget=15
    )
    assert run.samples[0].gain == pytest.approx(50, rel=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_the_attack_records_the_gain_that_it_measured(dtype):
    gains = np.ones((10, 10))
    gains[3, 4] = 40
    x = np.full((1, 10, 10), 0.5 if dtype == np.float32 else 128, dtype)
    scale = 1 if dtype == np.float32 else 255
    run = pinprick.run(
        lambda b: b / scale * gains,
        x,
        attack="penetrative",
        task="signal",
        norm="l2",
        eps=0.2,
        budget=12,
    )
    assert run.samples[0].gain == pytest.approx(40, rel=0.02)
    assert np.abs(run.example(run.samples[0]) - x[0].astype(float)).argmax() == 34


@pytest.mark.parametrize("seed", range(3))
def test_a_local_gain_far_above_every_eigenvalue_is_found(seed):
    """One output pixel reads its neighbours, never itself, so the eigenvalues are all small."""
    rows, columns = np.indices((64, 64)) - 32
    weights = np.exp(-((rows - 2) ** 2 + columns**2) / 6) * ((rows != 0) | (columns != 0))

    def f(x):
        return (weights * x).sum() * (np.hypot(rows, columns) == 0) + 0.01 * np.roll(x, 1)

    found = pinprick.amplified_directions(f, np.ones((64, 64)), seed=seed)
    assert found.gains[0] > 0.85 * np.linalg.norm(weights)
    options = {"attack": "penetrative", "task": "signal", "eps": 0.1, "budget": 40, "seed": seed}
    run = pinprick.run(lambda b: np.array([f(x) for x in b]), np.ones((1, 64, 64)), **options)
    assert run.samples[0].gain > 0.85 * np.linalg.norm(weights)
