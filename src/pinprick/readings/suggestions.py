"""For a reply that cannot be read: its shape, and the --output that would read it."""

import json
import re
import shlex
from collections.abc import Iterator

from pinprick.readings import forms
from pinprick.readings.base import Raw, as_array, quoted

MOST_KEYS, MOST_ITEMS, LONGEST_TEXT, DEEPEST = 12, 2, 40, 5
MOST_SUGGESTED = 3
ANSWER_WORD = re.compile("class|categor|conf|label|logit|pred|prob|result|score|tag|text", re.I)


def outline(raw: Raw, depth: int = 0) -> str:
    """The reply with its keys kept, and its lists and texts cut short."""
    if not isinstance(raw, dict | list):
        is_long = isinstance(raw, str) and len(raw) > LONGEST_TEXT
        return f"{raw[:LONGEST_TEXT]!r}..." if is_long else quoted(raw)
    if depth == DEEPEST:
        return "..."
    if isinstance(raw, dict):
        shown = [f"{key!r}: {outline(raw[key], depth + 1)}" for key in list(raw)[:MOST_KEYS]]
    else:
        shown = [outline(item, depth + 1) for item in raw[:MOST_ITEMS]]
    more = [f"and {len(raw) - len(shown)} more"] * (len(raw) > len(shown))
    return ("{%s}" if isinstance(raw, dict) else "[%s]") % ", ".join(shown + more)


def suggestion(raw: Raw) -> str:
    """A sentence to append to a message, or nothing if no part of the reply looks readable."""
    parts = list(_readable_parts(raw, "", 0))
    likely = [path for path in parts if ANSWER_WORD.search(path)] or parts
    options = [f"--output {shlex.quote(path)}" for path in likely[:MOST_SUGGESTED]]
    return f" Try {' or '.join(options)}." if options else ""


def _readable_parts(raw: Raw, path: str, depth: int) -> Iterator[str]:
    """The JMESPath of each list of numbers, set of scored labels, label and number."""
    is_leaf = isinstance(raw, str | int | float) or as_array(raw) is not None
    if path and (is_leaf or forms.as_scored(raw) is not None or forms.as_names(raw)):
        yield path
    elif depth < DEEPEST and isinstance(raw, dict):
        for key in map(str, raw):
            name = key if key.isidentifier() and key.isascii() else json.dumps(key)
            yield from _readable_parts(raw.get(key), f"{path}.{name}".lstrip("."), depth + 1)
    elif depth < DEEPEST and isinstance(raw, list) and raw:
        if pairs := _as_pairs(raw[0]):
            yield f"{path}[*].{pairs}"
        else:
            yield from _readable_parts(raw[0], f"{path}[0]", depth + 1)


def _as_pairs(entry: Raw) -> str | None:
    """Renames the fields of an entry such as {"tagName": "cat", "p": 0.9} to the usual ones."""
    if not isinstance(entry, dict):
        return None
    texts = [key for key, value in entry.items() if isinstance(value, str)]
    named = [key for key in texts if key.lower().endswith(("name", "label"))] or texts
    scores = [key for key, value in entry.items() if isinstance(value, float)]
    if len(named) != 1 or len(scores) != 1 or not (named[0] + scores[0]).isidentifier():
        return None
    return f"{{label: {named[0]}, score: {scores[0]}}}"
