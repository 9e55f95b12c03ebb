"""What to do about an assessment's findings, with the largest measured effect first."""

import itertools
from collections.abc import Iterator

from pinprick.assessment import wording
from pinprick.assessment.record import Advice, Mitigation, Record
from pinprick.numerics.rates import mcnemar
from pinprick.report.words import count, percent

WORTH_SAYING = 0.05
"""A smaller share of the inputs is within the noise of a usual sample."""
RISK = 0.05
WITHHOLD = {
    "scores": "Return the answer without its scores, if users can do without them",
    "weights": "Keep the model's file on your own servers",
}


def advise(record: Record) -> list[Advice]:
    if record.inconclusive or not record.complete:
        return []
    helpful = [m for m in record.mitigations if m.attacked_afresh[0].beyond_chance]
    measured = [*map(_adopt, helpful), *_withhold(record)]
    return [*sorted(measured, key=lambda a: -(a.gain or 0)), *_retrain(record, bool(helpful))]


def _adopt(mitigation: Mitigation) -> Advice:
    weakest, *stronger = mitigation.attacked_afresh
    evidence = (
        f"Attacked afresh by someone who {wording.ATTACKERS[weakest.access]}, the share that "
        f"holds goes from {percent(weakest.before)} to {percent(weakest.after)}"
    )
    for effect in stronger:
        evidence += (
            f"; by one who {wording.ATTACKERS[effect.access]}, from {percent(effect.before)} "
            f"to {percent(effect.after)}"
        )
    cost = f"from {percent(mitigation.clean_before)} to {percent(mitigation.clean_after)}"
    evidence += f". With no attack, the share that is right goes {cost}."
    return Advice(mitigation.title, evidence, weakest.after - weakest.before)


def _withhold(record: Record) -> Iterator[Advice]:
    judged = sum(row.status in ("right", "misclassified") for row in record.inputs)
    for without, given in itertools.pairwise(record.at_reference):
        gain = (more := given.fooled - without.fooled) / judged
        if given.access in WITHHOLD and gain >= WORTH_SAYING and mcnemar(more, 0) < RISK:
            evidence = (
                f"At {given.size}, an attacker who {wording.ATTACKERS[given.access]} fools "
                f"{percent(given.fooling_rate)}, and one who {wording.ATTACKERS[without.access]} "
                f"{percent(without.fooling_rate)}."
            )
            yield Advice(WITHHOLD[given.access], evidence, gain)


def _retrain(record: Record, has_cheap_defence: bool) -> Iterator[Advice]:
    worst, attacks = wording.worst_everyday(record), record.at_reference
    if worst and (worst.fooling_rate or 0) >= WORTH_SAYING:
        yield Advice(
            f"Train with everyday changes, starting with this one: {wording.everyday_name(worst)}",
            f"It alone makes {percent(worst.fooling_rate)} fail. Assess the new model with "
            "--baseline to measure the effect.",
        )
    if attacks and (attacks[-1].fooling_rate or 0) >= WORTH_SAYING:
        none_helped = ""
        if record.mitigations and not has_cheap_defence:
            sample = count(record.mitigations[0].attacked_afresh[0].n, record.kind)
            none_helped = f"On {sample}, none of the cheap defences helped beyond chance. "
        yield Advice(
            "If someone gains by fooling it, use adversarial training, or have its answers checked",
            f"{none_helped}Adversarial training teaches a model on attacks that are made anew at "
            "each step. The examples in examples/ are a start, and a test for the new model.",
        )
