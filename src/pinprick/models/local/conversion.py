"""Exporting a torch network to ONNX, in the same precision, and checking the copy."""

import contextlib
import tempfile
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from pinprick.core.settings import ModelOptions
from pinprick.models.local.card import Card
from pinprick.models.local.onnx_file import OnnxModel

TOLERANCE = 1e-3
"""The largest difference allowed, as a share of the outputs' range."""


def convert(network: Any, card: Card, folder: Path) -> None:
    """Fill a new `folder` with a faithful copy, or leave it empty so as not to try again."""
    # Without a cache to write to, or when another process wins the race, there is nothing to do.
    with contextlib.suppress(OSError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            if _exported(network, card, draft / "model.onnx"):
                (draft / "card.json").write_bytes(msgspec.json.encode(card))
            else:
                (draft / "model.onnx").unlink(missing_ok=True)
            draft.rename(folder)


def _exported(network: Any, card: Card, path: Path) -> bool:
    if card.framing.size is None:  # An exported graph has one size of picture.
        return False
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
        return bool(np.abs(found - expected).max() <= TOLERANCE * np.ptp(expected))
    except OSError:
        raise
    except Exception:  # Any network that will not export still runs in torch.
        return False
