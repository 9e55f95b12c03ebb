"""Whether a run could have found a failure. One that could not is inconclusive, not a pass."""

from collections import Counter
from collections.abc import Iterator

from pinprick.core.boxes import Boxes, matched
from pinprick.core.labels import name_of
from pinprick.engine.events import Finding
from pinprick.numerics.rates import wilson
from pinprick.store.facts import Facts, Settled

NEAR_CHANCE = 0.2
"""Accuracy is near chance when it is surely within this share of the way from there to perfect."""
TOO_UNLIKELY = 0.01
"""A class's misses are no accident if chance would give any class so many this seldom."""
FEWEST_ALIKE = 10
"""So many labelled inputs of several classes do not all get one answer by accident."""
LEAST_RECALL = 0.1
"""Even the smallest detectors find a quarter of COCO's objects."""
PREPROCESSING = (
    "missing or double normalisation (--mean, --std, --range), or the channel order (--bgr)"
)


def why_inconclusive(facts: Facts, settled: Settled, findings: list[Finding]) -> str | None:
    """The first reason, with its likely cause."""
    return next(_reasons(facts, settled, findings), None)


def near_chance(findings: list[Finding], class_count: int) -> str | None:
    judged = [finding for finding in findings if finding.status != "error"]
    wrong = [finding for finding in judged if finding.status == "misclassified"]
    right, chance = len(judged) - len(wrong), 1 / max(2, class_count)
    if wilson(right, len(judged))[1] >= chance + NEAR_CHANCE * (1 - chance):
        return None
    shifted = class_count > 2 and _off_by_one(judged)
    return (
        f"the model got only {right} of {len(judged)} clean inputs right, which is near chance. "
        f"Likely causes: {PREPROCESSING}; labels off by one{', as most of these are' * shifted}, "
        "or in another order (--classes). To test it anyway, use --ignore-labels."
    )


def _off_by_one(findings: list[Finding]) -> bool:
    """Whether most answers are the class after their label, or most the one before it."""
    steps = Counter(
        f.answer - f.label
        for f in findings
        if f.status == "misclassified" and isinstance(f.answer, int) and isinstance(f.label, int)
    )
    return max(steps[1], steps[-1]) > len(findings) / 2


def _reasons(facts: Facts, settled: Settled, findings: list[Finding]) -> Iterator[str]:
    attacked = [finding for finding in findings if finding.attacked]
    if settled.has_accuracy:
        classes = settled.class_count or len({finding.label for finding in findings})
        if reason := near_chance(findings, classes):
            yield reason
        if (
            classes > 2
            and (not attacked or len(findings) >= FEWEST_ALIKE)
            and _off_by_one(findings)
        ):
            yield (
                "most labels are off by one from the model's answers. Does one of them count a "
                "background class, or count from 1? Name the model's classes with --classes."
            )
        if reason := _missing_class(settled, findings):
            yield reason
    if facts.settings.get("boxes") and (reason := _missed_objects(findings)):
        yield reason
    if not attacked:
        causes = Counter(f.note or f.error or "the model has it wrong when clean" for f in findings)
        yield f"nothing was attacked. The usual cause: {max(causes, key=causes.__getitem__)}."
    if not any(finding.queries for finding in attacked):
        yield "no candidate was sent, because --budget or --eps is 0."
    if 2 * sum(f.unconfirmed and f.status == "survived" for f in attacked) >= len(attacked):
        yield (
            "the model failed on most inputs, but not when it was asked again. It answers at "
            "random; is dropout or sampling on?"
        )
    if facts.gave_another_answer is False:
        yield (
            "even far outside the ball the model never gave another answer, or never one that "
            "counts as failure. Likely causes: the model is constant; its output is not what it "
            f"was read as (--task, --output, --threshold, --tolerance); {PREPROCESSING}."
        )
    own_targets = {finding.target for finding in findings} - {None}
    if not facts.labelled and len(own_targets) > 1 and 2 * len(attacked) < len(findings):
        yield "most inputs get their target when clean. If it is the truth, head it `label`."


def _missed_objects(findings: list[Finding]) -> str | None:
    true = found = 0
    for scene in (finding.scene for finding in findings if finding.scene):
        truth = Boxes.from_stored(scene.truth)
        true += int((~truth.crowds).sum())
        found += len(matched(truth, Boxes.from_stored(scene.clean)))
    if not true or wilson(found, true)[1] >= LEAST_RECALL:
        return None
    return (
        f"the model finds only {found} of {true} true objects when clean. Likely causes: "
        f"{PREPROCESSING}; classes in another order (--classes); --box-format; or --threshold."
    )


def _missing_class(settled: Settled, findings: list[Finding]) -> str | None:
    """A labelled class that the model never answers, or never gets right in a guessed order."""
    judged = [finding for finding in findings if finding.status != "error"]
    sizes = Counter(finding.truth for finding in judged)
    right = Counter(finding.truth for finding in judged if finding.status != "misclassified")
    answers = {f.answer if f.status == "misclassified" else f.truth for f in judged}
    constant = len(answers) == 1 and len(sizes) > 1 and len(judged) >= FEWEST_ALIKE
    for label, size in sizes.most_common():
        if right[label] or (label in answers and not settled.order_is_guessed):
            continue
        others = len(judged) - size
        miss_rate = (others - right.total() + 1) / (others + 2)
        if isinstance(label, int | str) and (
            constant or miss_rate**size * len(sizes) < TOO_UNLIKELY
        ):
            return (
                f"the model never answers {name_of(label, settled.class_names)} for the {size} "
                "inputs of that class. Likely causes: the model is constant or broken; "
                f"{PREPROCESSING}; classes in another order (--classes)."
            )
    return None
