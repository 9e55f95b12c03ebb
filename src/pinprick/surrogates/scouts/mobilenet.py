"""The scout that is a MobileNetV3. It works in floats."""

import numpy as np

from pinprick.core.space import Array
from pinprick.surrogates.networks import Activations, Depth, Pullback
from pinprick.surrogates.scouts import mobilenet_graphs as graphs
from pinprick.surrogates.scouts.base import Scout
from pinprick.surrogates.scouts.byte_graphs import to_bytes, unit_for

MID_GREY = np.float32(127.5)


class MobileNet(Scout):
    name = "MobileNet scout"

    def run(self, levels: Array, depth: Depth) -> tuple[Activations, Pullback]:
        picture = np.subtract(levels.transpose(2, 0, 1)[None], MID_GREY, order="C")
        values = graphs.forward(depth)(picture=picture)

        def pullback(slopes: Activations) -> Array:
            given = {
                name: slope.reshape(values[name].shape).astype(np.float32)
                for name, slope in slopes._asdict().items()
                if slope is not None
            }
            (found,) = graphs.backward(tuple(given))(picture=picture, **given)["slopes"]
            return np.dstack(list(to_bytes(found, unit_for(found))))

        middle, *summaries = (value[0] for value in values.values())
        return Activations(middle.reshape(len(middle), -1), *map(np.ravel, summaries)), pullback
