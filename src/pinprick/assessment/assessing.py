"""`pinprick.assess`."""

import contextlib
import os
import time
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from pinprick.api import gate, trust
from pinprick.api.arguments import Objects, sort_arguments
from pinprick.api.preparation import Preparation
from pinprick.api.progress import Display
from pinprick.api.running import stored_in
from pinprick.api.session import Session
from pinprick.assessment import wording
from pinprick.assessment.assessor import Assessor
from pinprick.assessment.baseline import Baseline
from pinprick.assessment.folder import Publisher, claim_assessment
from pinprick.assessment.gate import Requirements
from pinprick.assessment.ladder import Ladder
from pinprick.assessment.options import ACCESS_LEVELS, SET_FOR_EACH_CELL, Scope
from pinprick.assessment.result import Assessment
from pinprick.assessment.runner import Runner
from pinprick.core.errors import InputError
from pinprick.core.settings import Settings, convert, flag
from pinprick.models import open_model
from pinprick.models.base import Model
from pinprick.store.facts import Facts

PathLike = str | os.PathLike[str]


def assess(
    model: Any,
    data: Any,
    labels: Any = None,
    *,
    eps: Any = None,
    baseline: Assessment | PathLike | None = None,
    fail_above: float | str | None = None,
    out: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> Assessment:
    """Test `model` on `data` under everyday changes and under attack, and say what would help.

    `eps` is one Linf size or several. `options` are those of `pinprick assess --help`, with
    underscores. The results are stored in `out`, where the same call resumes; without it they last
    as long as the returned `Assessment`, whose `passed` is the result of any gate.

    Raises `InputError` for bad input, and `IncompleteError` if the work had to stop early. Either
    has the results so far, if there are any, as its `run`.
    """
    baseline = baseline.path if isinstance(baseline, Assessment) else baseline
    requirements = Requirements(
        None if fail_above is None else gate.parse_rate(str(fail_above)),
        None if baseline is None else Baseline.read(Path(baseline)),
    )
    if baseline and out and Path(out).resolve() == Path(baseline).resolve():
        raise InputError("--out is the baseline's own folder; give another")
    if requirements.baseline and (eps is None or not np.size(eps)):
        eps = requirements.baseline.record.settings["eps"].split()
    scope, objects, settings = _sort_arguments(data, labels, options | {"eps": eps})

    def conduct(folder: Path) -> Assessment:
        adapter = open_model(model, settings.model, settings.execution, settings.server)
        with contextlib.closing(adapter), Display(settings, enabled=progress) as display:
            return _Sitting(adapter, objects, settings, scope, requirements).conduct(
                folder, display
            )

    return stored_in(out, conduct)


def _sort_arguments(
    data: Any, labels: Any, options: dict[str, Any]
) -> tuple[Scope, Objects, Settings]:
    if chosen := next((name for name in SET_FOR_EACH_CELL if options.get(name)), None):
        raise InputError(f"an assessment chooses {flag(chosen)} for itself; use `run` to set it")
    sizes = options.pop("eps")
    sizes = [] if sizes is None else [sizes] if np.ndim(sizes) == 0 else sizes
    scope = Scope(eps=["".join(str(size).split()) for size in sizes])
    for option in fields(Scope):
        if option.name in ("surrogate", "donors"):
            continue  # They may be objects, and are sorted as for a run.
        if (value := options.pop(option.name, None)) is not None:
            setattr(scope, option.name, convert(value, option.type, flag(option.name)))
    # The seed of the settings picks the sample of inputs, which must match the baseline's.
    objects, settings = sort_arguments(data, labels, options | {"budget": scope.budget, "seed": 0})
    scope.surrogate, scope.donors = settings.attack.surrogate, settings.attack.donors
    if scope.donors and scope.access == "none":
        raise InputError("--donors has no effect with --access none")
    if "self" in scope.surrogate:
        raise InputError("an assessment tries the model's own gradients already, as `weights`")
    if scope.surrogate and ACCESS_LEVELS.index(scope.access) < ACCESS_LEVELS.index("surrogates"):
        raise InputError(f"--surrogate has no effect with --access {scope.access}")
    return scope, objects, settings


class _Sitting:
    def __init__(
        self,
        model: Model,
        objects: Objects,
        settings: Settings,
        scope: Scope,
        requirements: Requirements,
    ) -> None:
        """All that can be refused before the first query."""
        self.scope, self.requirements, self.surrogates = scope, requirements, objects.surrogates

        def prepared_at(eps: str) -> Preparation:
            attack = replace(settings.attack, eps=eps, surrogate=[])
            plain = replace(objects, attack=attack.attack, surrogates=[])
            return Preparation(model, plain, replace(settings, attack=attack))

        self.ladder = Ladder.choose(scope.eps, prepared_at("0").space)
        self.prepared = prepared_at(self.ladder.reference.text)
        trust.remember(self.prepared.named_code)
        self.facts = self._facts()
        if requirements.baseline:
            requirements.baseline.check_settings(self.facts.settings)

    def conduct(self, folder: Path, display: Display) -> Assessment:
        with (
            claim_assessment(folder) as first,
            Runner(Session(self.prepared, first, display, self.facts), self.ladder) as runner,
        ):
            assessor = self._begin(runner)
            publisher = Publisher(folder, assessor, self.requirements)
            runner.watch = publisher.refresh
            _announce(assessor, display, folder)
            try:
                try:
                    assessor.conduct()
                finally:
                    self._note_time(runner)
            except BaseException as error:
                with contextlib.suppress(OSError, InputError):  # The disk may be full.
                    publisher.publish()
                    vars(error)["run"] = Assessment(folder)
                raise
            publisher.publish()
        result = Assessment(folder)
        result.already_finished = not runner.worked
        return result

    def _facts(self) -> Facts:
        facts = self.prepared.facts()
        sizes = " ".join(size.text for size in self.ladder.rungs["linf"])
        return structs.replace(facts, settings=facts.settings | vars(self.scope) | {"eps": sizes})

    def _begin(self, runner: Runner) -> Assessor:
        session, database = runner.session, runner.session.database
        try:
            if session.plan:
                session.recognise_model(session.plan)
                database.reopen(list(session.plan.digests.values()))
            plan, answered = session.survey()
            if self.requirements.baseline:
                self.requirements.baseline.check_inputs(database.settled.task, plan.digests)
            runner.start(plan, answered)
            assessor = Assessor(runner, plan, self.scope, self.surrogates)
            if self.requirements.baseline:
                self.requirements.baseline.check_levels(assessor.untried, self.scope.access)
            return assessor
        except InputError:
            database.note(mistaken=database.facts.mistaken or not database.statuses.total())
            raise

    def _note_time(self, runner: Runner) -> None:
        database, spent = runner.session.database, time.perf_counter() - self.prepared.started
        database.note(seconds=round(database.facts.seconds + spent * runner.worked, 3))


def _announce(assessor: Assessor, display: Display, folder: Path) -> None:
    cap = assessor.plan.prepared.settings.execution.max_queries
    ceiling = f"No more than {cap:,} rows in all." if cap else "--limit and --max-queries cap it."
    display.say(assessor.database.settled.statement)
    for level, reason in assessor.untried.items():
        display.say(
            f"Not tried: an attacker who {wording.ATTACKERS[level]} ({reason.rstrip('.')})."
        )
    display.say(
        f"Assessing {len(assessor.plan.data.items):,} inputs: at most {assessor.most_queries:,} "
        f"queries and their confirmations, and usually a third of that or less. {ceiling}"
    )
    display.say(f"Results appear as they come in {folder / 'report.html'}")
