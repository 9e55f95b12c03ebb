"""From the steps that have finished so far to the record of an assessment."""

from collections.abc import Iterator

from msgspec import structs

from pinprick.assessment import wording
from pinprick.assessment.assessor import Assessor
from pinprick.assessment.record import Cell, Input, Record
from pinprick.core import fingerprints
from pinprick.core.space import Space
from pinprick.engine.events import Finding
from pinprick.store.summary import Summary, summarise

MOST_ERRORS = 100


def tally(assessor: Assessor) -> Record:
    runner, plan, facts = assessor.runner, assessor.plan, assessor.database.facts
    mitigator, summary, errors = assessor.mitigator, _at_reference(assessor), _errors(assessor)
    kind, first = _kind(plan.prepared.space), plan.data.items[0]
    spent = {name: rows.total() for name, rows in runner.spent.items() if rows.total()}
    return Record(
        complete=assessor.has_ended and not errors,
        inconclusive=summary.inconclusive if assessor.has_ended else None,
        clean_accuracy=summary.clean_accuracy,
        reference_size=runner.ladder.reference.text,
        results=[*_everyday(assessor), *_deliberate(assessor, kind)],
        by_class=summary.by_class,
        still_work=mitigator.still_work() if mitigator else {},
        mitigations=mitigator.mitigations() if mitigator else [],
        detector=mitigator.detector() if mitigator else None,
        sizes={
            norm: [size.text for size in sizes]
            for norm, sizes in runner.ladder.rungs.items()
            if sizes and assessor.levels
        },
        budgets={level.name: level.budget for level in assessor.levels},
        not_tested=dict(_not_tested(assessor)),
        errors=dict(list(errors.items())[:MOST_ERRORS]),
        erratic_model=facts.erratic,
        queries=sum(spent.values()),
        queries_by_step=spent,
        reading=summary.reading,
        task=summary.task,
        measure=summary.measure,
        kind=kind,
        model=facts.model,
        model_fingerprint=plan.prepared.model.capabilities.fingerprint
        or plan.prepared.model.version,
        runtime=facts.runtime,
        data=facts.data,
        data_fingerprint=fingerprints.of_content("".join(plan.digests.values())),
        labelled=plan.labelled or first.mask is not None or first.boxes is not None,
        version=facts.version,
        started=facts.started,
        finished=facts.finished,
        seconds=facts.seconds,
        settings=facts.settings,
        inputs=list(_inputs(assessor)),
    )


def _at_reference(assessor: Assessor) -> Summary:
    """As if one run had attacked at the reference size, with the weakest access."""
    first, size = assessor.runner.first, assessor.runner.ladder.reference
    findings = dict(zip(sorted(first.found), assessor.findings(), strict=True))
    fooled = assessor.grid.fooled(size, assessor.levels[0]) if assessor.levels else {}
    for position, example in fooled.items():
        later = example.step.found[position]
        findings[position] = structs.replace(
            findings[position], status="fooled", classes=later.classes, scene=later.scene
        )
    rows = [row._replace(finding=findings.get(row.position)) for row in first.database.inputs()]
    return summarise(first.database, rows)


def _inputs(assessor: Assessor) -> Iterator[Input]:
    plan = assessor.plan
    for position, (name, digest) in enumerate(plan.digests.items()):
        if found := assessor.runner.first.found.get(position):
            status = "right" if found.attacked else found.status
            answer = found.label if plan.task == "classification" and not plan.labelled else None
            yield Input(name, digest, status, _clean_score(found), answer)
        else:
            yield Input(name, digest, "unfinished")


def _clean_score(found: Finding) -> float | None:
    """A detector's is the share of the true objects that it finds."""
    if found.scene is None:
        return found.score_clean
    return len(found.scene.stakes or ()) / len(found.scene.truth) if found.scene.truth else None


def _everyday(assessor: Assessor) -> Iterator[Cell]:
    first = assessor.runner.first
    tested = first.with_status("survived")
    for change in assessor.everyday.tried if assessor.has_looked else ():
        failed: set[int] = set()
        for amount in change.amounts:
            failed |= {p for p in tested if first.notes[p].failed.get(change.key(amount))}
            yield Cell.of(
                len(first.positions),
                tested,
                failed,
                change=change.name,
                size=change.size.format(amount),
                access="none",
                title=change.title,
                amount=change.wording.format(amount),
            )


def _deliberate(assessor: Assessor, kind: str) -> Iterator[Cell]:
    first, grid = assessor.runner.first, assessor.grid
    for size in assessor.runner.ladder.sizes:
        for level in assessor.levels:
            if step := grid.steps.get((size, level.name)):
                fooled = grid.fooled(size, level)
                yield Cell.of(
                    len(first.positions),
                    first.with_status("survived") - step.with_status("error", "skipped"),
                    fooled,
                    change=size.norm,
                    size=size.text,
                    access=level.name,
                    unconfirmed=sum(
                        f.unconfirmed for p, f in step.found.items() if p not in fooled
                    ),
                    budget=level.budget,
                    queries=step.queries,
                    title=wording.norm_title(size.norm, kind),
                    amount=size.text,
                )


def _errors(assessor: Assessor) -> dict[str, str]:
    """`penetrative` only supplies examples, so a model that it cannot probe is still assessed."""
    return {
        step.rows[position].id: str(step.found[position].error)
        for step in assessor.runner.steps
        if step.database.facts.settings["attack"] != "penetrative"
        for position in sorted(step.with_status("error"))
    }


def _not_tested(assessor: Assessor) -> Iterator[tuple[str, str]]:
    for level, reason in assessor.untried.items():
        yield f"An attacker who {wording.ATTACKERS[level]}", reason
    if left_out := assessor.everyday.left_out:
        names = ", ".join(change.title.lower() for change in left_out).capitalize()
        yield names, "this model's right answer may move with the picture"
    mitigator = assessor.mitigator
    if not assessor.defends:
        yield "Defences", "the cheap ones are filters for pictures, and need an attack to try them"
    elif assessor.has_ended and not mitigator:
        yield "Defences", "there was no example at the verdict's size to defend against"
    elif mitigator and mitigator.threshold is None:
        yield "A check that flags attacks", "setting it to 5% false alarms takes 19 inputs or more"


def _kind(space: Space) -> str:
    if space.columns:
        return "record"
    if space.kind == "audio":
        return "sound"
    return "picture" if space.is_picture and len(space.extent) == 2 else "input"
