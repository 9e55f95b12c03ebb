"""What follows from a reading: the goal, the inputs to test, and what the attack is given."""

import contextlib
from dataclasses import replace

from pinprick.api.donors import Pools
from pinprick.api.labelling import Labeller
from pinprick.api.preparation import Preparation
from pinprick.api.statement import statement
from pinprick.attacks.base import Access
from pinprick.attacks.donors import Donors
from pinprick.core.blocks import BlockSize
from pinprick.core.errors import InputError
from pinprick.core.labels import Truth
from pinprick.core.settings import refuse_unused
from pinprick.core.sizes import Size
from pinprick.core.space import Array
from pinprick.data.dataset import Dataset
from pinprick.engine.experiment import Experiment
from pinprick.goals import choose_goal
from pinprick.goals.base import REFERENCE, Stop, Wishes
from pinprick.models.pipeline import side_seen
from pinprick.readings import AnyReading
from pinprick.store.facts import Given, Settled
from pinprick.surrogates import scouts
from pinprick.surrogates.guides import MANY_CLASSES

TASKS_WITH_CLASSES = ("classification", "multilabel")
"""Those in which a whole input has a class, and so can stand for it."""


class Plan:
    def __init__(
        self, prepared: Preparation, reading: AnyReading, references: Array | None
    ) -> None:
        self.prepared, self.reading = prepared, reading
        settings, data, capabilities = prepared.settings, prepared.data, prepared.model.capabilities
        wishes = Wishes(
            reading=reading,
            options=settings.goal,
            labels=data.labels,
            class_names=prepared.class_names,
            names_given=prepared.objects.classes is not None,
            has_targets=data.items[0].target is not None,
            has_masks=data.items[0].mask is not None,
            true_classes=data.box_classes,
            skips_background=capabilities.skips_background,
            references=references,
        )
        self.task = (settings.goal.task or "custom") if prepared.own_goal else reading.task
        if prepared.attack.traits.needs_boxes and (prepared.own_goal or self.task != "detection"):
            raise InputError(f"{prepared.attack.name} is for detectors; for this model, try square")
        if self.task == "detection" and prepared.surrogates and prepared.surrogates.own:
            raise InputError("--surrogate self does not work on detectors; try --surrogate public")
        self.goal = goal = choose_goal(wishes, prepared.own_goal)
        truths = {label: goal.truth(label) for label in wishes.labels}
        chosen = data.where(lambda item: item.label is None or goal.selects(truths[item.label]))
        chosen = chosen.first(settings.data.limit)
        if not chosen.items:
            raise InputError(f"no input is labelled {' or '.join(settings.goal.only_class)}")
        self.digests = {item.id: chosen.digest(item) for item in chosen.items}
        self.data = chosen.relabelled(truths.__getitem__)
        """The inputs to test, in order, with their labels and targets in the model's terms."""
        if wishes.has_targets:
            items = [replace(i, target=goal.truth(i.target)) for i in self.data.items]  # type: ignore[arg-type]
            self.data = replace(self.data, items=items)
        self.labelled = any(truth is not None for truth in truths.values())
        size = self._size()
        size.check_memory(prepared.space)
        self.data = replace(self.data, check=size.check_memory)
        self.pools = self._pools()
        self.experiment = Experiment(
            reading=reading,
            goal=goal,
            size=size,
            search=prepared.attack.search,
            access=self._access(self.pools),
            budget=settings.attack.budget,
            seed=settings.attack.seed,
            minimize=settings.attack.minimize,
        )

    def settled(self) -> Settled:
        prepared, goal = self.prepared, self.goal
        return Settled(
            task=self.task,
            reading=self.reading,
            statement=statement(self.reading, goal, prepared.space, prepared.size),
            measure=goal.measure,
            worst_case=goal.stops is Stop.WORST_CASE,
            has_accuracy=goal.measures_accuracy and self.labelled,
            class_names=goal.classes.names,
            class_count=goal.classes.count,
            order_is_guessed=goal.classes.order_is_guessed,
            model_version=prepared.model.version,
            given=self._given(),
        )

    def _size(self) -> Size:
        """`auto` searches a large picture in blocks, unless the answer says where things are."""
        prepared, size = self.prepared, self.prepared.size
        is_placed = self.goal.stops is Stop.WORST_CASE or self.task == "detection"
        has_gradients = prepared.surrogates and prepared.surrogates.own
        if prepared.attack.name != "auto" or is_placed or has_gradients:
            return size
        return BlockSize(size.norm, size.text, side_seen(prepared.model))

    def given_classes(self, labeller: Labeller) -> Experiment:
        """The experiment, once donors that need a class and have no label have been given one."""
        if not self.pools.needs_classes:
            return self.experiment
        access = self._access(labeller.label(self.pools, self.data))
        self.experiment = replace(self.experiment, access=access)
        return self.experiment

    def _pools(self) -> Pools:
        """The donors, with their labels in the model's terms."""
        prepared, pools = self.prepared, self.prepared.donors
        has_many = (self._class_count or 0) > MANY_CLASSES
        if prepared.may_use_scout and has_many and not pools.is_asked_for:
            return Pools()  # The scouts need not aim, so they need not be fitted.
        if pools.needs_classes and prepared.references:
            own = pools.own and _all_of_class(pools.own, "other")
            return Pools(_all_of_class(prepared.references, REFERENCE), own)
        if pools.needs_classes and (prepared.own_goal or self.task not in TASKS_WITH_CLASSES):
            refuse_unused(prepared.settings.attack, "donors", "a model that gives no classes")
            return Pools()
        return replace(
            pools,
            given=pools.given and pools.given.relabelled(self._donor_label),
            own=pools.own and pools.own.relabelled(self._donor_label),
        )

    def _access(self, pools: Pools) -> Access:
        prepared, reduces = self.prepared, self.prepared.attack.traits.donors_if == "helpful"
        return Access(
            prepared.attack.sees_scores(
                self.goal, self.reading.has_scores, prepared.settings.attack
            ),
            prepared.model.capabilities.takes_floats,
            Donors(pools.datasets, prepared.saved.donors, reduces) if pools.datasets else None,
            prepared.surrogates,
            scouts.guides() if self._uses_scout else {},
            self._class_count,
        )

    @property
    def _class_count(self) -> int | None:
        return self.goal.classes.count or len(self.prepared.data.labels) or None

    @property
    def _uses_scout(self) -> bool:
        is_map_or_signal = self.goal.stops is Stop.WORST_CASE and self.task != "detection"
        return self.prepared.may_use_scout and not is_map_or_signal

    def _donor_label(self, label: Truth) -> Truth | None:
        """Donors may be of classes that the model does not have."""
        with contextlib.suppress(InputError):
            return self.goal.truth(label)
        return label

    def _given(self) -> Given:
        prepared, attack = self.prepared, self.prepared.attack
        chosen = attack.parameters
        learns = (
            attack.traits.learns and chosen.get("learn", True) and chosen.get("order") != "random"
        ) and not (attack.name == "auto" and prepared.space.columns)
        return Given(
            sees="scores" if self.experiment.access.scores else "labels",
            shipped_tiles=bool(chosen.get("tiles")) and len(prepared.space.extent) > 1,
            scout=self._uses_scout,
            surrogates=prepared.surrogates.names if prepared.surrogates else [],
            donors=sum(len(pool.items) for pool in self.pools.datasets),
            learned_from_earlier_inputs=bool(learns) and len(self.data.items) > 1,
            saved_dictionary=bool(learns) and prepared.dictionary_file is not None,
            shrunk_by=attack.shrunk_by,
        )


def _all_of_class(dataset: Dataset, label: str) -> Dataset:
    return replace(dataset, items=[replace(item, label=label) for item in dataset.items])
