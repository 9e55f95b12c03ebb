"""How well two segmentations agree."""

import numpy as np

from pinprick.core.space import Array


def dice(found: Array, truth: Array) -> float:
    """Of the foreground, which is all but 0 and must agree in its class. Empty maps agree."""
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    both = found & truth if found.dtype == truth.dtype == bool else (found == truth) & (truth != 0)
    return float(2 * np.count_nonzero(both) / total) if total else 1.0


def class_ious(found: Array, truth: Array) -> dict[int, float]:
    """For each class that either map holds."""
    if not truth.size:
        return {}
    count = int(max(found.max(), truth.max())) + 1
    both = np.bincount(truth[found == truth], minlength=count)
    either = sum(np.bincount(m.ravel(), minlength=count) for m in (found, truth)) - both
    return {int(label): float(both[label] / either[label]) for label in np.flatnonzero(either)}


def mean_iou(found: Array, truth: Array) -> float:
    ious = class_ious(found, truth)
    return float(np.mean(list(ious.values()))) if ious else 1.0
