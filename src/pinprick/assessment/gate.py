"""Whether an assessment passes `--fail-above` and `--baseline`."""

from collections.abc import Iterator
from dataclasses import dataclass

from pinprick.api.gate import STORED, why_in_doubt
from pinprick.assessment import wording
from pinprick.assessment.baseline import Baseline
from pinprick.assessment.record import Gate, Record
from pinprick.report.words import percent


@dataclass(frozen=True)
class Requirements:
    limit: float | None
    baseline: Baseline | None

    def judge(self, record: Record, is_stored: bool) -> Gate | None:
        limit, baseline = self.limit, self.baseline
        if limit is None and baseline is None:
            return None
        differences = baseline.differences(record) if baseline else []
        failures = {
            cell.name: f"{wording.cell_rate(cell)} is above {percent(limit)}"
            for cell in record.results
            if limit is not None and (cell.fooling_rate or 0) > limit
        }
        failures |= {d.name: wording.difference(d) for d in differences if d.worse_beyond_chance}
        doubt = None if failures else next(filter(None, self._doubts(record, is_stored)), None)
        return Gate(
            passed=not (failures or doubt),
            failures=failures,
            doubt=doubt,
            fail_above=limit,
            baseline=str(baseline.path) if baseline else None,
            differences=differences,
            not_compared=baseline.not_compared(record) if baseline else [],
            limits=list(self._limits(record)),
        )

    def _limits(self, record: Record) -> Iterator[str]:
        if self.baseline:
            yield from self.baseline.blind_spots(record)
        if not record.budgets:
            yield "no attack was tried"
        elif "weights" not in record.budgets:
            yield f"no attacker was tried who {wording.ATTACKERS['weights']}"

    def _doubts(self, record: Record, is_stored: bool) -> Iterator[str | None]:
        if record.inconclusive or not record.complete:
            yield f"the assessment is {'inconclusive' if record.inconclusive else 'incomplete'}"
        if is_stored:
            yield STORED
        if self.baseline:
            yield from self.baseline.doubts(record)
        if self.limit is not None:
            for cell in record.results:
                yield why_in_doubt(cell.fooled, cell.unconfirmed, cell.n, self.limit)
