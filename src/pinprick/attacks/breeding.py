"""Candidates bred from genes: a pattern, and how it is turned, sized, placed and mixed.

The dictionary keeps a record for each gene. Its rate of success, against an average gene's in the
same place, has a Gamma posterior; each gene is drawn by Thompson sampling from those, so winners
recombine without end while whatever is little known still gets its turn.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.base import Target
from pinprick.attacks.dictionary import Record
from pinprick.space import Array

Genes = tuple[str, ...]

PRIOR_WINS = 3.0
"""How much evidence it takes to move a gene away from its prior."""
CLASS_WEIGHT = 1.0
"""Records for the input's own class count this many times more."""
REWARD = 0.7
FATIGUE = 0.75
"""Each use on this input makes a family this much less likely to be next."""

FAMILIES = {"conv": 2.0, "mixed": 1.0, "attention": 1.3, "grating": 0.4, "stripes": 0.4}
DENSE_FAMILIES = {"conv": 1.0, "mixed": 0.8, "attention": 0.5, "grating": 0.4, "stripes": 2.5}
"""For dense outputs, where a texture need only confuse a neighbourhood."""
PICTURE_FAMILIES = {"car": 3.0, "street": 1.0}
"""For segmenters alone: faint pictures of things, which a model then finds all over."""
PERIODS = (2.5, 3.2, 4, 5, 6.5, 8, 11, 15, 20)
ANGLES = (30, 60, 120, 150)
AXES = {"vertical": 1.5, "horizontal": 1.0}
COLOURS = {
    "grey": (1, 1, 1),
    "green": (-1, 1, -1),
    "red": (1, -1, -1),
    "blue": (-1, -1, 1),
}
FOCUS = {
    "l2": {"1.2": 1.0, "0.8": 1.5, "0.55": 1.2, "0.4": 0.7},
    "linf": {"3": 1.0},
    "l0": {"2": 1.0, "1.2": 1.5, "0.8": 1.0},
}
ERASE = {
    "l2": {"0.2": 1.0, "0.45": 1.3, "0.8": 0.8},
    "linf": {"0.2": 1.0, "0.45": 1.3, "0.8": 0.8},
    "l0": {"0": 1.0},
}
GRAINS = {"3": 0.8, "7": 1.5, "21": 1.0}


class Poses(NamedTuple):
    """The ways in which a kind of tile is worth laying."""

    turns: dict[str, float]
    zooms: dict[str, float]
    native_side: int
    fatigue: float


TEXTURE_POSES = Poses(
    turns={"none": 3.0, "mirror": 2.0, "quarter": 0.7, "half": 0.7},
    zooms={"1": 4.0, "0.8": 0.7, "1.3": 0.7},
    native_side=224,
    fatigue=0.3,
)
PICTURE_POSES = Poses({"none": 2.0, "mirror": 1.0}, {"1": 1.0}, native_side=360, fatigue=0.7)


def chance(attempt: int) -> float:
    """How likely the nth try is to be the first success, or the best so far, if all are alike."""
    return 1 / (attempt + 1)


def is_picture(genes: Genes) -> bool:
    return genes[-1].split()[-1] in PICTURE_FAMILIES


class Breeder:
    def __init__(self, target: Target, *, tiles: bool = True, learn: bool = True) -> None:
        self.target, self.shape = target, target.x.shape
        dictionary = target.dictionary
        self.overall = dictionary.overall if learn else {}
        self.own_class = dictionary.by_class.get(str(target.clean.label), {}) if learn else {}
        self.form = "sparse" if target.ball.norm == "l0" else "dense"
        self.banks: dict[str, list[str]] = {"grating": [], "stripes": []}
        self.families = FAMILIES if target.clean.label is not None else DENSE_FAMILIES
        if target.clean.labels is not None:
            self.families = self.families | PICTURE_FAMILIES
        for name in patterns.tiles() if tiles and len(target.space.extent) > 1 else ():
            form, family, _ = name.split("-")
            if form == self.form and family in self.families:
                self.banks.setdefault(family, []).append(name)
        self._details: dict[int, Array] = {}
        self.rewards: Counter[str] = Counter()
        self.uses: Counter[str] = Counter()
        self._posteriors: dict[tuple[str, ...], tuple[Array, Array]] = {}

    def draw(self) -> tuple[Array, Genes]:
        """A direction for the whole input, and the genes to credit for it."""
        field, genes = self.pattern()
        norm = self.target.ball.norm
        focus, erase = self._pick("focus", FOCUS[norm]), self._pick("erase", ERASE[norm])
        genes += (f"focus {focus}", f"erase {erase}")
        if float(erase):
            grain = self._pick("grain", GRAINS)
            field, genes = (
                field - float(erase) * self.detail(int(grain)),
                (*genes, f"grain {grain}"),
            )
        if norm != "linf":  # Only signs matter there.
            # Later tries look further from the centre, where the subject was not.
            centre = self.target.rng.normal(0, min(0.25, 0.02 * self.uses["draws"]), 2)
            field = field * patterns.spotlight(self.shape, float(focus), tuple(centre))
        self.uses["draws"] += 1
        return field, genes

    def pattern(self, over: int | None = None) -> tuple[Array, Genes]:
        """A texture with a mean square of one. Each class it may lie `over` learns its family."""
        gene = "family" if over is None else f"family over {over}"
        family = self._pick(gene, {name: self.families[name] for name in self.banks}, FATIGUE)
        field, genes = self._tile(family) if self.banks[family] else self._grating(family)
        return field, (*genes, f"{gene} {family}")

    def reward(self, genes: Genes) -> None:
        """Favour, for the rest of this input, genes that have just done best on it."""
        self.rewards.update(genes)

    def detail(self, grain: int) -> Array:
        """A cheap stand-in for the input's sparse part."""
        if grain not in self._details:
            self._details[grain] = patterns.normalised(patterns.high_pass(self.target.x, grain))
        return self._details[grain]

    def _tile(self, family: str) -> tuple[Array, Genes]:
        poses = PICTURE_POSES if family in PICTURE_FAMILIES else TEXTURE_POSES
        name = self._pick("tile", dict.fromkeys(self.banks[family], 1.0), poses.fatigue)
        # A large picture may well be shrunk inside the model.
        fit = min(self.shape[:2]) / poses.native_side
        zooms = poses.zooms | ({"fit": 2.0} if fit > 1.5 else {})
        turn, zoom = self._pick("turn", poses.turns), self._pick("zoom", zooms)
        tile = patterns.zoomed(patterns.tiles()[name], fit if zoom == "fit" else float(zoom))
        tile = (
            tile[:, ::-1]
            if turn == "mirror"
            else np.rot90(tile, {"quarter": 1, "half": 2}.get(turn, 0))
        )
        down, across = self.target.rng.integers(len(tile), size=2).tolist()
        return patterns.repeated(tile, self.shape, (down, across)), (
            f"tile {name}",
            f"turn {turn}",
            f"zoom {zoom}",
        )

    def _grating(self, family: str) -> tuple[Array, Genes]:
        """Stripes are gratings that lie exactly along an axis, as a network's strides do."""
        rng = self.target.rng
        period = self._pick(f"{family} period", dict.fromkeys(map(str, PERIODS), 1.0))
        colour = self._pick("colour", dict.fromkeys(COLOURS, 1.0))
        if family == "stripes":
            angle = self._pick("angle", AXES) if self.shape[0] > 1 else "vertical"
            tilt = 0.0 if angle == "vertical" else math.pi / 2
        else:
            angle = self._pick("angle", dict.fromkeys(map(str, ANGLES), 1.0))
            tilt = math.radians(float(angle) + rng.uniform(-25, 25))
        weights = np.resize(COLOURS[colour], self.shape[2]) + rng.normal(0, 0.2, self.shape[2])
        weights /= np.sqrt(np.mean(weights**2))
        length = float(period) * rng.uniform(0.87, 1.15)
        field = patterns.grating(self.shape, length, tilt, weights, rng.uniform(0, 2 * math.pi))
        if self.form == "sparse":  # Crossed waves peak on a lattice.
            field += patterns.grating(
                self.shape, length, tilt + math.pi / 2, weights, rng.uniform(0, 2 * math.pi)
            )
        return field, (f"{family} period {period}", f"angle {angle}", f"colour {colour}")

    def _pick(self, gene: str, priors: Mapping[str, float], fatigue: float = 1.0) -> str:
        names = tuple(f"{gene} {value}" for value in priors)
        if names not in self._posteriors:
            self._posteriors[names] = self._posterior(names, np.array(list(priors.values())))
        wins, exposure = self._posteriors[names]
        rates = self.target.rng.gamma(wins) / exposure
        if fatigue < 1:
            rates *= fatigue ** np.array([self.uses[name] for name in names], float) + 0.05
        if self.rewards:
            rates *= 1 + REWARD * np.array([self.rewards[name] for name in names])
        chosen = int(rates.argmax())
        self.uses[names[chosen]] += 1
        return list(priors)[chosen]

    def _posterior(self, names: Sequence[str], priors: Array) -> tuple[Array, Array]:
        overall, own = (
            np.array([table.get(name, Record())[:2] for name in names], float)
            for table in (self.overall, self.own_class)
        )
        wins, exposure = (overall + CLASS_WEIGHT * own).T
        # The prior centres on the rate of all the gene's values together.
        pooled = (wins.sum() + 1) / (exposure.sum() + 1)
        return wins + PRIOR_WINS, exposure + PRIOR_WINS / (pooled * priors / priors.mean())
