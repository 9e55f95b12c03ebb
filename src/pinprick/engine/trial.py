"""The whole test of one input. The attack only proposes; this rounds and checks the ball."""

import copy
import math
from dataclasses import replace

import numpy as np
import xxhash

from pinprick.attacks.base import Candidate, Search, Target
from pinprick.attacks.dictionary import Attempt
from pinprick.attacks.sources import Source
from pinprick.core.errors import USER_CODE_ERRORS, PinprickError, SampleError, describe
from pinprick.core.space import Array
from pinprick.data.dataset import stable_hash
from pinprick.engine.events import Finding, Job, Outcome
from pinprick.engine.examiner import Asking, Examiner, Observation, Steadiness, probe_of
from pinprick.engine.experiment import Experiment
from pinprick.engine.keepers import KEEPERS, Example
from pinprick.goals.base import Answer, Skip, Stop
from pinprick.numerics.similarity import ssim

MOST_REPEATS = 500
"""An attack that offers nothing new this many times in a row has run out of ideas."""
WATCHED_INPUTS = 8
"""Bare labels hide randomness, so the first inputs' examples are asked about more often."""


class Trial:
    def __init__(self, job: Job, experiment: Experiment, steadiness: Steadiness) -> None:
        self.job, self.case, self.experiment = job, job.case, experiment
        self.goal, self.steadiness = experiment.goal, steadiness
        self.worst_case = self.goal.stops is Stop.WORST_CASE
        self.examiner = Examiner(experiment, self.case.loaded.space)
        self.finding = Finding(
            "survived",
            spent=self.examiner.spent,
            truth=self.case.label,
            target=self.case.target,
            label=self.case.label if isinstance(self.case.label, int | str) else None,
            reduced=self.case.loaded.reduced,
        )
        self.outcome = Outcome(job.position, self.finding)

    def run(self) -> Asking[Outcome]:
        try:
            yield from self._test()
        except SampleError as error:
            spent, label = self.examiner.spent, self.finding.label
            failed = Finding("error", self._spent, spent, label=label, error=str(error))
            return Outcome(self.job.position, failed)
        self.outcome.probe = self.outcome.probe or self.examiner.probe
        return self.outcome

    @property
    def _spent(self) -> int:
        return self.examiner.spent.get("attack", 0)

    def _test(self) -> Asking[None]:
        row, experiment = self.case.loaded.row, self.experiment
        prediction = yield from self.examiner.predict(row, "clean")
        self.examiner.expected = self.goal.expect(self.case, prediction)
        self.finding.scene = self.goal.scene(self.case, prediction, prediction)
        if isinstance(self.examiner.expected, Skip):
            return self._skip(self.examiner.expected)
        clean = self.examiner.assess(row, prediction)
        self.finding.label = self.goal.label(self.examiner.expected, clean.assessment)
        self.finding.kind = self.goal.kind(self.examiner.expected, clean.assessment)
        self.ball = experiment.size.around(row, self.case.loaded.space)
        watched = self.job.position < WATCHED_INPUTS and not experiment.reading.has_scores
        self.keeper = KEEPERS[self.goal.stops](self.examiner, clean, self.steadiness, watched)
        try:
            if self.ball.radius and self.ball.space.span:
                yield from self._attack(self._target(clean))
        except SampleError as error:
            if self.keeper.first_success is None:
                raise
            self.finding.note = f"the attack ended early: {error}"  # The example stands.
        if not self._spent and experiment.budget and experiment.size.value:
            return self._skip(Skip("skipped", "no candidate could be made that differs from it"))
        yield from self.keeper.finish()
        return self._conclude(clean)

    def _target(self, clean: Observation) -> Target:
        experiment, case = self.experiment, self.case
        return Target(
            # The attack gets a ball of its own, so it cannot move the one that it is held to.
            copy.copy(self.ball),
            self.goal.shown(clean.assessment, experiment.access.scores),
            np.random.default_rng([experiment.seed, stable_hash(case.id)]),
            experiment.budget,
            case.id,
            None if case.label is None else str(case.label),
            self.finding.kind,
            experiment.access,
            self.job.dictionary,
            experiment.minimize,
            self.worst_case,
            self.goal.aim(self.examiner.expected),
        )

    def _attack(self, target: Target) -> Asking[None]:
        """The one loop, for every goal and every attack."""
        search, answer = self._start(target), None
        # Rows that have been answered need no query. Scores and maps are too large to remember.
        known: dict[int, Answer] = {_hash(self.case.loaded.row): target.clean}
        repeats, lowest = 0, target.clean.loss or 0
        while self._spent < self.experiment.budget and repeats < MOST_REPEATS:
            if (proposal := self._next(search, answer)) is None:
                break
            sources, chance, row = proposal
            if (key := _hash(row)) in known:
                answer, repeats = known[key], repeats + 1
                continue
            best, succeeded = self.keeper.best, self.keeper.first_success
            answer = yield from self._try(row)
            target.spent, repeats = self._spent, 0
            if not self.worst_case:
                known[key] = answer if answer.output is None else replace(answer, output=None)
            first = self.keeper.first_success != succeeded
            if sources:
                won = answer.fooled if answer.loss is None else answer.loss < lowest
                self.finding.lesson.append(Attempt(sources, chance, won, first))
            lowest = min(lowest, answer.loss or 0)
            if first and not (self.worst_case or self.experiment.minimize):
                break
            if self.keeper.best and self.keeper.best.seen.assessment.is_worst:
                break
            if self.keeper.best is not best and not self.worst_case:
                target.example = self.ball.space.to_point(row)
        self.finding.gain = target.gain

    def _start(self, target: Target) -> Search:
        """As a generator, so that an attack that fails at once fails inside `_next`."""
        yield from self.experiment.search(target)

    def _next(
        self, search: Search, answer: Answer | None
    ) -> tuple[tuple[Source, ...], float, Array] | None:
        """The sources and the chance of the attack's next candidate, and a valid row for it."""
        space, shape = self.ball.space, self.ball.centre.shape
        try:
            offer = search.send(answer)  # type: ignore[arg-type]  # None starts a generator.
            candidate = offer if isinstance(offer, Candidate) else Candidate(offer)
            point = np.asarray(candidate.point, space.point_dtype)
            if point.shape != shape or math.isnan(point.max()):
                raise ValueError(f"a candidate must be free of NaN, with the shape {shape}")
        except StopIteration:
            return None
        except PinprickError:
            raise
        except USER_CODE_ERRORS as error:
            raise SampleError(f"the attack failed: {describe(error)}") from error
        rounded = candidate.rounded or not (self.experiment.access.floats and space.kind == "image")
        # Only the row is kept, since a large input's point is worth freeing.
        return candidate.sources, candidate.chance, space.to_row(point, rounded=rounded)

    def _try(self, row: Array) -> Asking[Answer]:
        seen = yield from self.examiner.observe(row, "attack")
        assessment, finding, scores = seen.assessment, self.finding, self.experiment.access.scores
        finding.moved |= assessment.moved or assessment.failed
        if scores and (finding.no_signal or self._spent == 1):
            finding.no_signal = np.array_equal(
                seen.prediction.values, self.keeper.clean.prediction.values
            )
        answer = self.goal.shown(assessment, scores)
        if not self.keeper.wants(assessment) or row.dtype != self.ball.space.dtype:
            return answer
        distance = self.ball.distance(self.ball.space.to_point(row))
        if distance > self.ball.radius:
            return answer
        held = yield from self.keeper.offer(
            Example(seen, self.ball.reported(distance), self._spent)
        )
        return answer if held else replace(answer, fooled=False)

    def _skip(self, skip: Skip) -> None:
        finding = self.finding
        finding.status, finding.note, finding.answer = skip.status, skip.reason, skip.answer
        finding.label = finding.label if skip.label is None else skip.label
        finding.classes = (
            [] if skip.label is None or not self.goal.measures_accuracy else [(skip.label, False)]
        )

    def _conclude(self, clean: Observation) -> None:
        finding, keeper, expected = self.finding, self.keeper, self.examiner.expected
        best, loaded, space = keeper.best, self.case.loaded, self.ball.space
        finding.status = "fooled" if keeper.first_success else "survived"
        finding.queries = keeper.first_success or self._spent
        finding.score_clean, finding.score = clean.assessment.score, keeper.score
        finding.trace, finding.unconfirmed = keeper.trace, keeper.unconfirmed
        prediction = keeper.reported.prediction
        finding.scene = self.goal.scene(self.case, clean.prediction, prediction)
        finding.classes = list(self.goal.by_class(expected, prediction).items())
        if best is None:
            return
        finding.distance, finding.answer = best.distance, best.seen.assessment.answer.label
        # The last row sent may be the clean one, which a hardened model would answer as before.
        self.outcome.probe = probe_of(best.seen.row, best.seen.prediction)
        self.outcome.example = loaded.format.encode(best.seen.row)
        self.outcome.suffix = loaded.format.suffix
        mask = {} if self.case.mask is None else {"mask": self.case.mask}
        arrays = {"original": loaded.row} | mask | self.goal.report_arrays(expected, prediction)
        self.outcome.report_arrays = arrays
        if self.worst_case and len(space.extent) > 1:
            finding.ssim = ssim(self.ball.centre, space.to_point(best.seen.row), space.span)


def _hash(row: Array) -> int:
    return xxhash.xxh3_64_intdigest(row.data)
