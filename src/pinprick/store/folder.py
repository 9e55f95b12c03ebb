"""A run folder: who may write in it, and what becomes of a run that was set up wrongly."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import filelock

from pinprick.core.errors import IncompleteError, InputError
from pinprick.store import files
from pinprick.store.database import Database

LOCK = ".pinprick-lock"
DERIVED = ("report.html", "summary.json", "samples.csv", "dictionary.npz")
DATABASE_FILES = ("run.db-wal", "run.db-shm", "run.db-journal", "run.db")
SET_ASIDE = "set-aside"


class RunFolder:
    """A folder that this process alone may write, for as long as it is open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._refuse_others_files()
        self.database = Database(path, writing=True)

    def set_aside(self) -> Path:
        """Move the stored run into a subfolder, where it still opens, and begin with none."""
        examples = [row.example for row in self.database.inputs() if row.example]
        sent = [f"sent/{Path(name).stem}.jpg" for name in examples]
        self.close()
        destination = new_folder(self.path, SET_ASIDE)
        # run.db goes last, so that a kill leaves a run whose other files can be written again.
        for name in (*examples, *sent, *DERIVED, *DATABASE_FILES):
            if (self.path / name).exists():
                (destination / name).parent.mkdir(exist_ok=True)
                (self.path / name).rename(destination / name)
        self.database = Database(self.path, writing=True)
        return destination

    def close(self) -> None:
        with self.database, contextlib.suppress(sqlite3.OperationalError):  # It may have a reader.
            self.database.seal()

    def _refuse_others_files(self) -> None:
        if _holds_run(self.path):
            for name in DERIVED:
                files.check_replaceable(self.path / name)
        else:
            _refuse_unless_empty(self.path)


@contextlib.contextmanager
def claim(path: Path) -> Iterator[RunFolder]:
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not (path / LOCK).exists() and not _holds_run(path):
            _refuse_unless_empty(path)  # Before even the lock is left in someone else's folder.
        lock = filelock.FileLock(path / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is using {path}") from None
    except OSError as error:
        raise InputError(f"cannot use {path} as the run folder: {error.strerror}") from None
    try:
        with lock, contextlib.closing(RunFolder(path)) as folder:
            yield folder
    except (OSError, sqlite3.OperationalError) as error:
        raise IncompleteError(f"cannot write to {path}: {error}") from error


def new_folder(parent: Path, stem: str) -> Path:
    """Make a folder with a name of its own, even if another process wants the same stem."""
    for number in itertools.count(1):
        path = parent / (stem if number == 1 else f"{stem}-{number}")
        with contextlib.suppress(FileExistsError):
            path.mkdir(parents=True)
            return path
        parent.mkdir(exist_ok=True)  # Raises if the parent is a file, where no name would do.
    raise AssertionError


def _holds_run(path: Path) -> bool:
    """An empty run.db is no run. Any other that is not pinprick's is refused on opening."""
    if not (path / "run.db").is_file():
        return False
    with Database(path, may_be_empty=True) as database:
        return not database.is_new


def _refuse_unless_empty(path: Path) -> None:
    harmless = (LOCK, ".DS_Store", *DATABASE_FILES)
    for found in path.iterdir():
        emptied = found.name in ("examples", "sent") and found.is_dir() and not any(found.iterdir())
        own = found.name.startswith(SET_ASIDE) or files.DRAFT.fullmatch(found.name)
        if not (found.name in harmless or emptied or own):
            raise InputError(f"{path} holds other files, such as {found.name}; give another --out")
