"""What a candidate is credited to, and so what the dictionary keeps records of."""

import msgspec


class Gene(msgspec.Struct, frozen=True, tag=True, cache_hash=True, array_like=True):
    """One choice in the making of a pattern, such as its tile or its zoom."""

    trait: str
    value: str | float
    over: int | None = None
    """The class that the pattern was laid over, if it was one."""

    def __str__(self) -> str:
        value = self.value if isinstance(self.value, str) else f"{self.value:g}"
        return f"{self.trait}{'' if self.over is None else f' over {self.over}'} {value}"


class Borrowed(msgspec.Struct, frozen=True, tag=True, cache_hash=True, array_like=True):
    """A donor's sparse part, or a square patch of it."""

    donor: str
    patch: tuple[int, int, int] | None = None
    """The side, top and left."""

    def __str__(self) -> str:
        return self.donor + (" patch {} at {},{}".format(*self.patch) if self.patch else "")


type Source = Gene | Borrowed | str
"""Users' attacks name their own sources with plain text."""
