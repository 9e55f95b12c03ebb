"""A detector's results: objects lost, by class and by size, and mean average precision."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import msgspec

from pinprick.core.boxes import Box
from pinprick.core.labels import plain
from pinprick.core.scenes import Scene, Stake
from pinprick.engine.events import Finding
from pinprick.numerics.rates import wilson

SIZES = {"small": 32**2, "medium": 96**2, "large": math.inf}
"""COCO's limits on a box's area, in pixels."""


class Losses(msgspec.Struct, frozen=True):
    objects: int
    objects_lost: int
    share: float | None
    interval: tuple[float, float]


class Precision(msgspec.Struct, frozen=True):
    map: float
    """COCO's mean average precision, over IoUs from 0.5 to 0.95."""
    map50: float


class DetectionResult(msgspec.Struct, frozen=True):
    overall: Losses
    lost_within: dict[str, float]
    by_size: dict[str, Losses]
    true_objects: int | None
    clean: Precision | None
    attacked: Precision | None


def detection_result(
    findings: list[Finding], milestones: list[int], has_boxes: bool
) -> DetectionResult | None:
    if not (scenes := [finding.scene for finding in findings if finding.scene]):
        return None
    overall = losses_by(scenes, lambda _: "all").get("all", losses([]))
    by_size = losses_by(scenes, lambda stake: next(n for n in SIZES if stake.area < SIZES[n]))
    truths = [scene.truth if has_boxes else scene.clean for scene in scenes]
    return DetectionResult(
        overall,
        {
            str(queries): sum(f.scene.lost_by(f.trace, queries) for f in findings if f.scene)
            / overall.objects
            for queries in milestones
            if overall.objects
        },
        {name: by_size[name] for name in SIZES if name in by_size},
        sum(not box.crowd for truth in truths for box in truth) if has_boxes else None,
        _precision(truths, [scene.clean for scene in scenes]),
        _precision(truths, [scene.attacked for scene in scenes]),
    )


def losses_by[Key: Hashable](scenes: list[Scene], key: Callable[[Stake], Key]) -> dict[Key, Losses]:
    pictures: dict[Key, list[tuple[int, int]]] = defaultdict(list)
    for stakes in (scene.stakes or [] for scene in scenes):
        lost = Counter(key(stake) for stake in stakes if stake.lost)
        for group, count in Counter(map(key, stakes)).items():
            pictures[group].append((lost[group], count))
    return {group: losses(counts) for group, counts in pictures.items()}


def losses(pictures: list[tuple[int, int]]) -> Losses:
    """The objects of one picture tend to fall together, so they count as fewer in the interval."""
    lost, total = (sum(counts[side] for counts in pictures) for side in (0, 1))
    if not total:
        return Losses(0, 0, None, wilson(0, 0))
    share = lost / total
    variance = sum((fell - share * count) ** 2 for fell, count in pictures) / total**2
    effective = min(total, share * (1 - share) / variance) if variance > 1e-12 else len(pictures)
    interval = wilson(share * effective, effective)  # type: ignore[arg-type]
    return Losses(total, lost, share, interval)


def _precision(truths: list[list[Box]], detections: list[list[Box]]) -> Precision | None:
    from faster_coco_eval import COCO, COCOeval_faster

    if all(box.crowd for boxes in truths for box in boxes):
        return None
    names = sorted({plain(box.label) for boxes in (*truths, *detections) for box in boxes})
    categories = {name: number for number, name in enumerate(names, 1)}

    def as_coco(pictures: list[list[Box]]) -> Any:
        boxes = [(picture, box) for picture, boxes in enumerate(pictures, 1) for box in boxes]
        annotations = [
            {"id": number, "image_id": picture, "category_id": categories[plain(box.label)]}
            | _coco_fields(box)
            for number, (picture, box) in enumerate(boxes, 1)
        ]
        images = [{"id": picture} for picture in range(1, len(pictures) + 1)]
        listed = [{"id": number, "name": name} for name, number in categories.items()]
        return COCO({"images": images, "annotations": annotations, "categories": listed})

    evaluation = COCOeval_faster(as_coco(truths), as_coco(detections), "bbox")
    evaluation.run()
    return Precision(*map(float, evaluation.stats[:2]))


def _coco_fields(box: Box) -> dict[str, Any]:
    left, top, right, bottom = box.corners
    width, height = right - left, bottom - top
    return {
        "bbox": [left, top, width, height],
        "area": width * height,
        "score": box.score,
        "iscrowd": int(box.crowd),
    }
