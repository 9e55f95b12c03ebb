"""Small changes to a direction, chosen by how well each kind has done on this input."""

from collections.abc import Callable

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.auto.breeding import GRAINS, Breeder
from pinprick.attacks.patterns import normalised
from pinprick.core.space import Array

# How often each kind of change helped on the tuning images, against the others.
PRIORS = {
    "l2": {
        "shift energy": 5.0,
        "erase": 2.0,
        "retile": 2.0,
        "slide": 2.0,
        "tint": 0.7,
        "ripple": 0.7,
    },
    "linf": {"erase": 3.0, "retile": 3.0, "slide": 4.0, "tint": 1.0, "ripple": 0.7},
    "l0": {"shift energy": 3.0, "retile": 5.0, "slide": 4.0, "tint": 0.7, "ripple": 0.7},
}
USUAL_RATE, PRIOR_TRIES = 0.25, 12.0
"""How often the best kind of change helps, and how many tries that belief is worth."""
SHIFT = {"l2": 0.9, "l0": 0.25}
"""How much of a region's energy is moved at once."""
RETILE = (0.05, 0.16)
SLIDE = (0.12, 0.5)
"""The narrowest and widest regions to retile and to slide, as shares of half the picture."""
REACH = 0.7
"""How far from the centre regions fall, since the subject is mostly there."""


class Mover:
    def __init__(self, breeder: Breeder) -> None:
        self.breeder, self.target = breeder, breeder.target
        priors = PRIORS[self.target.ball.norm]
        kinds: dict[str, Callable[[Array], Array]] = {
            "shift energy": self._shift_energy,
            "erase": self._erase,
            "retile": self._retile,
            "slide": self._slide,
            "tint": self._tint,
            "ripple": self._ripple,
        }
        self.moves = [kinds[name] for name in priors]
        weights = np.array(list(priors.values()))
        self.wins = PRIOR_TRIES * USUAL_RATE * weights / weights.max()
        self.tries = np.full(len(weights), PRIOR_TRIES)
        self.strengths = np.ones(len(weights))
        self.kind, self.step = 0, np.zeros(0)
        self.reversible = False

    def propose(self, direction: Array) -> Array:
        """A step that has just failed is tried backward, where the boundary is likely to be."""
        if self.reversible:
            self.step, self.reversible = -self.step, False
        else:
            rates = (self.wins / self.tries) ** 2
            self.kind = int(self.target.rng.choice(len(rates), p=rates / rates.sum()))
            self.step = self.moves[self.kind](direction)
            self.reversible = self.moves[self.kind] not in (self._retile, self._slide)
        return normalised(direction + self.step)

    def learn(self, helped: bool) -> None:
        self.wins[self.kind] += helped
        self.tries[self.kind] += 1
        self.reversible &= not helped
        # Bolder while more than one step in five helps, and finer otherwise.
        self.strengths[self.kind] = np.clip(
            self.strengths[self.kind] * (1.08 if helped else 0.98), 0.3, 2
        )

    @property
    def _strength(self) -> float:
        return float(self.strengths[self.kind])

    def _region(self, narrowest: float, widest: float) -> Array:
        rng = self.target.rng
        width = narrowest * (widest / narrowest) ** rng.random()
        return patterns.spotlight(
            self.target.x.shape, width, tuple(rng.normal(0, REACH * 0.65, 2).clip(-1, 1))
        )

    def _shift_energy(self, direction: Array) -> Array:
        size = min(0.95, SHIFT[self.target.ball.norm] * self._strength) * self.target.coins(1)
        return np.asarray(direction * self._region(0.15, 0.45) * size)

    def _erase(self, direction: Array) -> Array:
        detail = self.breeder.detail(int(self.target.rng.choice(list(GRAINS))))
        return self._local(-detail, self._region(0.15, 0.35), 0.25)

    def _retile(self, direction: Array) -> Array:
        share = np.minimum(1, 2 * self._region(*(width * self._strength for width in RETILE)))
        loudness = np.sqrt(
            np.einsum("ijk,ijk,ijk", direction, direction, share) / (share.sum() or 1)
        )
        return np.asarray(share * (self.breeder.pattern().field * loudness - direction))

    def _slide(self, direction: Array) -> Array:
        """The same texture in another phase, which costs nothing on average."""
        share = self._region(*(width * self._strength for width in SLIDE)) > 0.5
        offsets = tuple(self.target.rng.integers(-8, 9, 2))
        return np.asarray(share * (np.roll(direction, offsets, (0, 1)) - direction))

    def _tint(self, direction: Array) -> Array:
        colour = np.broadcast_to(self.target.noise(direction.shape[2]), direction.shape)
        return self._local(colour, self._region(0.05, 0.6), 0.25)

    def _ripple(self, direction: Array) -> Array:
        rng = self.target.rng
        waves = patterns.low_frequencies(direction.shape, rng.choice([0.08, 0.25, 1.0]), rng)
        return self._local(waves, self._region(0.15, 1.0), 0.2)

    def _local(self, field: Array, region: Array, size: float) -> Array:
        # Where only signs or peaks count, a step must be larger to change anything.
        size *= self._strength * (1 if self.target.ball.norm == "l2" else 1.6)
        return normalised(field * region) * size
