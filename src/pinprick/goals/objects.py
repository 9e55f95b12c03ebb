"""Goals for detectors: objects vanish, change their class, or appear where there are none."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pinprick.core.boxes import MATCHING_IOU, Boxes, areas, intersections, ious, matched
from pinprick.core.errors import InputError
from pinprick.core.labels import Classes, Label
from pinprick.core.scenes import Scene, Stake
from pinprick.core.settings import refuse_unused
from pinprick.core.space import Array
from pinprick.data.dataset import Case
from pinprick.goals.base import Aim, Answer, Assessment, Goal, Objects, Skip, Stop, Wishes, percent
from pinprick.readings.boxes import BoxReading, Detections

BACKGROUND_IOU = 0.1
"""A box that overlaps every object less than this is a false one, and not a badly placed one."""
MOST_NAMED = 5


class Expected(NamedTuple):
    objects: Boxes
    clean: Detections


class _ObjectGoal(Goal[Detections, Expected]):
    sees_scores = True

    def __init__(self, wishes: Wishes) -> None:
        options, reading = wishes.options, wishes.reading
        assert isinstance(reading, BoxReading)
        refuse_unused(options, "abstain top_k tolerance reference ignore", "a detector")
        wishes.refuse_targets("a detector")
        self.reading, self.has_boxes = reading, wishes.true_classes is not None
        names = wishes.class_names or reading.name_classes(set())
        self.classes = Classes.of((), names, reading.class_count, reading.answers_text)
        self.named = len(names or ()) if wishes.names_given and not reading.answers_text else None
        """How many classes the user has named."""
        self.only = [self.classes.find(name) for name in options.only_class]
        self.targets = [self.classes.find(name) for name in options.target]
        true_classes = wishes.true_classes or set()
        self.unknown = sorted(str(c) for c in true_classes if self._in_model_terms(c) is None)
        if true_classes and len(self.unknown) == len(true_classes):
            raise InputError(
                f"the true boxes' classes, such as {self.unknown[0]}, are none of the model's. "
                "List the model's in order, as the boxes name them, with --classes FILE."
            )

    def scene(self, case: Case, clean: Detections, new: Detections) -> Scene:
        truth = self._truth(case)
        return Scene(clean.found.stored(), new.found.stored(), truth.stored() if truth else [])

    def _check_classes(self, clean: Detections) -> None:
        """Too short a list of names is the only sign that the model counts in another way."""
        if self.named and (highest := clean.found.labels.max(initial=0)) >= self.named:
            raise InputError(
                f"the model finds class {highest}, but --classes names only 0 to {self.named - 1}. "
                "List all of its own, with any background and any unused numbers."
            )

    def _truth(self, case: Case) -> Boxes:
        """The true boxes that are of the model's classes."""
        if case.boxes is None:
            return Boxes.of([])
        labels = [self._in_model_terms(label) for label in case.boxes.labels.tolist()]
        known = case.boxes[[label is not None for label in labels]]
        return replace(known, labels=np.array([x for x in labels if x is not None] or known.labels))

    def _in_model_terms(self, label: Label) -> Label | None:
        if isinstance(label, int) and not self.classes.answers_text:
            return label if label < (self.classes.count or label + 1) else None
        if isinstance(label, int) and label >= len(self.classes.names or ()):
            return None
        try:
            return self.classes.find(label)
        except InputError:
            return None

    def _listed(self, labels: list[Label]) -> str:
        names = map(self.classes.name, labels)
        return " or ".join(f"object of class {n}" if n.isdecimal() else n for n in names)

    def _nearness(self, scores: Array, wanted: Array) -> Array:
        """How near the best of the `wanted` candidates is to the threshold, from 0 to 1."""
        best = np.where(wanted, scores, 0).max(axis=-1, initial=0)
        return np.asarray(np.minimum(1, best / max(self.reading.threshold, 1e-9)))


class Hide(_ObjectGoal):
    """An object is lost when no detection of its class lies on it."""

    stops = Stop.WORST_CASE
    loss_from_labels = True
    measure = "share of objects kept"
    fate = "being lost"

    def __init__(self, wishes: Wishes) -> None:
        super().__init__(wishes)
        self.fooled_at = wishes.options.fooled_at

    def describe(self) -> str:
        kind = f"{'true ' * self.has_boxes}{self._listed(self.only) or 'object'}"
        share = "" if self.fooled_at is None else f", for {percent(1 - self.fooled_at)} of them"
        strangers = ", ".join(self.unknown[:MOST_NAMED]) + "..." * (len(self.unknown) > MOST_NAMED)
        return (
            f"any {kind} that is found when clean {self.fate} (at IoU {MATCHING_IOU}){share}"
            + f", leaving out classes that the model lacks ({strangers})" * bool(self.unknown)
        )

    def expect(self, case: Case, clean: Detections) -> Expected | Skip:
        self._check_classes(clean)
        objects = self._objects(case, clean.found)
        if not objects:
            kind = f"{'true ' * self.has_boxes}{self._listed(self.only) or 'object'}"
            other = f" other than {self._listed(self.targets)}" if self.targets else ""
            return Skip("skipped", f"the model finds no {kind}{other} in it when clean")
        return Expected(objects, clean)

    def assess(self, expected: Expected, new: Detections) -> Assessment:
        strengths = self._strengths(expected, new, self.reading.has_scores)
        kept = float(np.mean(strengths > 0))
        failed = kept < 1 if self.fooled_at is None else kept <= self.fooled_at

        def answer(strengths: Array) -> Answer:
            objects = Objects(expected.objects.corners, strengths)
            return Answer(failed, None, float(strengths.mean()), output=strengths, objects=objects)

        unscored = answer(self._strengths(expected, new, with_scores=False))
        return Assessment(answer(strengths), failed, kept, kept < 1, not kept, unscored)

    def aim(self, expected: Expected) -> Aim:
        return Aim(tuple(np.unique(expected.objects.labels).tolist()), tuple(self.targets))

    def scene(self, case: Case, clean: Detections, new: Detections) -> Scene:
        objects, loaded = self._objects(case, clean.found), case.loaded
        lost = self._strengths(Expected(objects, clean), new, with_scores=False) == 0
        sizes = (
            areas(objects.corners) * np.prod(loaded.source_extent) / np.prod(loaded.space.extent)
        )
        stakes = list(
            map(Stake, objects.stored(), sizes.round().tolist(), lost.tolist(), strict=True)
        )
        return super().scene(case, clean, new).with_stakes(stakes)

    def _objects(self, case: Case, found: Boxes) -> Boxes:
        """The clean detections, or with true boxes, those of them that the model finds."""
        if self.has_boxes:
            found = matched(self._truth(case), found)
        return found[found.are(self.only).any(axis=0)] if self.only else found

    def _strengths(self, expected: Expected, new: Detections, with_scores: bool) -> Array:
        """0 for an object that is lost; otherwise from 1/2 to 1, as it is more firmly held."""
        grips = self._grips(expected.objects, new.found, with_scores)
        return np.asarray(np.where(grips >= 0, (1 + grips) / 2, 0))

    def _grips(self, objects: Boxes, found: Boxes, with_scores: bool) -> Array:
        """How far each object is from being lost, from 0 to 1, or -1 if it is."""
        overlaps = ious(objects.corners, found.corners) * found.are(objects.labels)
        margins = (overlaps - MATCHING_IOU).clip(0) / (1 - MATCHING_IOU)
        if with_scores:  # Either margin will do, so their product is what must fall.
            threshold = self.reading.threshold
            top = 1 if threshold < 1 else 100
            margins = margins * ((found.scores - threshold) / abs(top - threshold)).clip(0, 1)
        return np.asarray(np.where(overlaps >= MATCHING_IOU, margins, -1).max(axis=1, initial=-1))


class Mislabel(Hide):
    """An object fails when it is lost, and a detection of a new class lies on it."""

    def __init__(self, wishes: Wishes) -> None:
        super().__init__(wishes)
        self.fate = f"being taken for {self._listed(self.targets) or 'another class'}"

    def _objects(self, case: Case, found: Boxes) -> Boxes:
        objects = super()._objects(case, found)
        return objects[~objects.are(self.targets).any(axis=0)] if self.targets else objects

    def _strengths(self, expected: Expected, new: Detections, with_scores: bool) -> Array:
        grips = self._grips(expected.objects, new.found, with_scores)
        renamed = self._wrong(expected, new.found).any(axis=1)
        nearness = self._nearness(new.faint.scores, self._wrong(expected, new.faint)) * with_scores
        # The old class must go and a new one come, and each is half of what is left to do.
        left = np.where(grips >= 0, (1 + grips) / 2, 0) + np.where(renamed, 0, 1 - nearness / 2)
        return np.asarray(np.where(left > 0, (2 + left) / 4, 0))

    def _wrong(self, expected: Expected, boxes: Boxes) -> Array:
        """For each object, which of `boxes` lie on it with a class that it did not have."""
        objects, clean = expected.objects, expected.clean.found
        had = (ious(objects.corners, clean.corners) >= MATCHING_IOU) @ boxes.are(clean.labels)
        wanted = boxes.are(self.targets).any(axis=0) if self.targets else True
        return np.asarray((ious(objects.corners, boxes.corners) >= MATCHING_IOU) & ~had & wanted)


class Appear(_ObjectGoal):
    """A detection appears where there is no clean one, and no true box."""

    measure = "false objects"

    def __init__(self, wishes: Wishes) -> None:
        super().__init__(wishes)
        refuse_unused(wishes.options, "only_class fooled_at", "--goal appear (see --target)")

    def describe(self) -> str:
        where = "no true box or clean detection" if self.has_boxes else "no clean detection"
        return f"any {self._listed(self.targets) or 'object'} being found where there is {where}"

    def expect(self, case: Case, clean: Detections) -> Expected:
        self._check_classes(clean)
        return Expected(case.boxes or Boxes.of([]), clean)

    def assess(self, expected: Expected, new: Detections) -> Assessment:
        false = new.found[self._are_false(expected, new.found)]
        nearness = self._nearness(new.faint.scores, self._are_false(expected, new.faint))
        loss = -float(false.scores.sum()) if false else 1 - float(nearness)
        label = false.labels[0].item() if false else None
        answer = Answer(bool(false), label, loss, output=np.array([loss]))
        moved = len(new.found) != len(expected.clean.found) and not self.targets
        return Assessment(answer, bool(false), len(false), moved)

    def aim(self, expected: Expected) -> Aim:
        return Aim(toward=tuple(self.targets))

    def _are_false(self, expected: Expected, boxes: Boxes) -> Array:
        truth = expected.objects
        known = np.vstack([expected.clean.found.corners, truth.corners])
        apart = (ious(boxes.corners, known) < BACKGROUND_IOU).all(axis=1)
        in_crowds = intersections(boxes.corners, truth.corners[truth.crowds]).sum(axis=1)
        wanted = boxes.are(self.targets).any(axis=0) if self.targets else True
        return np.asarray(apart & (in_crowds < MATCHING_IOU * areas(boxes.corners)) & wanted)


def for_detector(wishes: Wishes) -> Goal[Detections, Expected]:
    options = wishes.options
    if options.goal == "hide":
        refuse_unused(options, "target", "--goal hide")
    if options.goal == "appear":
        return Appear(wishes)
    return (Mislabel if options.goal == "mislabel" or options.target else Hide)(wishes)
