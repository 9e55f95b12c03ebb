"""Objects that users name as `file.py:name`."""

import functools
import hashlib
import operator
import sys
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinprick.core.errors import USER_CODE_ERRORS, InputError, describe


@dataclass(frozen=True)
class UserObject:
    """Carries the file's source, so that a worker on another machine can load it too."""

    path: Path
    name: str
    source: bytes

    @classmethod
    def find(cls, spec: str) -> UserObject | None:
        file, _, name = spec.rpartition(":")
        if spec.endswith(".py"):
            raise InputError(f"name the function too, as in {spec}:predict")
        if not file.endswith(".py"):
            return None
        if not Path(file).is_file():
            raise InputError(f"no such file: {file}")
        return cls(Path(file).resolve(), name, Path(file).read_bytes())

    @property
    def spec(self) -> str:
        return f"{self.path}:{self.name}"

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source).hexdigest()

    @property
    def fingerprint(self) -> str:
        return f"{self.name} {self.digest}"

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Call the function, loading it once in each process."""
        return self.function(*arguments, **options)

    @property
    def function(self) -> Any:
        return _load_once(self)

    def load(self) -> Any:
        module = types.ModuleType(f"pinprick_user_{self.digest}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module
        # As for a script, its neighbours can be imported.
        if str(self.path.parent) not in sys.path:
            sys.path.insert(0, str(self.path.parent))
        try:
            exec(compile(self.source, self.path, "exec"), module.__dict__)
        except USER_CODE_ERRORS as error:
            raise InputError(f"cannot load {self.path.name}: {describe(error)}") from error
        try:
            found = operator.attrgetter(self.name)(module)
        except AttributeError:
            raise InputError(f"{self.path.name} has no function named {self.name}") from None
        if not callable(found):
            raise InputError(
                f"{self.name} is a {type(found).__name__}, which cannot be called; name one of its "
                f"methods, as in {self.path.name}:{self.name}.predict"
            )
        return found


_load_once = functools.cache(UserObject.load)
