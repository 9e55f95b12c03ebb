"""A map, or a list of boxes, says where a pattern worked: so keep the best one for each place."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from pinprick.attacks.auto.breeding import Breeder, Genes, chance
from pinprick.attacks.auto.painters import Layout, MapPainter, ObjectPainter
from pinprick.attacks.base import Candidate, Search
from pinprick.attacks.climb import loss_of
from pinprick.core.space import Array


def mosaic(breeder: Breeder, guided: Iterator[tuple[Array, Genes] | None]) -> Search:
    """Try guided directions or else patterns, and now and then the local winners together."""
    target = breeder.target
    painter = (ObjectPainter if target.clean.objects else MapPainter)(breeder)
    gauge = painter.gauge
    # The patchwork's damage is what its parts did where they came from, which it may not repeat.
    best = patchwork = Layout(painter.blank, 0 * gauge.damage(target.clean), math.inf)
    for attempt in itertools.count(1):
        is_due = attempt > painter.SURVEY and (attempt + 1) % painter.ROUND == 0
        is_last = target.spent + 1 == target.budget or gauge.is_total(patchwork.damage)
        if patchwork is not best and (is_due or is_last):
            answer = yield painter.point(patchwork.direction)
            tried = Layout(patchwork.direction, gauge.damage(answer), loss_of(answer))
            best = patchwork = min(best, tried, key=lambda layout: layout.loss)
            continue
        if given := next(guided, None):
            direction, genes = painter.adopted(given[0]), given[1]
        else:
            direction, genes = painter.next(attempt, best, patchwork)
        answer = yield Candidate(painter.point(direction), genes, chance(attempt - 1))
        tried = Layout(direction, gauge.damage(answer), loss_of(answer))
        if tried.loss < best.loss:
            painter.reward(genes)
            # The new best becomes the ground, and the old patchwork stays only where it did better.
            tried, best, patchwork = patchwork, tried, tried
        if (better := gauge.leads(tried.damage, patchwork.damage, best.loss)).any():
            patchwork = patchwork._replace(
                direction=gauge.patched(patchwork.direction, tried.direction, gauge.cells(better)),
                damage=np.where(better, tried.damage, patchwork.damage),
            )
