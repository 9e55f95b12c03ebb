"""Exporting a torch network to ONNX, in the same precision, and checking the copy."""

import contextlib
import tempfile
import textwrap
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from pinprick.core.errors import describe
from pinprick.core.settings import ModelOptions
from pinprick.models.local.card import Card
from pinprick.models.local.onnx_file import OnnxModel

TOLERANCE = 1e-3
"""The largest difference allowed, as a share of the outputs' range."""
OBSTACLE_FILE = "obstacle.txt"


def convert(network: Any, card: Card, folder: Path) -> None:
    """Fill a new `folder` with a faithful copy, or with the reason why there is none."""
    # Without a cache to write to, or when another process wins the race, there is nothing to do.
    with contextlib.suppress(OSError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            if obstacle := _export(network, card, draft / "model.onnx"):
                (draft / "model.onnx").unlink(missing_ok=True)
                (draft / OBSTACLE_FILE).write_text(obstacle, encoding="utf-8")
            else:
                (draft / "card.json").write_bytes(msgspec.json.encode(card))
            draft.rename(folder)


def obstacle(folder: Path) -> str:
    """Why `convert` left no copy that loads."""
    with contextlib.suppress(OSError):
        return (folder / OBSTACLE_FILE).read_text(encoding="utf-8")
    return f"{folder} {'is damaged' if folder.exists() else 'cannot be written'}"


def _export(network: Any, card: Card, path: Path) -> str | None:
    """None if the copy is faithful; otherwise what went wrong."""
    if card.framing.size is None:
        return "its pictures vary in size, and an ONNX copy would take only one"
    if card.task == "detection":
        return "its boxes are read by its own processor"
    height, width = card.framing.size
    # Smooth pictures and noisy ones, in a batch of another size than the traced one.
    seeded = torch.Generator().manual_seed(0)
    coarse = (torch.rand(1, 3, side, side, generator=seeded) for side in (4, 32, height))
    x = torch.cat(
        [torch.nn.functional.interpolate(c, (height, width), mode="bilinear") for c in coarse]
    )
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            axes = {"x": {0: "n"}, "y": {0: "n"}}
            torch.onnx.export(
                network, (x[:2],), str(path), input_names=["x"], output_names=["y"],
                dynamic_axes=axes, dynamo=False,
            )  # fmt: skip
            expected = network(x).numpy()
        (found,) = OnnxModel(path, ModelOptions(), "cpu").session.run(None, {"x": x.numpy()})
        if np.abs(found - expected).max() <= TOLERANCE * np.ptp(expected):
            return None
    except OSError:
        raise
    except Exception as error:  # Any network that will not export still runs in torch.
        return f"its export to ONNX failed with {textwrap.shorten(describe(error), 160)}"
    return "its ONNX copy gave other answers"
