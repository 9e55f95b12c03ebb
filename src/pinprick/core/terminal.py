"""Showing text that is not ours, such as file names and labels."""

import sys


def printable(text: str) -> str:
    """Text that can neither steer the terminal nor upset its encoding."""
    plain = "".join(c if c.isprintable() or c == "\n" else "?" for c in text.replace("L∞", "Linf"))
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)
