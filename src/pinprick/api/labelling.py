"""Donors that have no label take the model's clean answer as their class."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec

from pinprick.api.donors import Pools
from pinprick.core import codec
from pinprick.core.errors import SampleError
from pinprick.core.labels import Label
from pinprick.data.dataset import Dataset, Item
from pinprick.engine.batcher import row_hash
from pinprick.engine.events import Entry, Progress, Query
from pinprick.engine.oracle import Oracle
from pinprick.readings.base import Reading
from pinprick.store.database import Database

MOST_TESTED = 500
"""These cost nothing more, but no input is attacked until they are all answered."""
MOST_OTHERS = 100
"""As many as a surrogate's head is fitted to."""


class Labeller:
    def __init__(self, oracle: Oracle, reading: Reading, database: Database) -> None:
        self.oracle, self.reading, self.database = oracle, reading, database

    def label(self, pools: Pools, tested: Dataset) -> Pools:
        positions = {item.id: position for position, item in enumerate(tested.items)}
        others = MOST_OTHERS if pools.is_asked_for else 0
        return replace(
            pools,
            given=pools.given and self._label("given", pools.given, {}, others),
            own=pools.own and self._label("own", pools.own, positions, others),
        )

    def _label(self, name: str, pool: Dataset, positions: dict[str, int], others: int) -> Dataset:
        """An input that is to be tested finds its answer in the journal, so it costs no more."""
        unlabelled = [item for item in pool.items if item.label is None]
        free = [item for item in unlabelled if item.id in positions][:MOST_TESTED]
        paid = [item for item in unlabelled if item.id not in positions]
        file = f"classes of {name} donors"
        known = msgspec.json.decode(
            self.database.file(file) or b"{}", type=dict[str, tuple[Label, ...]]
        )
        wanted = free + paid[: max(0, others - len(free))]
        for batch in self._batches(pool, (i for i in wanted if i.id not in known), positions):
            queries, entries = list(batch.values()), []
            self.oracle.meter.charge(self.oracle.cost(queries))
            for (id, query), raw in zip(
                batch.items(), self.oracle.answer(queries, False), strict=True
            ):
                known[id] = ()
                if isinstance(raw, SampleError):
                    continue
                if id in positions:
                    entries.append(Entry(positions[id], 1, row_hash(query), codec.pack(raw)))
                with contextlib.suppress(SampleError):
                    known[id] = self.reading(raw, query.space).classes
            self.database.record(Progress(journal=entries))
            self.database.keep_file(file, msgspec.json.encode(known))
        return replace(pool, items=[_with_classes(item, known.get(item.id)) for item in pool.items])

    def _batches(
        self, pool: Dataset, items: Iterable[Item], positions: dict[str, int]
    ) -> Iterator[dict[str, Query]]:
        """By id. Only neighbours of one form share a batch, so that few rows are held at once."""

        def queries() -> Iterator[tuple[str, Query]]:
            for item in items:
                with contextlib.suppress(SampleError):
                    loaded = pool.load(item).loaded
                    purpose = "clean" if item.id in positions else "donor"
                    yield item.id, Query(loaded.row, loaded.space, purpose)

        for space, alike in itertools.groupby(queries(), lambda pair: pair[1].space):
            while batch := dict(itertools.islice(alike, self.oracle.batch_size(space))):
                yield batch


def _with_classes(item: Item, classes: tuple[Label, ...] | None) -> Item:
    if not classes:
        return item
    return replace(item, label=classes[0] if len(classes) == 1 else classes)
