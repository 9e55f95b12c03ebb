"""summary.json, worked out from run.db."""

from collections import Counter, defaultdict
from statistics import fmean, median
from typing import Any

import msgspec

from pinprick.attacks.sources import Source
from pinprick.core.labels import Label, name_of
from pinprick.engine.events import Finding
from pinprick.numerics.rates import wilson
from pinprick.store.database import Database, Stored
from pinprick.store.facts import Given, Settled
from pinprick.store.objects import DetectionResult, detection_result, losses_by
from pinprick.store.soundness import why_inconclusive

MILESTONES = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
BEST_ENTRIES = 5


class BestEntry(msgspec.Struct, frozen=True):
    source: str
    examples: int
    share: float


class ClassResult(msgspec.Struct, frozen=True):
    inputs: int
    attacked: int
    fooled: int
    fooling_rate: float | None
    fooling_rate_interval: tuple[float, float]
    recall: float | None
    """The share of the class's inputs that the model gets right when clean."""


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    reading: str
    inconclusive: str | None
    inputs: int
    correct: int
    """The inputs that were attacked."""
    fooled: int
    survived: int
    misclassified: int
    skipped: int
    errors: int
    unfinished: int
    complete: bool
    fooling_rate: float | None
    fooling_rate_interval: tuple[float, float]
    fooled_within: dict[str, float | None]
    by_class: dict[str, ClassResult]
    objects: int | None
    """For a detector: those that it finds when clean, and that were attacked."""
    objects_lost: int | None
    detection: DetectionResult | None
    clean_accuracy: float | None
    accuracy_under_attack_at_most: float | None
    queries: int
    queries_by_purpose: dict[str, int]
    mean_queries_to_fool: float | None
    median_queries_to_fool: float | None
    mean_distance: float | None
    mean_score_clean: float | None
    mean_score: float | None
    mean_ssim: float | None
    mean_gain: float | None
    unconfirmed: int
    """Survivors that failed once, but not when asked again."""
    no_signal: int
    reduced_to_8_bits: int
    erratic_model: bool
    best_entries: list[BestEntry]
    model: str
    runtime: str
    data: str
    task: str
    measure: str
    given: Given
    value_range: tuple[float, float]
    lag: int | str
    version: str
    started: str
    finished: str | None
    seconds: float
    attack: str
    norm: str
    eps: str
    budget: int
    seed: int
    sees: str
    settings: dict[str, Any]


def summarise(database: Database, inputs: list[Stored]) -> Summary:
    facts, settled = database.facts, database.settled
    settings: dict[str, Any] = facts.settings | {"sees": settled.given.sees}
    findings = [row.finding for row in inputs if row.finding]
    statuses, unfinished = Counter(f.status for f in findings), len(inputs) - len(findings)
    attacked = [finding for finding in findings if finding.attacked]
    needed = [finding.queries for finding in attacked if finding.status == "fooled"]
    fooled, judged = len(needed), len(findings) - statuses["error"]
    right = judged - statuses["misclassified"]
    milestones = [*(q for q in MILESTONES if q < settings["budget"]), settings["budget"]]
    scored = attacked if settled.worst_case else []  # Otherwise only examples have a score.
    detection = detection_result(
        findings, milestones * settled.worst_case, bool(settings.get("boxes"))
    )
    losses = detection.overall if detection and settled.worst_case else None
    return Summary(
        reading=settled.statement,
        inconclusive=None if unfinished else why_inconclusive(facts, settled, findings),
        inputs=len(inputs),
        correct=len(attacked),
        fooled=fooled,
        survived=statuses["survived"],
        misclassified=statuses["misclassified"],
        skipped=statuses["skipped"],
        errors=statuses["error"],
        unfinished=unfinished,
        complete=not unfinished and not statuses["error"],
        fooling_rate=_share(fooled, len(attacked)),
        fooling_rate_interval=wilson(fooled, len(attacked)),
        fooled_within={
            str(q): _share(sum(n <= q for n in needed), len(attacked)) for q in milestones
        },
        by_class=(_by_objects_class if losses else _by_class)(findings, settled),
        objects=losses.objects if losses else None,
        objects_lost=losses.objects_lost if losses else None,
        detection=detection,
        clean_accuracy=_share(right, judged) if settled.has_accuracy else None,
        accuracy_under_attack_at_most=_share(right - fooled, judged)
        if settled.has_accuracy
        else None,
        queries=database.spent.total(),
        queries_by_purpose=_purposes(database.spent, findings),
        mean_queries_to_fool=fmean(needed) if needed else None,
        median_queries_to_fool=median(needed) if needed else None,
        mean_distance=_mean([finding.distance for finding in attacked]),
        mean_score_clean=_mean([finding.score_clean for finding in scored]),
        mean_score=_mean([finding.score for finding in scored]),
        mean_ssim=_mean([finding.ssim for finding in attacked]),
        mean_gain=_mean([finding.gain for finding in attacked]),
        unconfirmed=sum(f.unconfirmed and f.status == "survived" for f in attacked),
        no_signal=sum(finding.no_signal for finding in findings),
        reduced_to_8_bits=sum(finding.reduced for finding in findings),
        erratic_model=facts.erratic,
        best_entries=[
            BestEntry(str(s), count, count / fooled) for s, count in best_sources(findings)
        ],
        model=facts.model,
        runtime=facts.runtime,
        data=facts.data,
        task=settled.task,
        measure=settled.measure,
        given=settled.given,
        value_range=facts.value_range,
        lag=facts.lag,
        version=facts.version,
        started=facts.started,
        finished=facts.finished,
        seconds=facts.seconds,
        **{name: settings[name] for name in ("attack", "norm", "eps", "budget", "seed", "sees")},
        settings=settings,
    )


def best_sources(findings: list[Finding]) -> list[tuple[Source, int]]:
    """The dictionary's entries that gave the most examples, and how many."""
    lessons = (finding.lesson for finding in findings if finding.status == "fooled")
    sources = Counter(
        attempt.sources[0] for lesson in lessons for attempt in lesson if attempt.example
    )
    return sources.most_common(BEST_ENTRIES)


def _by_class(findings: list[Finding], settled: Settled) -> dict[str, ClassResult]:
    counts: dict[Label, Counter[str]] = defaultdict(Counter)
    for finding in findings:
        # A text model may spell a class otherwise than the label of the inputs that it missed.
        own = (
            finding.truth if settled.has_accuracy and isinstance(finding.truth, int | str) else None
        )
        for label, failed in finding.classes:
            counts[label if own is None else own].update(
                inputs=1,
                attacked=finding.attacked,
                fooled=failed and finding.attacked,
                right=finding.status != "misclassified",
            )
    results: dict[str, ClassResult] = {}
    for label in sorted(counts, key=lambda label: (isinstance(label, str), label)):
        name, count = name_of(label, settled.class_names), counts[label]
        fooled, attacked = int(count["fooled"]), int(count["attacked"])
        results[f"{name} ({label})" if name in results else name] = ClassResult(
            count["inputs"],
            attacked,
            fooled,
            _share(fooled, attacked),
            wilson(fooled, attacked),
            _share(count["right"], count["inputs"]) if settled.has_accuracy else None,
        )
    return results


def _by_objects_class(findings: list[Finding], settled: Settled) -> dict[str, ClassResult]:
    """For a detector, each count is of objects."""
    scenes = [finding.scene for finding in findings if finding.scene]
    losses = losses_by(scenes, lambda stake: name_of(stake.box.label, settled.class_names))
    return {
        name: ClassResult(n.objects, n.objects, n.objects_lost, n.share, n.interval, None)
        for name, n in sorted(losses.items())
    }


def _purposes(sent: Counter[str], findings: list[Finding]) -> dict[str, int]:
    """Rows sent for an input that did not finish, or that had to be sent again, stand apart."""
    own = ("clean", "attack", "confirmation")
    purposes = {purpose: sum(f.spent.get(purpose, 0) for f in findings) for purpose in own}
    others = {purpose: rows for purpose, rows in sorted(sent.items()) if purpose not in own}
    others["interrupted"] = sum(sent[purpose] for purpose in own) - sum(purposes.values())
    return purposes | {purpose: rows for purpose, rows in others.items() if rows}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
