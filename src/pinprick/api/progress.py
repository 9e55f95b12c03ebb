"""The live display of a run."""

import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pinprick.core.settings import Settings
from pinprick.core.terminal import printable
from pinprick.store.database import Database

SECONDS_BETWEEN_LOG_LINES = 30


class Display:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, settings: Settings, *, enabled: bool) -> None:
        self.budget, self.cap = settings.attack.budget, settings.execution.max_queries
        self.enabled, self.inputs = enabled, 0
        self.console = Console(stderr=True, quiet=not enabled, soft_wrap=True, highlight=False)
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.description}"),
            TimeElapsedColumn(),
        )
        hidden = not (enabled and self.console.is_terminal)
        self.bar = Progress(
            *columns, console=self.console, transient=True, refresh_per_second=4, disable=hidden
        )
        self.task = self.bar.add_task("starting")
        self.logged = time.monotonic()

    def __enter__(self) -> Display:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def say(self, text: str) -> None:
        self.console.print(printable(text), markup=False, emoji=False)

    def begin(self, statement: str, inputs: int) -> None:
        self.inputs, most = inputs, inputs * (self.budget + 1)
        ceiling = "Confirmations and retries add a few; --max-queries caps all."
        ceiling = f"No more than {self.cap:,} rows in all." if self.cap else ceiling
        self.say(statement)
        self.say(
            f"Testing {inputs:,} inputs: at most {most:,} queries (one clean and {self.budget:,} "
            f"perturbed for each). {ceiling}"
        )

    def update(self, database: Database) -> None:
        if not self.enabled:
            return
        fooled, done = database.statuses["fooled"], database.statuses.total()
        attacked = fooled + database.statuses["survived"]
        text = (
            f"{fooled} of {attacked} fooled so far ({fooled / (attacked or 1):.0%}), "
            f"{database.spent.total():,} queries"
        )
        self.show(done, self.inputs, text)

    def show(self, done: int, inputs: int, text: str) -> None:
        self.bar.update(self.task, completed=done, total=inputs, description=text)
        if not self.bar.disable:
            self.bar.start()  # It does nothing once the bar is showing.
        elif time.monotonic() - self.logged > SECONDS_BETWEEN_LOG_LINES:
            self.logged = time.monotonic()
            self.say(f"{done}/{inputs} inputs, {text}")
