"""A model behind the stages of `--through`. It takes pictures and scans at their own size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.framing import Framing
from pinprick.core.scans import ShownScan, as_picture
from pinprick.core.settings import Settings
from pinprick.core.space import Space
from pinprick.core.stages import Stage, pass_through
from pinprick.models.base import Model, Request


class Pipeline(Model):
    def __init__(self, inner: Model, stages: Sequence[Stage]) -> None:
        self.inner, self.stages = inner, stages
        own_size = Framing(channels=inner.capabilities.framing.channels, eight_bit=True)
        self.capabilities = replace(inner.capabilities, framing=own_size, takes_floats=False)

    def predict(self, request: Request) -> Any:
        batch, space = request.batch, request.space
        if isinstance(space, ShownScan):
            batch, space = as_picture(batch, space), space.picture()
        if batch.dtype != np.uint8 or batch.ndim != 4 or batch.shape[3] not in (1, 3):
            raise InputError(
                f"--through needs pictures of H x W x 3 or H x W x 1 bytes, not {batch.dtype} of "
                f"shape {space.shape}"
            )
        passed = [pass_through(row, self.stages) for row in batch]
        framed = np.stack([self.framing_for(request.space).apply(p.pixels) for p in passed])
        unchanged = framed.shape[1:3] == passed[0].pixels.shape[:2]
        files = [p.jpeg for p in passed if p.jpeg and unchanged]
        space = replace(space, shape=framed.shape[1:])
        return self.inner.predict(request._replace(batch=framed, space=space, jpegs=files))

    def framing_for(self, space: Space) -> Framing:
        framing = self.inner.capabilities.framing
        if isinstance(space, ShownScan):  # As a grey picture's file would be loaded.
            return replace(framing, channels=framing.channels or 3)
        return framing

    @property
    def version(self) -> str | None:
        return self.inner.version

    def close(self) -> None:
        self.inner.close()


def shows_scans(model: Model, settings: Settings) -> bool:
    """Whether a grey scan must become a picture on its way to this model."""
    takes_colour = model.capabilities.framing.channels == 3
    return bool(takes_colour or settings.model.through or settings.data.window)


def for_inputs(model: Model, space: Space) -> Model:
    """The model, behind a pipeline if the inputs need one."""
    is_ready = isinstance(model, Pipeline) or not isinstance(space, ShownScan)
    return model if is_ready else Pipeline(model, [])


def side_seen(model: Model) -> int | None:
    """The shorter side that pictures are shrunk to on their way in, where that is known."""
    if not isinstance(model, Pipeline):
        return None
    sides = [int(stage.amount) for stage in model.stages if stage.name == "resize"]
    framing = model.inner.capabilities.framing
    sides += [round(max(framing.size) / framing.crop_share)] if framing.size else []
    return min(sides, default=None)
