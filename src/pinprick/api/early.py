"""`--stop-early`: ending a gate's run once more inputs could hardly change its answer."""

from pinprick.engine.events import Sink
from pinprick.numerics.rates import rules_out

RISK = 0.01
FEWEST_TO_PASS = 200
"""The attack learns from one input to the next, so the first ones understate its rate."""


def is_plain(fooled: int, unconfirmed: int, attacked: int, limit: float) -> bool:
    if fooled > limit * attacked:
        return rules_out(limit, fooled, attacked, RISK)
    doubtful = fooled + unconfirmed
    may_pass = attacked >= FEWEST_TO_PASS and doubtful < limit * attacked
    return may_pass and rules_out(limit, doubtful, attacked, RISK)


class EarlyStop:
    """Reads inputs in their fixed order, because those that are fooled finish sooner."""

    def __init__(self, sink: Sink, limit: float) -> None:
        self.sink, self.limit = sink, limit
        self.read = self.attacked = self.fooled = self.unconfirmed = 0

    def is_due(self, finished: int) -> bool:
        """`finished` inputs, from the first on, have their results."""
        findings, self.read = list(self.sink.findings(self.read, finished)), finished
        for finding in findings:
            self.attacked += finding.attacked
            self.fooled += finding.status == "fooled"
            self.unconfirmed += finding.unconfirmed and finding.status == "survived"
            if is_plain(self.fooled, self.unconfirmed, self.attacked, self.limit):
                return True
        return False
