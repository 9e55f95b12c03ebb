"""The goal for taggers: a tag crosses its threshold."""

import re
from typing import NamedTuple

from pinprick.core.errors import InputError
from pinprick.core.labels import Label, Truth, plain, same
from pinprick.core.settings import refuse_unused
from pinprick.data.dataset import Case
from pinprick.goals.base import Aim, Answer, Assessment, Goal, Skip, Wishes
from pinprick.readings.tags import TagSet


class Expected(NamedTuple):
    on: frozenset[Label]
    wrong: frozenset[Label]
    """Tags that the clean answer has wrong. A change to one of them is no failure."""
    targets: tuple[Label, ...]


class FlipTag(Goal[TagSet, Expected]):
    measure = "tags"

    def __init__(self, wishes: Wishes) -> None:
        options = wishes.options
        refuse_unused(options, "abstain top_k tolerance reference fooled_at ignore", "a tagger")
        if options.only_class and (options.target or wishes.has_targets):
            raise InputError("for tags, give --only-class (either way) or --target (on), not both")
        self.whole_names = {plain(name) for names in wishes.class_names or () for name in names}
        self.classes = wishes.classes(
            {tag for label in wishes.labels for tag in self._split(label)}
        )
        self.only = tuple(self.classes.find(name) for name in options.only_class)
        self.targets = tuple(self.classes.find(name) for name in options.target)
        self.has_targets, self.labelled = wishes.has_targets, bool(wishes.labels)

    def describe(self) -> str:
        if self.targets or self.has_targets:
            return f"{self._listed(self.targets, ' or ') or 'the target tag'} turning on"
        tag = self._listed(self.only, " or ") or (
            "any tag that was right" if self.labelled else "any tag"
        )
        return f"{tag} turning on or off"

    def truth(self, label: Truth) -> tuple[Label, ...]:
        return tuple(map(self.classes.find, self._split(label)))

    def expect(self, case: Case, clean: TagSet) -> Expected | Skip:
        wrong: set[Label] = set()
        if isinstance(case.label, tuple):
            wrong = {tag for tag in clean.on if not _among(tag, case.label)}
            wrong |= {tag for tag in case.label if not any(same(tag, on) for on in clean.on)}
        targets = case.target if isinstance(case.target, tuple) else self.targets
        off = tuple(tag for tag in targets if not any(same(tag, on) for on in clean.on))
        if targets and not off:
            return Skip(
                "skipped", "its clean answer has the target already", None, self._shown(clean.on)
            )
        watched = off or self.only or range(self.classes.count or 0)
        if watched and all(_among(tag, wrong) for tag in watched):
            return Skip("misclassified", answer=self._shown(clean.on))
        return Expected(clean.on, frozenset(wrong), off)

    def assess(self, expected: Expected, new: TagSet) -> Assessment:
        failed = bool(self._flipped(expected, new))
        margins = [
            margin if tag in expected.on else -margin
            for tag, margin in (new.margins or {}).items()
            if self._watches(expected, tag)
        ]
        loss = None if new.margins is None else min(margins, default=0.0)
        return Assessment(Answer(failed, self._shown(new.on), loss, output=new.values), failed)

    def aim(self, expected: Expected) -> Aim:
        held = tuple(tag for tag in sorted(expected.on) if self._watches(expected, tag))
        off = tuple(tag for tag in self.only if not _among(tag, expected.on))
        return Aim(held, expected.targets or off)

    def by_class(self, expected: Expected, new: TagSet) -> dict[Label, bool]:
        """The tags that were on, those that were chosen, and any other that came on."""
        flipped = self._flipped(expected, new)
        held = [tag for tag in expected.on if self._watches(expected, tag)]
        chosen = [
            tag
            for tag in expected.targets or self.only
            if not any(same(tag, t) for t in (*held, *flipped))
        ]
        return {tag: tag in flipped for tag in (*held, *chosen, *flipped)}

    def _flipped(self, expected: Expected, new: TagSet) -> set[Label]:
        return {tag for tag in expected.on ^ new.on if self._watches(expected, tag)}

    def _watches(self, expected: Expected, tag: Label) -> bool:
        chosen = expected.targets or self.only
        return (not chosen or _among(tag, chosen)) and not _among(tag, expected.wrong)

    def _split(self, label: Truth) -> tuple[Label, ...]:
        """A CSV lists an input's tags in one cell, as in cat|dog."""
        if isinstance(label, float):
            raise InputError(f"a tagger's labels are the tags that are on, not {label}")
        if isinstance(label, str) and plain(label) not in self.whole_names:
            return tuple(tag for part in re.split("[|;,]", label) if (tag := part.strip()))
        return label if isinstance(label, tuple) else (label,)

    def _shown(self, tags: frozenset[Label]) -> str:
        return self._listed(tuple(sorted(tags)), ", ") or "no tags"

    def _listed(self, tags: tuple[Label, ...], joint: str) -> str:
        return joint.join(map(self.classes.name, tags))


def _among(tag: Label, tags: frozenset[Label] | set[Label] | tuple[Label, ...]) -> bool:
    return tag in tags or (isinstance(tag, str) and any(same(other, tag) for other in tags))
