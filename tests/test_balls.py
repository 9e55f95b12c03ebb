import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinprick.core.errors import InputError
from pinprick.core.sizes import Size
from pinprick.core.space import space_of

IMAGE = space_of(np.zeros((224, 224, 3), np.uint8))


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = draw(st.sampled_from([(1, 1, 1), (9, 7, 3), (3, 8, 8), (40,), (20, 30, 3)]))
    dtype = draw(st.sampled_from([np.uint8, np.uint16, np.float16, np.float32, np.float64]))
    values = rng.random(shape) ** draw(st.sampled_from([1, 20]))
    row = (values * np.iinfo(dtype).max if dtype in (np.uint8, np.uint16) else values).astype(dtype)
    space = space_of(row, "image")
    norm = draw(st.sampled_from(["linf", "l2", "l0"]))
    eps = draw(
        st.sampled_from(["1", "7", "30%", "2px"])
        if norm == "l0"
        else st.floats(0.004, 0.9).map(str)
    )
    x = space.to_point(row)
    direction = rng.normal(size=x.shape).astype(x.dtype) * draw(st.sampled_from([1e-6, 1, 1e4]))
    shaping = draw(
        st.sampled_from([np.positive, np.sign, np.zeros_like, lambda d: d * (d > d.std())])
    )
    return Size(norm, eps).around(row, space), shaping(direction)


@given(problems(), st.sampled_from(["fill", "project"]))
def test_points_are_valid_and_inside_after_rounding(problem, method):
    ball, direction = problem
    point = getattr(ball, method)(direction)
    assert np.array_equal(ball.space.to_point(ball.space.to_row(point)), point)
    assert ball.distance(point) <= ball.radius
    assert ((point - ball.centre) * direction >= 0).all()


@given(problems())
def test_projection_leaves_alone_what_is_inside(problem):
    ball, direction = problem
    inside = ball.fill(direction, 0.5)
    assert np.allclose(ball.project(inside - ball.centre), inside, atol=1e-6)


@pytest.mark.parametrize(
    ("norm", "eps"), [("linf", "8/255"), ("l2", "0.5"), ("l2", "20"), ("l0", "1%")]
)
@pytest.mark.parametrize("shaping", [np.positive, np.sign])
def test_fill_uses_the_whole_ball(norm, eps, shaping):
    rng = np.random.default_rng(0)
    ball = Size(norm, eps).around(rng.integers(0, 256, IMAGE.shape).astype(np.float32), IMAGE)
    point = ball.fill(shaping(rng.normal(size=IMAGE.shape).astype(np.float32)))
    assert 0.985 * ball.radius <= ball.distance(point) <= ball.radius


def test_every_level_rounds_back_to_itself():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    space = space_of(levels)
    for nudge in (-1e-4, 1e-4, -0.49, 0.49):
        assert np.array_equal(space.to_row(space.to_point(levels) + nudge), levels)


@pytest.mark.parametrize("steps", range(1, 255))
def test_a_fraction_of_255_is_that_many_levels(steps):
    assert (
        Size("linf", f"{steps}/255").radius(IMAGE)
        == Size("linf", str(steps / 255)).radius(IMAGE)
        == steps
    )


def test_l0_sizes():
    assert [Size.choose("l0", eps, IMAGE).radius(IMAGE) for eps in ("1%", "500px", 20, None)] == [
        1505,
        500,
        20,
        1505,
    ]
    ball = Size("l0", "500px").around(np.full(IMAGE.shape, 9, np.float32), IMAGE)
    assert np.count_nonzero(ball.fill(np.ones(IMAGE.shape)) != 9) == 1500


@pytest.mark.parametrize(
    ("norm", "eps", "message"),
    [
        ("linf", 8, "Did you mean 8/255"),
        ("linf", 1, "Did you mean 1/255"),
        ("linf", 0.001, "too small"),
        ("l2", 0.001, "too small"),
        ("l2", 5100, "any input at all"),
        ("l0", 0.01, "write 1%"),
        ("l0", "200%", "any input at all"),
        ("linf", "1%", "cannot read"),
        ("linf", "-1", "cannot read"),
        ("linf", "8/0", "cannot read"),
        ("linf", "nan", "cannot read"),
    ],
)
def test_sizes_on_the_wrong_scale_are_refused(norm, eps, message):
    with pytest.raises(InputError, match=message):
        Size.choose(norm, eps, IMAGE)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("levels", [1, 4, 8, 12, 16])
def test_bytes_as_floats_can_move_to_the_edge_near_zero(dtype, levels):
    row = np.arange(256).astype(dtype).reshape(16, 16) / dtype(255)
    ball = Size("linf", f"{levels}/255").around(row, space_of(row))
    for sign in (-1, 1):
        point = ball.fill(np.full(ball.centre.shape, sign, np.float32))
        assert ball.distance(point) <= ball.radius
        assert point == pytest.approx((ball.centre + sign * ball.radius).clip(0, 1), abs=1e-3)
