"""The adapter for a model that is named by its file or folder."""

import json
import re
from pathlib import Path

from pinprick.core.errors import InputError
from pinprick.core.extras import require
from pinprick.core.settings import ModelOptions
from pinprick.models.base import Model

DATA_SUFFIXES = (".onnx", ".ort", ".tflite")
"""Graphs that are only data: loading one runs no code of its author's."""
GRAPH_SUFFIXES = (*DATA_SUFFIXES, ".pt2")
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".pth.tar")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
KERAS_SUFFIXES = (".h5", ".hdf5", ".keras")
WRAPPER = """\
    model = YourNetwork()
    model.load_state_dict({load})
    model.eval()"""


def open_graph(path: Path, options: ModelOptions, device: str | None) -> Model:
    if path.suffix.lower() == ".tflite":
        from pinprick.models.local.litert import LiteRtModel

        return LiteRtModel(path, options, device)
    if path.suffix.lower() == ".pt2":
        require("torch", "torch")
        from pinprick.models.local.exported import ExportedModel

        return ExportedModel(path, options, device)
    from pinprick.models.local.onnx_file import OnnxModel

    return OnnxModel(path, options, device)


def hub_name(spec: str) -> str | None:
    """The name by which timm or transformers loads this model, if either does."""
    hub, _, rest = spec.partition(":")
    if hub == "timm" or (hub == "hf" and not Path(rest).is_dir()):
        return spec.replace("hf:timm/", "timm:hf-hub:timm/", 1)
    folder = Path(rest if hub == "hf" else spec)
    if not folder.is_dir():
        return None
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except OSError, ValueError:
        raise InputError(
            f"{folder} is a folder with no readable config.json, so it is no timm or Hugging Face "
            "model. The model comes before the data: pinprick run MODEL DATA."
        ) from None
    is_timm = "architecture" in config and "model_type" not in config
    return f"{'timm:local-dir' if is_timm else 'hf'}:{folder.resolve()}"


def refusal(spec: str) -> InputError:
    """Says how to wrap what pinprick will not load by itself."""
    name = spec.lower()
    if re.search(r"[@?]", spec) and not Path(spec).is_file():  # A mistyped URL may hold a password.
        spec, name = "that address", ""
    if name.endswith(CHECKPOINT_SUFFIXES):
        load = f"torch.load({spec!r}, weights_only=True)"
        load = f"safetensors.torch.load_file({spec!r})" if name.endswith("tensors") else load
        return InputError(
            f"{spec} is a checkpoint, which does not say how to run it, and pinprick unpickles "
            f"none. Put these lines in mine.py, and name it as mine.py:model\n"
            f"{WRAPPER.format(load=load)}\n"
            "For Ultralytics, export it first: yolo export model=best.pt format=onnx"
        )
    if name.endswith(PICKLE_SUFFIXES + KERAS_SUFFIXES):
        library, load = (
            ("keras", "saving.load_model") if name.endswith(KERAS_SUFFIXES) else ("joblib", "load")
        )
        return InputError(
            f"loading {spec} can run code, so pinprick leaves that to you. Put these lines in "
            f"mine.py, and name it as mine.py:predict\n    import {library}\n"
            f"    model = {library}.{load}({spec!r})\n    predict = model.predict"
        )
    return InputError(
        f"cannot tell what model {spec} is: give an .onnx, .tflite or .pt2 file, a model's folder, "
        "timm:NAME, hf:NAME, file.py:function or an http(s) URL"
    )
