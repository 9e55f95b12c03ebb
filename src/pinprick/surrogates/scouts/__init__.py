"""The scouts: two small networks that ship with pinprick, so that the default needs no torch.

They are built very differently, and what misleads both carries over better than either's own.
"""

from pinprick.core.space import Space
from pinprick.surrogates.guides import Guide
from pinprick.surrogates.scouts.mobilenet import MobileNet
from pinprick.surrogates.scouts.resnet import ResNet

SMALLEST = 65
"""In a picture with a shorter side than this, they see too little."""


def suit(space: Space) -> bool:
    return space.is_one_picture and min(space.extent) >= SMALLEST


def guides() -> dict[str, Guide]:
    return {scout.name: Guide(scout, is_published=True) for scout in (ResNet(), MobileNet())}
