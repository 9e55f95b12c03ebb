"""Replies of the form {"predictions": [...]}, as TensorFlow Serving, KServe and MLflow give."""

import base64
import json
from typing import Any

from pinprick.models.served.transport import Response


def load(response: Response) -> Any:
    # Replies may hold bare NaN, which only the standard library's parser takes.
    return json.loads(response.body, object_hook=_decoded)


def outputs(rows: Any, wanted: str | None, declared: bool = False) -> Any:
    """A batch's rows, or its columns if they hold named outputs, as `declared` ones do.

    A row of plain numbers is no set of outputs: it is a mapping such as {"cat": 0.9, "dog": 0.1}.
    """
    if not isinstance(rows, list):
        return rows
    if wanted == "predictions":
        return [{wanted: row} for row in rows]
    if wanted and wanted.startswith("predictions["):
        return [{"predictions": [row]} for row in rows]  # As the reply to one input looks.
    if not rows or not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
        return rows
    if declared or any(isinstance(value, list) for value in rows[0].values()):
        return {name: [row[name] for row in rows] for name in rows[0]}
    return rows


def _decoded(value: dict[str, Any]) -> Any:
    return base64.b64decode(value["b64"]).decode() if value.keys() == {"b64"} else value
