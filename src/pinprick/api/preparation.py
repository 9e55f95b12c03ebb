"""All that can be read, checked and refused before the first query."""

import datetime
import importlib.metadata
import itertools
import math
import time
from pathlib import Path
from typing import Any

from pinprick.api.arguments import Objects
from pinprick.api.donors import choose_donors
from pinprick.attacks.catalogue import choose_attack
from pinprick.core import fingerprints
from pinprick.core.errors import InputError
from pinprick.core.scans import ShownScan
from pinprick.core.settings import OBJECT_GOALS, Settings, refuse_unused
from pinprick.core.sizes import Size
from pinprick.core.space import Space
from pinprick.core.userfile import UserObject
from pinprick.data.class_names import names_from
from pinprick.data.dataset import Case, Dataset
from pinprick.data.formats import Needs
from pinprick.data.palettes import palette_from
from pinprick.engine.queue import LONGEST_LAG
from pinprick.models import pipeline
from pinprick.models.base import Model
from pinprick.store import dictionaries
from pinprick.store.facts import Facts
from pinprick.surrogates import Surrogates, scouts

INSPECTED = 9
"""How many inputs stand for the data, where one alone could mislead."""
DARKEST_FULL_DEPTH = 2**14
"""Pictures that use all 16 bits reach this somewhere; those of 14 bits or fewer never do."""


class Preparation:
    def __init__(self, model: Model, objects: Objects, settings: Settings) -> None:
        self.model, self.settings, self.objects = model, settings, objects
        self.started = time.perf_counter()
        capabilities, options = model.capabilities, settings.attack
        self.attack = choose_attack(objects.attack, options, objects.parameters)
        self.own_goal = own_goal(objects.goal)
        self.class_names = names_from(objects.classes) or capabilities.class_names
        needs = Needs(
            capabilities.framing,
            settings.model.range,
            bits=settings.data.bits,
            shows_scans=pipeline.shows_scans(model, settings),
            window=settings.data.window,
            class_names=self.class_names,
            palette=palette_from(settings.data.palette, self.class_names),
        )
        data = Dataset.open(objects.data, needs, objects.annotations)
        if data.items[0].mask is None:
            refuse_unused(settings.data, "palette", "a run without masks")
        if not settings.data.ignore_labels:
            self.class_names = self.class_names or data.class_names
        self.data = (
            data.relabelled(lambda _: None) if settings.data.ignore_labels else data
        ).shuffled(options.seed)
        self.space = self._inspect()
        self.model = pipeline.for_inputs(model, self.space)
        self.size = Size.choose(options.norm, options.eps, self.space)
        self.attack.check_space(self.space)
        given = None if objects.donors is None else Dataset.open(objects.donors, needs)
        parts = (self.attack.parameters.get(part) for part in ("tiles", "scout"))
        is_default = self.attack.name == "auto" and all(parts) and not objects.surrogates
        self.may_use_scout = is_default and scouts.suit(self.space)
        self.donors = choose_donors(
            self.attack.traits, settings, self.data, given, self.space, self.may_use_scout
        )
        if not self.donors.datasets:
            refuse_unused(options, "donors", f"{self.attack.name} with this goal and data")
        self.references = (
            None if objects.reference is None else Dataset.open(objects.reference, needs)
        )
        self.dictionary_file = (
            dictionaries.read(Path(options.dictionary)) if options.dictionary else None
        )
        self.saved = dictionaries.Saved()
        if self.dictionary_file is not None:
            self.saved = dictionaries.decode(self.dictionary_file, str(options.dictionary))
        self.surrogates = None
        if objects.surrogates:
            self.surrogates = Surrogates(
                objects.surrogates, self.model, settings.model, settings.execution.device
            )
            first = next(self.data.readable()).loaded
            self.surrogates.load(first.row, first.space)

    @property
    def named_code(self) -> list[str]:
        """What `verify` will have to load again."""
        capabilities = self.model.capabilities
        goal = [self.own_goal.spec] if isinstance(self.own_goal, UserObject) else []
        return [capabilities.name] * capabilities.reopenable + goal

    def facts(self) -> Facts:
        capabilities, space, lag = self.model.capabilities, self.space, self.settings.attack.lag
        resolved: dict[str, Any] = {"eps": self.size.text}
        if isinstance(self.own_goal, UserObject):
            resolved["goal"] = self.own_goal.spec
        return Facts(
            version=importlib.metadata.version("pinprick"),
            started=now(),
            model=capabilities.name,
            reopenable=capabilities.reopenable,
            runtime=capabilities.runtime,
            data=self.data.name,
            settings=self.settings.recorded() | resolved,
            fingerprints=self._fingerprints(),
            value_range=(space.low / space.unit, space.high / space.unit),
            column_names=[column.name for column in space.columns],
            labelled=bool(self.data.labels),
            lag=f"2 + i/2, at most {LONGEST_LAG}" if lag is None else lag,
        )

    def _inspect(self) -> Space:
        """The space of a typical input. It is the same for any seed, so a default size is too."""
        cases = self.data.shuffled(seed=0).readable()
        first, options = next(cases), self.settings
        by_size = options.attack.eps is None and options.attack.norm != "linf"
        more = INSPECTED - 1 if by_size or first.loaded.brightest is not None else 0
        inspected = [first, *itertools.islice(cases, more)]
        self._check_depth(inspected)
        space = first.loaded.space
        if isinstance(space, ShownScan):
            space = space.picture()
        else:
            refuse_unused(options.data, "window", "data that is not grey DICOM of one frame")
        own_range = options.model.range == (space.low, space.high)
        if space.kind != "array" and not (self.model.capabilities.scales_pictures or own_range):
            subject = "this model, which gets pictures and sounds on their own scale"
            refuse_unused(options.model, "range", f"{subject} (for 12-bit pictures, see --bits)")
        spaces = sorted((case.loaded.space for case in inspected), key=lambda s: math.prod(s.shape))
        return spaces[len(spaces) // 2]

    def _check_depth(self, cases: list[Case]) -> None:
        peaks = [case.loaded.brightest for case in cases if case.loaded.brightest is not None]
        if not peaks:
            refuse_unused(self.settings.data, "bits", "data that is not 16-bit pictures")
        elif self.settings.data.bits is None and max(peaks) < DARKEST_FULL_DEPTH:
            bits = max(8, 2 * math.ceil(max(peaks).bit_length() / 2))
            raise InputError(
                f"these 16-bit pictures reach only {max(peaks):,} of 65,535, and --eps is a share "
                f"of their range. Say how many bits they use: --bits {bits}, or --bits 16."
            )

    def _fingerprints(self) -> dict[str, str | None]:
        capabilities, digest = self.model.capabilities, fingerprints.of_content
        own_pool = (
            self.objects.donors is not None
            or self.settings.data.limit
            or self.settings.goal.only_class
        )
        targets = sorted(
            (item.id, item.target) for item in self.data.items if item.target is not None
        )
        goal = self.own_goal
        return {
            "model": capabilities.fingerprint
            or (capabilities.name if capabilities.reopenable else None),
            "attack": self.attack.fingerprint,
            "goal": goal.fingerprint
            if isinstance(goal, UserObject)
            else goal and fingerprints.of_function(goal),
            "list of classes": digest(repr(self.class_names)),
            "list of targets": digest(repr(targets)),
            "description of the columns": digest(repr(self.space.columns)),
            "dictionary": None if self.dictionary_file is None else digest(self.dictionary_file),
            "pool of donors": _digest(*self.donors.datasets) if own_pool else None,
            "set of references": _digest(self.references) if self.references else None,
        }


def own_goal(goal: Any) -> Any:
    """The user's function, from itself or from file.py:name."""
    if goal is None or callable(goal):
        return goal
    if goal in OBJECT_GOALS:
        return None
    if not (source := UserObject.find(str(goal))):
        raise InputError(f"--goal takes file.py:function, not {goal}")
    source.function  # noqa: B018 (a file that cannot be loaded is refused now)
    return source


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def _digest(*datasets: Dataset) -> str | None:
    digests = [dataset.digest(item) for dataset in datasets for item in dataset.items]
    return fingerprints.of_content("".join(digests)) if digests else None
