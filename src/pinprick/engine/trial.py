"""The whole test of one input. It alone rounds, counts, checks the ball and confirms."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np
import xxhash

from pinprick.attacks.base import Attack, Candidate, Search, Target
from pinprick.attacks.descent import shrink
from pinprick.attacks.dictionary import Attempt
from pinprick.attacks.donors import Donors
from pinprick.attacks.surrogates import Surrogates
from pinprick.data.dataset import stable_hash
from pinprick.engine.outcome import Finding, Job, Outcome, Query
from pinprick.engine.sketch import alike, sketch
from pinprick.errors import PinprickError, SampleError, describe
from pinprick.norms import Size
from pinprick.numerics.similarity import ssim
from pinprick.settings import Test
from pinprick.space import Array
from pinprick.tasks.base import Answer, Task, Verdict

T = TypeVar("T")
Asking: TypeAlias = Generator[Query, Array, T]

MOST_REPEATS = 500
"""An attack that offers nothing new this many times in a row has run out of ideas."""
WATCHED_INPUTS = 8
"""Bare labels hide randomness, so the first inputs' examples are asked about more often."""
MARGIN_DRIFT = 0.1
CONFIRMATIONS = {"steady": (1, 0), "watched": (4, 2), "erratic": (20, 5)}
"""How often an example, and then the clean input, must repeat their answers."""


@dataclass
class Plan:
    """What is the same for every input."""

    test: Test
    task: Task
    attack: Attack
    size: Size
    sees_scores: bool
    takes_floats: bool
    donors: Donors | None
    surrogates: Surrogates | None
    erratic: bool = False
    """Set once the model has given two answers for one row."""


@dataclass(frozen=True)
class Example:
    row: Array
    output: Array
    verdict: Verdict
    distance: float
    query: int


class Trial:
    def __init__(self, job: Job, plan: Plan) -> None:
        self.job, self.plan = job, plan
        self.loaded, self.space = job.sample.loaded, job.sample.loaded.space
        self.finding = Finding(label=job.sample.label, reduced=self.loaded.reduced)
        self.outcome = Outcome(job.position, self.finding)
        self.best: Example | None = None
        self.first_success: int | None = None

    def run(self) -> Asking[Outcome]:
        try:
            yield from self._test()
        except SampleError as error:
            failed = Finding("error", self._spent, self.finding.spent, self.finding.label)
            return Outcome(self.job.position, replace(failed, error=str(error)))
        return self.outcome

    @property
    def _spent(self) -> int:
        return self.finding.spent.get("attack", 0)

    def _ask(self, row: Array, purpose: str) -> Asking[Array]:
        self.finding.spent[purpose] = self.finding.spent.get(purpose, 0) + 1
        output = yield Query(row, self.space, purpose, alone=purpose == "confirmation")
        if row.dtype == self.space.dtype:
            self.outcome.witness = row, sketch(output)
        return output

    def _test(self) -> Asking[None]:
        plan, sample = self.plan, self.job.sample
        self.judge = plan.task.judge(sample, (yield from self._ask(self.loaded.row, "clean")))
        clean = self.judge.clean
        if clean.fooled:
            self.finding.status, self.finding.answer = "misclassified", clean.answer.label
            return
        self.finding.label = clean.answer.label
        self.finding.score = self.finding.score_clean = clean.score
        self.ball = plan.size.around(self.space.to_point(self.loaded.row), self.space)
        self.ball.centre.flags.writeable = False
        target = Target(
            # The attack gets a ball of its own, so it cannot move the one that it is held to.
            plan.size.around(self.ball.centre, self.space),
            clean.shown(plan.sees_scores),
            np.random.default_rng([plan.test.seed, stable_hash(sample.id)]),
            plan.test.budget,
            sample.id,
            None if sample.label is None else str(sample.label),
            plan.takes_floats,
            plan.test.minimize,
            self.job.dictionary,
            plan.donors,
            plan.surrogates,
        )
        try:
            if self.ball.radius and self.space.span:
                yield from self._attack(target)
        except SampleError:
            if self.first_success is None:  # A later fault does not undo an example.
                raise
        if plan.task.dense and self.best:
            yield from self._confirm_damage(self.best)
        self.finding.gain = target.gain
        self._conclude()

    def _attack(self, target: Target) -> Asking[None]:
        plan = self.plan
        search, answer = plan.attack.search(target), None
        known: dict[int, Answer] = {}
        repeats, moved, lowest = 0, False, target.clean.loss or 0
        while self._spent < plan.test.budget and repeats < MOST_REPEATS:
            if (proposal := self._next(search, answer)) is None:
                break
            candidate, row = proposal
            key = xxhash.xxh3_64_intdigest(row.data)
            if key in known:
                answer, repeats = known[key], repeats + 1
                continue
            succeeded_before = self.first_success is not None
            answer = yield from self._try(row)
            target.spent, repeats = self._spent, 0
            won = answer.fooled if answer.loss is None else answer.loss < lowest
            lowest = min(lowest, answer.loss or 0)
            moved = moved or not np.array_equal(answer.output, target.clean.output)  # type: ignore[arg-type]
            self.finding.no_signal = plan.sees_scores and not moved
            if not plan.task.dense:
                known[key] = replace(answer, output=None)
            first = not succeeded_before and self.first_success is not None
            if candidate.sources:
                self.finding.lesson.append(Attempt(candidate.sources, candidate.chance, won, first))
            if first and not plan.task.dense:
                if not plan.test.minimize:
                    break
                if not plan.attack.shrinks:
                    search, answer = shrink(target, self.space.to_point(row)), None

    def _next(self, search: Search, answer: Answer | None) -> tuple[Candidate, Array] | None:
        """The attack's next candidate, and the valid row that stands for it."""
        try:
            offer = search.send(answer)  # type: ignore[arg-type]  # None starts a generator.
            candidate = offer if isinstance(offer, Candidate) else Candidate(offer)
            point = np.asarray(candidate.point, self.space.point_dtype)
            if point.shape != self.ball.centre.shape or np.isnan(point.max()):
                raise ValueError(
                    f"a candidate must be free of NaN, with the shape {self.ball.centre.shape}"
                )
        except StopIteration:
            return None
        except PinprickError:
            raise
        except Exception as error:
            raise SampleError(f"the attack failed: {describe(error)}") from error
        rounded = candidate.rounded or not (self.plan.takes_floats and self.space.kind == "image")
        return candidate, self.space.to_row(point, rounded=rounded)

    def _try(self, row: Array) -> Asking[Answer]:
        output = yield from self._ask(row, "attack")
        verdict = self.judge(output)
        answer = verdict.shown(self.plan.sees_scores)
        worse = verdict.score is not None and verdict.score < (self.finding.score or 0)
        if not (worse if self.plan.task.dense else verdict.fooled) or row.dtype != self.space.dtype:
            return answer
        distance = self.ball.distance(self.space.to_point(row))
        if distance > self.ball.radius:
            return answer
        example = Example(row, output, verdict, self.ball.reported(distance), self._spent)
        if verdict.score is not None:
            self.finding.score = verdict.score
        elif self.best and example.distance >= self.best.distance:
            return answer
        elif not (yield from self._confirm(example)):
            return replace(answer, fooled=False)
        self.best = example
        self.finding.trace.append(
            (example.query, example.distance if verdict.score is None else verdict.score)
        )
        if verdict.fooled and self.first_success is None:
            self.first_success = example.query
        return answer

    def _confirm(self, example: Example) -> Asking[bool]:
        """Ask again, one row at a time, and more often the less the model can be trusted."""
        watched = self.job.position < WATCHED_INPUTS and not self.plan.task.has_scores
        trust = "watched" if watched and not self.best else "steady"
        pairs = (example.row, example.verdict.answer), (self.loaded.row, self.judge.clean.answer)
        for side, (row, expected) in enumerate(pairs):
            asked = 0
            while asked < CONFIRMATIONS["erratic" if self.plan.erratic else trust][side]:
                output, asked = (yield from self._ask(row, "confirmation")), asked + 1
                answer = self.judge(output).answer
                if answer.label != expected.label:
                    self.plan.erratic = True
                    return False
                assert expected.output is not None
                self.plan.erratic |= not alike(output, expected.output)
                # Even slight noise decides the label when the margin is slighter still.
                if expected.loss and abs((answer.loss or 0) / expected.loss - 1) > MARGIN_DRIFT:
                    trust = "erratic"
        return True

    def _confirm_damage(self, example: Example) -> Asking[None]:
        """Report the least damage that the example does when it is asked about again."""
        output = yield from self._ask(example.row, "confirmation")
        verdicts = [example.verdict, self.judge(output)]
        self.plan.erratic |= not alike(output, example.output)
        if self.plan.erratic:
            for _ in range(CONFIRMATIONS["erratic"][1]):
                verdicts.append(self.judge((yield from self._ask(example.row, "confirmation"))))
                if self.judge((yield from self._ask(self.loaded.row, "confirmation"))).fooled:
                    raise SampleError("the model's own randomness is enough to count as a failure")
        mildest = max(verdicts, key=lambda verdict: verdict.score or 0)
        self.finding.score = min(mildest.score or 0, self.judge.clean.score or 0)
        self.finding.trace = [
            (query, max(score, self.finding.score)) for query, score in self.finding.trace
        ]
        self.first_success = self.first_success if mildest.fooled else None

    def _conclude(self) -> None:
        finding, outcome, best = self.finding, self.outcome, self.best
        finding.queries = self.first_success or self._spent
        finding.status = "fooled" if self.first_success else "survived"
        if best is None:
            return
        finding.distance, finding.answer = best.distance, best.verdict.answer.label
        outcome.example, outcome.suffix = (
            self.loaded.format.encode(best.row),
            self.loaded.format.suffix,
        )
        arrays = {
            "original": self.loaded.row,
            "mask": self.job.sample.mask,
            "map_clean": self.judge.clean.answer.labels,
            "map": best.verdict.answer.labels,
        }
        outcome.exhibit = {name: array for name, array in arrays.items() if array is not None}
        if self.plan.task.dense and len(self.space.extent) > 1:
            finding.ssim = ssim(self.ball.centre, self.space.to_point(best.row), self.space.span)
