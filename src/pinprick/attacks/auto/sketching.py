"""Which sketch of the model suits an input, and the directions that it suggests."""

from pinprick.attacks.auto import kernel_sketch, sketch
from pinprick.attacks.base import Target
from pinprick.attacks.donors import picture_of
from pinprick.attacks.patterns import normalised
from pinprick.core.records import RecordSpace
from pinprick.core.space import Array, Space

GRAINS = ("coarse", "fine")


def can_sketch(space: Space) -> bool:
    return sketch.suits(space) or kernel_sketch.suits(space)


def sketched(target: Target, grain: str, most: int) -> list[Array]:
    """Toward each of the nearest classes that would be a failure; none if there is no sketch."""
    space, donors, aim = target.space, target.access.donors, target.aim
    if donors is None or not can_sketch(space):
        return []
    if isinstance(space, RecordSpace):
        fitted = donors.fitted(kernel_sketch.fit, grain, True)
        slopes = fitted.directions(space.record, *aim, most) if fitted else []
        scaled = (slope[space.free] * space.scales for slope in slopes)
        return [normalised(slope).reshape(target.x.shape) for slope in scaled if slope.any()]
    found = donors.fitted(sketch.fit if sketch.suits(space) else kernel_sketch.fit, grain)
    return found.directions(picture_of(target.x, space), *aim, most) if found else []
