"""The live display of a run."""

import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pinprick.settings import Settings
from pinprick.store.database import Database

SECONDS_BETWEEN_LOG_LINES = 30


class Display:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, inputs: int, settings: Settings, *, enabled: bool) -> None:
        self.inputs, self.settings, self.enabled = inputs, settings, enabled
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
        self.task = self.bar.add_task("starting", total=inputs)
        self.logged = time.monotonic()

    def __enter__(self) -> "Display":
        budget, cap = self.settings.test.budget, self.settings.execution.max_queries
        ceiling = (
            f"No more than {cap:,} rows in all."
            if cap
            else "Confirmations and retries add a few; --max-queries caps all."
        )
        self.console.print(
            f"Testing {self.inputs:,} inputs: at most {self.inputs * (budget + 1):,} queries (one "
            f"clean and {budget:,} perturbed for each). {ceiling}"
        )
        if not self.bar.disable:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def update(self, database: Database) -> None:
        if not self.enabled:
            return
        fooled, done = database.statuses["fooled"], database.statuses.total()
        attacked = fooled + database.statuses["survived"]
        text = (
            f"{fooled} of {attacked} fooled so far ({fooled / (attacked or 1):.0%}), "
            f"{database.spent.total():,} queries"
        )
        self.bar.update(self.task, completed=done, description=text)
        if self.bar.disable and time.monotonic() - self.logged > SECONDS_BETWEEN_LOG_LINES:
            self.logged = time.monotonic()
            self.console.print(f"{done}/{self.inputs} inputs, {text}")
