"""The goal for segmenters: the map's overlap with the truth falls."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from pinprick.core.errors import InputError, SampleError
from pinprick.core.labels import Classes, Label
from pinprick.core.settings import refuse_unused
from pinprick.core.space import Array
from pinprick.data.dataset import Case
from pinprick.goals.base import (
    DEFAULT_FOOLED_AT,
    Answer,
    Assessment,
    Goal,
    Skip,
    Stop,
    Wishes,
    percent,
)
from pinprick.goals.overlap import class_ious, dice, mean_iou
from pinprick.goals.values import check_shape
from pinprick.readings.base import UnclearOutputError
from pinprick.readings.masks import UNCOVERED, ClassMap, MapReading

VOID = 255
"""By custom, the mask value that is not scored."""


class MaskError(SampleError):
    """A true mask does not fit the model's classes."""


@dataclass(frozen=True)
class Expected:
    clean: ClassMap
    maps: list[Array]
    """The clean prediction, as it is scored: one map of labels, or one for each chosen class."""
    truths: list[Array] | None
    """The same from the true mask, at the pixels that are scored."""
    scored: Array | None
    clean_score: float = 1.0


class LoseOverlap(Goal[ClassMap, Expected]):
    stops = Stop.WORST_CASE
    loss_from_labels = True

    def __init__(self, wishes: Wishes) -> None:
        options, reading = wishes.options, wishes.reading
        assert isinstance(reading, MapReading)
        refuse_unused(options, "target abstain top_k tolerance reference", "a segmenter")
        wishes.refuse_targets("a segmenter")
        if not wishes.has_masks:
            refuse_unused(options, "ignore", "a run without --masks")
        elif reading.overlaps and len(options.only_class) != 1:
            raise InputError("the model's maps may overlap; name the masks' one with --only-class")
        elif reading.answers_text and not wishes.class_names:
            raise InputError("the model names its masks; number them as yours are with --classes")
        self.reading, self.ignore, self.has_masks = reading, options.ignore, wishes.has_masks
        self.skips_background = wishes.skips_background
        self.fooled_at = DEFAULT_FOOLED_AT if options.fooled_at is None else options.fooled_at
        # A one-class model's --only-class is a class of the masks, which may have many.
        self.one_class = reading.is_binary and wishes.has_masks and reading.is_one_map
        count = None if self.one_class else reading.class_count
        self.classes = Classes.of((), wishes.class_names, count, reading.answers_text)
        self.named = [self.classes.find(name) for name in options.only_class]
        self.only = [reading.index_of(label) for label in self.named]
        if reading.overlaps and not self.only:
            self.only = list(range(reading.class_count or 0))
        self.measure = "Dice" if reading.is_binary or self.only else "mIoU"

    def describe(self) -> str:
        of = f" of {' and '.join(map(self.classes.name, self.named))}" if self.named else ""
        against = "the masks" if self.has_masks else "the clean map"
        share = percent(self.fooled_at)
        return f"the {self.measure}{of} against {against} falling to {share} of its clean value"

    def expect(self, case: Case, clean: ClassMap) -> Expected | Skip:
        maps = self._maps(clean)
        if case.mask is None:
            return Expected(clean, maps, None, None)
        truths, scored = self._truths(case.mask)
        score = self._overlap([found[scored] for found in maps], truths)
        if not score:
            return Skip("skipped", f"its clean {self.measure} is 0, and cannot fall")
        if not scored.any():
            return Skip("skipped", "no pixel of its mask is scored")
        return Expected(clean, maps, truths, scored, score)

    def assess(self, expected: Expected, new: ClassMap) -> Assessment:
        check_shape(new.values, expected.clean.values)
        maps = self._maps(new)
        score = agreement = self._overlap(maps, expected.maps)
        if expected.truths is not None:
            score = self._overlap([found[expected.scored] for found in maps], expected.truths)
        # Attacks steer by the clean prediction, and never see the masks.
        answer = Answer(
            agreement <= self.fooled_at, None, agreement, self._drawn(new, maps), new.values
        )
        return Assessment(answer, score <= self.fooled_at * expected.clean_score, score)

    def by_class(self, expected: Expected, new: ClassMap) -> dict[Label, bool]:
        """The classes of the clean map, and whether each has lost its overlap with itself."""
        maps, names = self._maps(new), expected.clean.names or {}
        if self.only:
            pairs = zip(self.only, maps, expected.maps, strict=False)
            overlaps = {label: dice(now, was) for label, now, was in pairs if was.any()}
        elif self.reading.is_binary:
            overlaps = {1: dice(maps[0], expected.maps[0])} if expected.maps[0].any() else {}
        else:
            present = set(np.unique(expected.maps[0]).tolist()) - ({UNCOVERED} if names else set())
            overlaps = {
                k: iou for k, iou in class_ious(maps[0], expected.maps[0]).items() if k in present
            }
        return {names.get(k, k): overlap <= self.fooled_at for k, overlap in overlaps.items()}

    def report_arrays(self, expected: Expected, new: ClassMap) -> dict[str, Array]:
        clean = self._drawn(expected.clean, expected.maps)
        return {"map_clean": clean, "map": self._drawn(new, self._maps(new))}

    def _maps(self, found: ClassMap) -> list[Array]:
        labels = found.labels
        if self.one_class and self.only not in ([], [1]):
            if labels.max() > 1:
                raise UnclearOutputError(
                    f"the model seemed to have one class, but it returned class {labels.max()}. "
                    "Name its classes with --classes."
                )
            return [labels == 1]
        if self.only:
            return [found.region(label) for label in self.only]
        return [labels == 1 if self.reading.is_binary and labels.max() <= 1 else labels]

    def _drawn(self, found: ClassMap, maps: list[Array]) -> Array:
        return maps[0] if len(maps) == 1 else found.labels

    def _overlap(self, maps: list[Array], others: list[Array]) -> float:
        measure = dice if self.measure == "Dice" else mean_iou
        return fmean(map(measure, maps, others, strict=True))

    def _truths(self, mask: Array) -> tuple[list[Array], Array]:
        """The mask in the form of `_maps`, and where it is scored."""
        scored = np.ones(mask.shape, bool) if self.ignore is None else mask != self.ignore
        if self.skips_background:
            mask = np.where((mask == 0) | (mask == VOID), VOID, mask - 1)
        present, count = set(np.unique(mask[scored]).tolist()), self.reading.class_count
        one_region = self.reading.overlaps or (self.reading.is_binary and self.only in ([], [1]))
        if one_region and (present <= {0, VOID} or present <= {0, 1}):
            return [mask[scored] != 0], scored
        if VOID not in self.only and (count or 0) <= VOID:
            scored &= mask != VOID
            present -= {VOID}
        values = mask[scored]
        if self.only:
            regions = [values == label for label in self.only]
            return [np.any(regions, axis=0)] if self.one_class else regions, scored
        count = 2 if self.reading.is_binary else count
        if strays := [value for value in present if value < 0 or (count and value >= count)]:
            raise MaskError(
                f"a mask holds the value {max(strays)}, which is none of the model's classes. Name "
                "the value to skip with --ignore, the one to score with --only-class, or the "
                "model's classes with --classes."
            )
        return [values == 1 if self.reading.is_binary else values], scored
