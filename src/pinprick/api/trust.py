"""Which code and addresses the user has named on this machine.

A run folder may come from anyone, so what it names is loaded only if it is on this record.
The record holds one empty file for each, named by a hash.
"""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from pinprick.core.errors import InputError
from pinprick.core.userfile import UserObject


def remember(names: Iterable[str]) -> None:
    # With a read-only home folder, `verify` asks for the name again.
    with contextlib.suppress(OSError):
        for name in names:
            (record := _record(name)).parent.mkdir(parents=True, exist_ok=True)
            record.touch()


def require_known(name: str, option: str) -> None:
    """Refuse what the user has not run, and code that has changed since."""
    on_a_share = re.match(r"[/\\]{2}", name)  # Even looking for the file would contact its host.
    with contextlib.suppress(InputError):
        if not on_a_share and _record(name).exists():
            return
    raise InputError(
        f"this run names {name}, which you have not run on this machine, or which has changed "
        f"since. If you trust it, name it with {option}."
    )


def _record(name: str) -> Path:
    source = None if "://" in name else UserObject.find(name)
    identity = f"{source.spec}\n{source.digest}" if source else name
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()
    return platformdirs.user_state_path("pinprick") / "known" / digest
