"""The penetrative perturbation: the direction that the model's Jacobian amplifies most."""

import math

import numpy as np

from pinprick.attacks.base import Candidate, Search, Steps, Target, attack
from pinprick.core.balls import length
from pinprick.core.errors import InputError
from pinprick.core.space import Array
from pinprick.numerics import jacobian

MOST_PRODUCTS = 60
"""Half as many again as the paper needs; each keeps an input and an output in memory."""
COARSE_STEP = 4
"""Levels, where probes must lie on the grid."""


@attack(
    about="Follows the Jacobian's most amplified direction",
    origin="Shibata et al. 2020",
    needs_scores=True,
)
def penetrative(target: Target, *, solver: jacobian.Solver = "arnoldi") -> Search:
    assert target.clean.output is not None
    if target.clean.output.dtype.names:
        raise InputError("penetrative needs an array of scores, not a list of the best labels")
    probe = _Probe(target, target.clean.output)
    # Leave one query to measure the gain, and two to try each sign.
    products = min(MOST_PRODUCTS, max(1, target.budget - 3))
    search = jacobian.solve(probe.grid, probe.clean.shape, products, 1, solver, target.rng)
    try:
        vector = next(search)
        while True:
            vector = search.send((yield from probe.respond(vector)))
    except StopIteration as done:
        directions = done.value.strongest(products)[0]
    if len(directions) and target.budget > products + 2:
        yield from probe.respond(directions[0])
    for direction in directions:
        for sign in (1, -1):
            yield target.ball.fill(probe.in_every_channel(sign * direction))


class _Probe:
    """Finite differences. As in the paper, one plane is added to every channel."""

    def __init__(self, target: Target, clean: Array) -> None:
        self.target, self.clean = target, clean
        space, x = target.space, target.x
        # An output of the input's own shape lets each channel move by itself.
        self.whole = clean.shape == space.shape and space.channels > 1
        self.grid = space.shape if self.whole else space.extent
        self.rounded = space.on_grid and not (target.access.floats and space.kind == "image")
        precision = space.point_dtype if space.on_grid else space.dtype
        self.step = jacobian.step_size(space.span, precision, clean.dtype)
        if self.rounded:
            self.step = max(self.step, COARSE_STEP)
        self.least, self.most = space.low - x, space.high - x
        if not self.whole:
            self.least, self.most = (
                self.least.max(2, keepdims=True),
                self.most.min(2, keepdims=True),
            )

    def in_every_channel(self, vector: Array) -> Array:
        x, axis = self.target.x, self.target.space.channel_axis
        if self.whole:
            return np.moveaxis(vector.reshape(self.grid), axis or 0, -1).reshape(x.shape)
        return np.repeat(vector.reshape(*x.shape[:2], 1), x.shape[2], axis=2)

    def respond(self, vector: Array) -> Steps[tuple[Array, Array]]:
        target, space = self.target, self.target.space
        change = self.in_every_channel(vector * (self.step / np.abs(vector).max()))
        point = target.x + np.clip(change, self.least, self.most).astype(target.x.dtype)
        if self.rounded or not space.on_grid:
            point = space.to_point(space.to_row(point))
        answer = yield Candidate(point, rounded=self.rounded)
        if answer.output is None:  # The engine had answered this very row before, so it is no news.
            return np.zeros_like(vector), np.zeros(self.clean.size, vector.dtype)
        moved = (point - target.x) / space.unit
        if self.whole:
            moved = np.moveaxis(moved.reshape(*space.extent, -1), -1, space.channel_axis or 0)
        else:
            moved = moved @ np.full(space.channels, 1 / space.channels, moved.dtype)
        response = np.subtract(
            answer.output, self.clean, dtype=np.promote_types(self.clean.dtype, np.float32)
        )
        if size := length(moved):
            gain = length(np.atleast_1d(response)) / size
            target.gain = max(target.gain or 0.0, gain if math.isfinite(gain) else 0.0)
        return moved.ravel(), response.ravel()
