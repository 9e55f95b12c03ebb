"""Candidates bred from genes: a pattern, and how it is turned, sized, placed and mixed."""

import math
from typing import NamedTuple

import numpy as np

from pinprick.attacks import patterns
from pinprick.attacks.auto import sketch as sketches
from pinprick.attacks.auto import sketching
from pinprick.attacks.auto import tiles as shipped
from pinprick.attacks.auto.selection import Selection, Trait, trait
from pinprick.attacks.base import Target
from pinprick.attacks.sources import Gene
from pinprick.attacks.starts import donor_point, useful_donors
from pinprick.core.space import Array
from pinprick.surrogates.guides import MANY_CLASSES

Genes = tuple[Gene, ...]

# Each weight below is a value's prior rate of success against its siblings'. They were measured on
# the tuning images, and a run's dictionary soon outweighs them.
FAMILIES = {"conv": 2.0, "mixed": 1.0, "attention": 1.3, "grating": 0.4, "stripes": 0.4}
DENSE_FAMILIES = {"conv": 1.0, "mixed": 0.8, "attention": 0.5, "grating": 0.4, "stripes": 2.5}
"""For maps and signals, where a texture need only confuse a neighbourhood."""
OBJECT_FAMILIES = DENSE_FAMILIES | {"stripes": 5.0}
"""For detectors, which are mostly light networks."""
PICTURE_FAMILIES = {"car": 3.0, "street": 1.0}
"""For segmenters alone: faint pictures of things, which a model then finds all over."""
THING = "thing"
"""The family of tiles that push toward one kind of thing, where a texture pushes no way at all."""
THING_PRIORS = {"few classes": 6.0, "many classes": 1.0}
"""Among many classes a texture lands in some other one; among few, it must push the right way."""
DONOR, DONOR_PRIOR = "donor", 0.7
"""LSDAT's idea: the detail of an input of another class, or of the chosen one."""
DONOR_GRAIN = trait("donor grain", {7: 1.0, 21: 1.0, 63: 1.0})
KIND_FATIGUE = 0.5
BREADTH = trait("breadth", {"one thing": 1.0, "conv": 1.3, "attention": 1.0})
"""A tile shows one thing, or its whole kind as one family of networks sees it."""
FAMILY_FATIGUE = 0.75
"""Each use on this input makes a family this much less likely to be next."""

_PERIODS = dict.fromkeys((2.5, 3.2, 4, 5, 6.5, 8, 11, 15, 20), 1.0)
"""In pixels, about a quarter apart."""
PERIODS = {family: trait(f"{family} period", _PERIODS) for family in ("grating", "stripes")}
FINEST = 2
"""A stride of two turns such stripes into a flat colour, which upsets light networks most."""
DENSE_PERIODS = PERIODS | {"stripes": trait("stripes period", {FINEST: 3.0} | _PERIODS)}
_SHORT_PERIODS = dict.fromkeys((FINEST, 2.5, 3.2, 4, 5), 2.0) | dict.fromkeys((6.5, 8, 11), 0.9)
OBJECT_PERIODS = PERIODS | {"stripes": trait("stripes period", _SHORT_PERIODS)}
OBJECT_FATIGUE = 0.6
"""Each period and each axis hides different objects, so they take turns."""
ANGLE = trait("angle", dict.fromkeys((30, 60, 120, 150), 1.0))
AXIS = trait("angle", {"vertical": 1.5, "horizontal": 1.0})
COLOURS = {"grey": (1, 1, 1), "green": (-1, 1, -1), "red": (1, -1, -1), "blue": (-1, -1, 1)}
COLOUR = trait("colour", dict.fromkeys(COLOURS, 1.0))
DENSE_COLOUR = trait("colour", dict.fromkeys(COLOURS, 1.0) | {"grey": 6.0})
FOCUS = {
    "l2": trait("focus", {1.2: 1.0, 0.8: 1.5, 0.55: 1.2, 0.4: 0.7}),
    "linf": trait("focus", {3: 1.0}),
    "l0": trait("focus", {2: 1.0, 1.2: 1.5, 0.8: 1.0}),
}
"""The width of the window that gathers the change toward the subject."""
_SOME_ERASING = trait("erase", {0.2: 1.0, 0.45: 1.3, 0.8: 0.8})
ERASE = {"l2": _SOME_ERASING, "linf": _SOME_ERASING, "l0": trait("erase", {0: 1.0})}
"""How much of the input's own detail is cancelled. At L0 there are too few entries for that."""
GRAINS = {3: 0.8, 7: 1.5, 21: 1.0}
"""The width in pixels of what counts as detail."""
GRAIN = trait("grain", GRAINS)
SKETCH = trait("sketch", dict.fromkeys(sketching.GRAINS, 1.0))
FEWEST_SKETCHES, MOST_SKETCHES = 0.1, 0.85
"""The share of draws. Only examples move it, since far outside the ball any sketch fools."""
SMOOTH_SHARE = 0.75
"""A model is taken to be nearly linear if this share of its examples came from the sketch."""
RIVALS = 9
RIVAL_FATIGUE = 0.3
TEXTURE_SHARE = trait("texture share", {0: 1.0, 0.7: 1.0})
"""How much of a pattern is laid over the sketch's direction."""


class Poses(NamedTuple):
    """The ways in which a kind of tile is worth laying."""

    turn: Trait
    zoom: Trait
    zoom_if_large: Trait
    """A large picture may well be shrunk inside the model, so the tile may grow to fit."""
    native_side: int
    fatigue: float

    @classmethod
    def of(
        cls, turns: dict[str, float], zooms: dict[float, float], side: int, fatigue: float
    ) -> Poses:
        or_fit = trait("zoom", {**zooms, "fit": 2.0})
        return cls(trait("turn", turns), trait("zoom", zooms), or_fit, side, fatigue)


TEXTURE_POSES = Poses.of(
    {"none": 3.0, "mirror": 2.0, "quarter": 0.7, "half": 0.7},
    {1: 4.0, 0.8: 0.7, 1.3: 0.7},
    224,
    0.3,
)
THING_POSES = Poses.of({"none": 1.0, "mirror": 1.0}, {1: 2.0, 0.8: 1.0, 1.3: 1.0}, 224, 0.6)
PICTURE_POSES = Poses.of({"none": 2.0, "mirror": 1.0}, {1: 1.0}, 360, 0.7)


class Pattern(NamedTuple):
    field: Array
    """With a mean square of one."""
    genes: Genes
    is_picture: bool


def chance(attempt: int) -> float:
    """How likely the nth try is to be the first success, or the best so far, if all are alike."""
    return 1 / (attempt + 1)


def _priors(target: Target) -> dict[str, float]:
    if target.worst_case:
        textures = OBJECT_FAMILIES if target.clean.objects else DENSE_FAMILIES
        pictures = PICTURE_FAMILIES if target.clean.labels is not None else {}
        return textures | pictures | {THING: THING_PRIORS["many classes"]}
    if sketches.suits(target.space):
        return FAMILIES  # A tile of a thing is larger than the whole picture.
    return FAMILIES | {THING: THING_PRIORS["few classes" if _must_aim(target) else "many classes"]}


def _must_aim(target: Target) -> bool:
    return bool(target.aim.toward) or 0 < (target.access.class_count or 0) <= MANY_CLASSES


class Breeder:
    def __init__(self, target: Target, *, tiles: bool = True, learn: bool = True) -> None:
        self.target, self.shape = target, target.x.shape
        self.selection = Selection(target, learn)
        self.sparse = target.ball.norm == "l0"
        self.banks = shipped.banks(self.sparse) if tiles and len(target.space.extent) > 1 else {}
        self.kinds = trait("thing", dict.fromkeys(shipped.kinds_of_thing(), 1.0))
        at_hand = {*PERIODS, *self.banks, *[THING] * bool(self.banks and not self.sparse)}
        self.families = {name: prior for name, prior in _priors(target).items() if name in at_hand}
        sketched, patterned = map(self.selection.examples, (SKETCH, ERASE[target.ball.norm]))
        self.sketch_share = (sketched + 2) / (sketched + patterned + 3)  # It starts out trusted.
        self._sketches: dict[str, list[Array]] = {}
        self.has_sketch = bool(self._sketched("coarse"))
        # A sketch makes better use of donors than their detail does.
        self.donors = [] if self.has_sketch else useful_donors(target)
        self.families |= {DONOR: DONOR_PRIOR} if self.donors else {}
        self.draws = 0
        self._details: dict[int, Array] = {}

    def draw(self) -> tuple[Array, Genes]:
        """A direction for the whole input, and the genes to credit for it."""
        self.draws += 1
        odds = min(MOST_SKETCHES, max(FEWEST_SKETCHES, self.sketch_share**2))
        if not (self.has_sketch and self.target.rng.random() < odds):
            return self._textured()
        sketch = self.selection.pick(SKETCH)
        directions = self._sketched(str(sketch.value))
        ranks = trait("rival", {rank: 1 / rank for rank in range(1, len(directions) + 1)})
        rival, share = self.selection.pick(ranks, RIVAL_FATIGUE), self.selection.pick(TEXTURE_SHARE)
        direction, genes = directions[int(rival.value) - 1], (sketch, rival, share)
        if not share.value:
            return direction, genes
        # The pattern gets no credit here, since most of any success is the sketch's.
        return direction + float(share.value) * patterns.normalised(self._textured()[0]), genes

    def smooth_directions(self, genes: Genes) -> list[Array]:
        """The coarse sketch's, if these genes come from a sketch and the model seems smooth."""
        smooth = self.sketch_share > SMOOTH_SHARE and not set(genes).isdisjoint(SKETCH.genes)
        smooth &= not (self.sparse or self.target.minimize)
        return self._sketched("coarse") if smooth else []

    def _sketched(self, grain: str) -> list[Array]:
        """The sketch's directions for this input, if there is a sketch."""
        if grain not in self._sketches:
            self._sketches[grain] = sketching.sketched(self.target, grain, RIVALS)
        return self._sketches[grain]

    def _textured(self) -> tuple[Array, Genes]:
        field, genes, _ = self.pattern()
        norm, pick = self.target.ball.norm, self.selection.pick
        focus, erase = pick(FOCUS[norm]), pick(ERASE[norm])
        genes += (focus, erase)
        if erase.value:
            genes += (grain := pick(GRAIN),)
            field = field - float(erase.value) * self.detail(int(grain.value))
        if norm != "linf":  # Only signs matter there.
            # Later tries look further from the centre, where the subject was not.
            centre = self.target.rng.normal(0, min(0.25, 0.02 * (self.draws - 1)), 2)
            field = field * patterns.spotlight(self.shape, float(focus.value), tuple(centre))
        return field, genes

    def pattern(self, over: int | None = None) -> Pattern:
        """Each class that a pattern may lie `over` learns its own family."""
        gene = self.selection.pick(trait("family", self.families, over), FAMILY_FATIGUE)
        family = str(gene.value)
        if family in PERIODS:
            field, genes = self._grating(family)
        elif family == DONOR:
            field, genes = self._donor_detail()
        elif family == THING:
            if self.target.worst_case or _must_aim(self.target):
                self.selection.refresh(gene)  # Its kinds tire one by one instead.
            field, genes = self._thing()
        else:
            poses = PICTURE_POSES if family in PICTURE_FAMILIES else TEXTURE_POSES
            field, genes = self._tile(self.banks[family], poses)
        return Pattern(field, (*genes, gene), family in PICTURE_FAMILIES)

    def detail(self, grain: int) -> Array:
        """A cheap stand-in for the input's sparse part."""
        if grain not in self._details:
            self._details[grain] = patterns.normalised(patterns.high_pass(self.target.x, grain))
        return self._details[grain]

    def _donor_detail(self) -> tuple[Array, Genes]:
        grain = self.selection.pick(DONOR_GRAIN)
        donor = donor_point(self.target, self.donors[self.target.rng.integers(len(self.donors))])
        return patterns.normalised(patterns.high_pass(donor, int(grain.value))), (grain,)

    def _thing(self) -> tuple[Array, Genes]:
        kind, breadth = self.selection.pick(self.kinds, KIND_FATIGUE), self.selection.pick(BREADTH)
        bank = self.banks[str(kind.value)]
        if breadth.value != "one thing":
            bank = trait("tile", {f"broad-{kind.value}-{breadth.value}": 1.0})
        field, genes = self._tile(bank, THING_POSES)
        return field, (*genes, kind, breadth)

    def _tile(self, bank: Trait, poses: Poses) -> tuple[Array, Genes]:
        pick = self.selection.pick
        fit = min(self.shape[:2]) / poses.native_side
        name, turn = pick(bank, poses.fatigue), pick(poses.turn)
        zoom = pick(poses.zoom_if_large if fit > 1.5 else poses.zoom)
        tile = shipped.posed(
            str(name.value), fit if zoom.value == "fit" else float(zoom.value), str(turn.value)
        )
        down, across = self.target.rng.integers(len(tile), size=2).tolist()
        return patterns.repeated(tile, self.shape, (down, across)), (name, turn, zoom)

    def _grating(self, family: str) -> tuple[Array, Genes]:
        """Stripes are gratings that lie exactly along an axis, as a network's strides do."""
        rng, pick = self.target.rng, self.selection.pick
        is_dense = self.target.worst_case
        periods, fatigue = DENSE_PERIODS if is_dense else PERIODS, 1.0
        if self.target.clean.objects:
            periods, fatigue = OBJECT_PERIODS, OBJECT_FATIGUE
        period = pick(periods[family], fatigue)
        colour = pick(DENSE_COLOUR if is_dense else COLOUR)
        if family == "stripes":
            angle = pick(AXIS, fatigue) if self.shape[0] > 1 else AXIS.genes[0]
            tilt = 0.0 if angle.value == "vertical" else math.pi / 2
        else:
            angle = pick(ANGLE)
            tilt = math.radians(float(angle.value) + rng.uniform(-25, 25))
        # The jitter of each gene reaches about halfway to its neighbours.
        channels = self.shape[2]
        weights = np.resize(COLOURS[str(colour.value)], channels) + rng.normal(0, 0.2, channels)
        weights /= np.sqrt(np.mean(weights**2))
        length = float(period.value) * rng.uniform(0.87, 1.15)

        def wave(angle: float) -> Array:
            if period.value == FINEST:  # These work only if they fit the grid exactly.
                phase = rng.choice((-1, 1)) * math.pi / 4
                return patterns.grating(self.shape, FINEST, angle, weights, phase)
            return patterns.grating(self.shape, length, angle, weights, rng.uniform(0, 2 * math.pi))

        # Crossed waves peak on a lattice, which suits a ball of few entries.
        field = wave(tilt) + wave(tilt + math.pi / 2) if self.sparse else wave(tilt)
        return field, (period, angle, colour)
