import numpy as np
import pytest

import pinprick


@pytest.mark.parametrize("solver", ["ialm", "ircur"])
@pytest.mark.parametrize("shape", [(120, 90), (90, 120)])
@pytest.mark.parametrize(("tolerance", "error"), [(1e-3, 2e-2), (1e-6, 1e-4)])
def test_planted_parts_are_recovered(solver, shape, tolerance, error):
    rng = np.random.default_rng(0)
    low_rank = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    sparse = rng.uniform(-8, 8, shape) * (rng.random(shape) < 0.04)
    parts = pinprick.decompose(low_rank + sparse, solver=solver, rank=3, tolerance=tolerance)
    assert np.linalg.norm(parts.sparse - sparse) < error * np.linalg.norm(sparse)


@pytest.mark.parametrize("solver", ["ialm", "ircur"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9, 3), (9, 1), (20, 30, 3)])
@pytest.mark.parametrize("high", [1, 256])
def test_parts_add_up_to_the_image(solver, shape, high):
    image = np.random.default_rng(0).integers(0, high, shape, dtype=np.uint8)
    low_rank, sparse = pinprick.decompose(image, solver=solver)
    assert np.allclose(low_rank + sparse, image, atol=1e-3)


@pytest.mark.parametrize("image", [np.zeros(5), np.full((3, 3), np.nan), np.zeros((0, 3))])
def test_bad_images_are_refused(image):
    with pytest.raises(ValueError, match="H x W"):
        pinprick.decompose(image)
