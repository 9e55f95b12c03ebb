"""No reading at all: the user's own goal gets the output as it came."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pinprick.core.errors import SampleError
from pinprick.core.space import Array, Space
from pinprick.readings.base import Prediction, Raw, Reading, as_array


@dataclass(frozen=True, slots=True)
class RawOutput(Prediction):
    raw: Raw


class Unread(Reading, frozen=True):
    has_scores = False
    answers_text = True

    def __call__(self, raw: Raw, space: Space) -> RawOutput:
        values = np.concatenate([np.zeros(0), *_numbers_in(raw)])
        if np.isnan(values).any():  # It would pass any comparison unnoticed, or fail it.
            raise SampleError("the model returned NaN or infinity")
        return RawOutput(values if values.size else np.array([repr(raw)]), raw)

    def describe(self) -> str:
        return "it comes"


def _numbers_in(raw: Raw) -> Iterator[Array]:
    if (array := as_array(raw)) is not None:
        yield array.ravel()
    elif isinstance(raw, dict | list | tuple):
        for part in raw.values() if isinstance(raw, dict) else raw:
            yield from _numbers_in(part)
