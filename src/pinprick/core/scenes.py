"""What a run keeps of the objects in one picture."""

import msgspec

from pinprick.core.boxes import Box


class Stake(msgspec.Struct, frozen=True, array_like=True):
    """An object that was attacked."""

    box: Box
    area: float
    """In the pixels of the picture's own file."""
    lost: bool


class Scene(msgspec.Struct, frozen=True):
    clean: list[Box]
    attacked: list[Box]
    """What the model finds in the example, or in the picture itself if there is no example."""
    truth: list[Box]
    stakes: list[Stake] | None = None
    """None where the goal is to add objects."""

    def with_stakes(self, stakes: list[Stake]) -> Scene:
        return msgspec.structs.replace(self, stakes=stakes)

    def lost_by(self, trace: list[tuple[int, float]], queries: int) -> int:
        """How many objects were lost within so many queries, given the shares that were kept."""
        kept = min((share for query, share in trace if query <= queries), default=1.0)
        return round((1 - kept) * len(self.stakes or ()))
