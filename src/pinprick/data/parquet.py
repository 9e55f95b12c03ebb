"""Parquet files: Hugging Face's sets of pictures or sounds, and plain tables."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pinprick.core.errors import InputError
from pinprick.core.extras import require
from pinprick.core.space import Array
from pinprick.data import folders, tables
from pinprick.data.contents import Contents, Embedded
from pinprick.data.listings import LABEL_HEADINGS
from pinprick.data.spool import spooled
from pinprick.data.text import find_column, heading

MASK_HEADINGS = ("mask", "annotation", "label", "segmentation", "segmentationmask", "labelmap")
TRANSCRIPT_HEADINGS = ("text", "sentence", "transcription", "transcript")
ROWS_AT_ONCE = 64


def files_of(path: Path) -> list[Path]:
    """The shards that a file, a pattern or a folder stands for. They must be of one split."""
    if not path.is_dir():
        return [path] if path.exists() else sorted(path.parent.glob(path.name))
    files = sorted(path.rglob("*.parquet"))
    splits = {_split_of(file.relative_to(path)): file for file in files}
    if len(splits) > 1:
        best = next(name for name in folders.SPLITS if name in splits)
        pattern = re.sub(r"-\d+-of-.*", "-*.parquet", splits[best].name)
        named = splits[best].with_name(pattern) if best in pattern else splits[best].parent
        raise InputError(f"{path} holds several splits of a data set; name one, as in '{named}'")
    return files


def read(files: list[Path], has_labels: bool) -> Contents:
    arrow = require("pyarrow.parquet", "parquet")
    try:
        shards = [arrow.ParquetFile(file) for file in files]
        schema = shards[0].schema_arrow
        media = [field.name for field in schema if _holds_files(field.type)]
        plain = [name for name in schema.names if name not in media and not name.startswith("__")]
        table = require("pyarrow", "parquet").concat_tables([shard.read(plain) for shard in shards])
        if not media:
            return tables.from_columns({n: table[n].to_numpy() for n in plain}, has_labels)
        return _with_media(shards, media, table, _features(schema))
    except ValueError as error:  # Arrow's own errors are of this kind too.
        raise InputError(f"cannot read {files[0]}: {error}") from None


def _with_media(
    shards: list[Any], media: list[str], table: Any, features: dict[str, Any]
) -> Contents:
    mask_at = find_column([heading(name) for name in media], MASK_HEADINGS)
    inputs = [name for at, name in enumerate(media) if at != mask_at]
    if len(inputs) != 1:
        raise InputError(f"one column must hold the inputs, not {', '.join(inputs) or 'none'}")
    is_sound = features.get(inputs[0], {}).get("_type") == "Audio"
    label = _label_column(table.column_names, features, is_sound)
    labels = table[label].to_pylist() if label else []
    if all(value in (None, -1) for value in labels):  # As a test split hides its labels.
        labels = []
    elif None in labels or -1 in labels:
        raise InputError(f"some rows have no {label}")
    return Contents(
        _embedded(shards, inputs[0]),
        labels=labels or None,
        masks=None if mask_at is None else _embedded(shards, media[mask_at]),
        class_names=features.get(label, {}).get("names") if label and labels else None,
    )


def _label_column(names: list[str], features: dict[str, Any], is_sound: bool) -> str | None:
    headings = [heading(name) for name in names]
    if (at := find_column(headings, LABEL_HEADINGS + TRANSCRIPT_HEADINGS * is_sound)) is not None:
        return names[at]
    classes = [name for name in names if "names" in features.get(name, {})]
    if len(classes) > 1:
        raise InputError(f"its labels could be {' or '.join(classes)}; rename one to `label`")
    return next(iter(classes), None)


def _embedded(shards: list[Any], column: str) -> list[Embedded]:
    def contents() -> Iterator[Array]:
        for shard in shards:
            for batch in shard.iter_batches(ROWS_AT_ONCE, columns=[column]):
                for cell in batch[column].to_pylist():
                    content = cell["bytes"] if isinstance(cell, dict) else cell
                    yield np.frombuffer(content or b"", np.uint8)

    if not len(found := spooled(contents())):
        raise InputError(f"its column {column} holds no files; list them in a CSV instead")
    return [Embedded(content) for content in found]


def _holds_files(kind: Any) -> bool:
    return bool(re.match(r"(large_)?binary|struct<(.*, )?bytes: ", str(kind)))


def _features(schema: Any) -> dict[str, Any]:
    """Hugging Face's description of each column."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    return {name: feature for name, feature in features.items() if isinstance(feature, dict)}


def _split_of(relative: Path) -> str:
    words = re.findall("[a-z]+", relative.as_posix().lower())
    return next((word for word in reversed(words) if word in folders.SPLITS), "")
