"""How far something may move: in its own units, or as a share."""

import math
from typing import NamedTuple

from pinprick.core.errors import InputError


class Tolerance(NamedTuple):
    amount: float
    is_share: bool

    @classmethod
    def parse(cls, text: str) -> Tolerance:
        is_share = text.strip().endswith("%")
        try:
            amount = float(text.strip().removesuffix("%")) / (100 if is_share else 1)
        except ValueError:
            amount = math.nan
        if not 0 <= amount < math.inf:
            raise InputError(f"--tolerance takes a number or a share such as 10%, not {text}")
        return cls(amount, is_share)
