"""Which code and addresses the user has named on this machine.

A run folder may come from anyone, so what it names is loaded only if it is on this record.
The record holds one empty file for each, named by a hash.
"""

import contextlib
import hashlib
from pathlib import Path

import platformdirs

from pinprick.userfile import UserObject


def remember(name: str) -> None:
    # With a read-only home folder, `verify` asks for the name again.
    with contextlib.suppress(OSError):
        (record := _record(name)).parent.mkdir(parents=True, exist_ok=True)
        record.touch()


def is_known(name: str) -> bool:
    """Whether the user has run this, and its file, if it is code, has not changed since."""
    return _record(name).exists()


def _record(name: str) -> Path:
    source = UserObject.find(name)
    identity = f"{source.spec}\n{source.digest}" if source else name
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()
    return platformdirs.user_state_path("pinprick") / "known" / digest
