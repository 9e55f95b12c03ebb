"""What an Ultralytics export says of itself. Its metadata is written as Python literals."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from pinprick.core.errors import InputError
from pinprick.core.framing import Framing
from pinprick.core.optics import DetectorHints
from pinprick.models.base import Capabilities, Request

BOX_TASKS = ("detect", "segment", "pose")
"""Outputs that begin with boxes. The masks and keypoints that follow them are not read."""


def described(capabilities: Capabilities, metadata: Mapping[str, str]) -> Capabilities:
    """With the task, classes and framing that the metadata states, if it is such an export's."""
    task = metadata.get("task", "detect")  # YOLOv5 states only its stride and its names.
    if not {"names", "stride"} <= metadata.keys() or task not in (*BOX_TASKS, "obb"):
        return capabilities
    if task == "obb":  # They would be misread as upright ones.
        return replace(capabilities, task="detection", detector=DetectorHints(rotated=True))
    try:
        names = ast.literal_eval(metadata["names"])
        names = [names[index] for index in range(len(names))]
        height, width = capabilities.framing.size or ast.literal_eval(
            metadata.get("imgsz", "640,640")
        )
    except (ValueError, SyntaxError, TypeError, LookupError) as error:
        raise InputError(f"the metadata of {capabilities.name} is damaged: {error!r}") from None
    is_transformer = "rtdetr" in (metadata.get("head") or metadata.get("description", "")).lower()
    framing = Framing(
        (height, width),
        capabilities.framing.channels or 3,
        mode="squash" if is_transformer else "letterbox",
        eight_bit=True,
        antialias=False,
    )
    return replace(
        capabilities,
        task="detection",
        class_names=[[str(name)] for name in names],
        framing=framing,
        detector=DetectorHints("cxcywh" if is_transformer else "xyxy", is_ultralytics=True),
    )


def letterboxed(request: Request, capabilities: Capabilities) -> Request:
    framing, space = capabilities.framing, request.space
    if framing.mode != "letterbox" or space.extent == framing.size:
        return request
    if space.kind != "image" or space.channel_axis != 2:
        raise InputError(
            f"{capabilities.name} takes picture files, H x W x 3 bytes, or arrays whose height and "
            f"width are {framing.size}; not {space.dtype} of shape {space.shape}"
        )
    batch = framing.with_bars(request.batch)
    return request._replace(batch=batch, space=replace(space, shape=batch.shape[1:]))
