"""Reading format 1. The files are never changed: each record is upgraded as it is read."""

import contextlib
import re
from typing import Any

import msgspec

from pinprick.attacks.sources import Borrowed, Gene, Source

Record = dict[str, Any]
GENE = re.compile(
    r"(tile|turn|zoom|focus|erase|grain|angle|colour|family|(?:grating|stripes) period)"
    r"(?: over (\d+))? ([\w.-]+)"
)
BORROWED = re.compile(r"(.* #[0-9a-f]{6}|itself)(?: patch (\d+) at (\d+),(\d+))?", re.S)


def source_from_text(text: str) -> Source:
    """Format 1 kept genes and donors as the text that is shown for them."""
    if match := BORROWED.fullmatch(text):
        patch = (int(match[2]), int(match[3]), int(match[4])) if match[2] else None
        return Borrowed(match[1], patch)
    if not (match := GENE.fullmatch(text)):
        return text
    value: str | float = match[3]
    with contextlib.suppress(ValueError):
        value = float(value)
    return Gene(match[1], value, int(match[2]) if match[2] else None)


def facts(old: Record) -> Record:
    settings = old["settings"] | {"eps": (old.get("resolved") or old["settings"])["eps"]}
    dense = old.get("task") != "classification"
    only_class = settings["only_class"]
    settings["only_class"] = [] if only_class is None or not dense else [str(only_class)]
    # These were stored, and ignored, where they could have no effect.
    settings["fooled_at"] = settings["fooled_at"] if dense else None
    settings["ignore"] = settings["ignore"] if settings["masks"] else None
    settings["threshold"] = _threshold(old.get("reading") or {}, settings["threshold"])
    new = old | {"settings": settings, "seconds": old.get("seconds") or 0.0}
    if "task" in old:
        low, high = old["value_range"]
        new["settled"] = {
            "task": old["task"],
            "reading": None,
            "statement": f"The output was read for {old['task']}, and inputs run from "
            f"{low:g} to {high:g}; this run is from before pinprick checked its reading.",
            "measure": old["measure"],
            "worst_case": dense,
            "has_accuracy": old["labelled"] and not dense,
            "class_names": old["class_names"],
            "model_version": old.get("model_version"),
            "given": old["given"],
        }
    return new


def finding(old: Record, labelled: bool) -> Record:
    label, status = old["label"], old["status"]
    return old | {
        "truth": label if labelled else None,
        "kind": str(label),
        "classes": [] if label is None or status == "error" else [(label, status == "fooled")],
        "lesson": [
            ([_source(text) for text in sources], *rest) for sources, *rest in old["lesson"]
        ],
    }


def dictionary(old: Record) -> Record:
    def pairs(table: Record) -> list[Any]:
        return [(_source(text), record) for text, record in table.items()]

    tables = old["dictionary"]
    by_class = {kind: pairs(table) for kind, table in tables["by_class"].items()}
    return {"overall": pairs(tables["overall"]), "by_class": by_class, "donors": old["donors"]}


def _source(text: str) -> Any:
    return msgspec.to_builtins(source_from_text(text))


def _threshold(reading: Record, stated: float | None) -> float | None:
    """The one that was used. A logit's was a guess then, and has to be stated now."""
    uses_one = reading.get("form", "single") == "single"
    used = reading.get("threshold") if uses_one else None
    return used if stated is not None or used == 0 else None
