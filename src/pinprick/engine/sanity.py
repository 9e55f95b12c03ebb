"""Stopping a run whose clean accuracy shows that the model and the data do not match."""

from pinprick.errors import InputError
from pinprick.numerics.rates import wilson
from pinprick.store.database import Database

FEWEST_INPUTS, WATCHED_INPUTS = 20, 200
NEAR = 0.2
"""Accuracy is near chance when it is surely within this share of the way up to perfect."""


class ChanceGuard:
    """Reads inputs in their fixed order, so that it decides alike however they were batched."""

    def __init__(self, database: Database, classes: int) -> None:
        self.database, self.chance = database, 1 / max(2, classes)
        self.read = self.judged = self.correct = self.off_by_one = 0

    def check(self, settled: int) -> None:
        if (end := min(settled, WATCHED_INPUTS)) <= self.read:
            return
        for finding in self.database.findings(self.read, end):
            self.judged += finding.status != "error"
            self.correct += finding.status in ("fooled", "survived")
            if isinstance(finding.label, int) and finding.status == "misclassified":
                self.off_by_one += finding.answer in (finding.label - 1, finding.label + 1)
            at_best = wilson(self.correct, self.judged)[1]
            if self.judged >= FEWEST_INPUTS and at_best < self.chance + NEAR * (1 - self.chance):
                raise InputError(self._advice())
        self.read = end

    def _advice(self) -> str:
        shifted = self.chance < 0.2 and self.off_by_one > self.judged / 2
        return (
            f"the model got only {self.correct} of {self.judged} clean inputs right, which is near "
            "chance. Likely causes: missing or double normalisation (--mean, --std, --range); the "
            "channel order (--bgr); labels off by one"
            + (", as most of these are" if shifted else "")
            + ", or in another order (--classes). To test it anyway, use --ignore-labels."
        )
