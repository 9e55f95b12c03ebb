"""Stopping a run early when its clean accuracy shows that the model and the data do not match."""

from pinprick.core.errors import InconclusiveError
from pinprick.engine.events import Finding
from pinprick.store.database import Database
from pinprick.store.soundness import near_chance

FEWEST_INPUTS, WATCHED_INPUTS = 20, 200
"""Fewer are cheap to finish, and a model that is near chance has shown it well before the last."""


class ChanceGuard:
    """Reads inputs in their fixed order, so that it decides alike however they were batched."""

    def __init__(self, database: Database, class_count: int) -> None:
        self.database, self.class_count = database, class_count
        self.read: list[Finding] = []

    def check(self, finished: int) -> None:
        """`finished` inputs, from the first on, have their results."""
        for finding in self.database.findings(len(self.read), min(finished, WATCHED_INPUTS)):
            self.read.append(finding)
            worth_a_look = len(self.read) >= FEWEST_INPUTS and finding.status == "misclassified"
            if worth_a_look and (reason := near_chance(self.read, self.class_count)):
                raise InconclusiveError(reason)
