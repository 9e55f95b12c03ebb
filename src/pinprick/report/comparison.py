"""Several runs side by side, on the inputs that all of them attacked."""

import itertools
from dataclasses import dataclass
from statistics import fmean

from pinprick.numerics.rates import mcnemar, wilson
from pinprick.report import charts, page, words
from pinprick.store.samples import Result
from pinprick.store.summary import Summary

SIGNIFICANCE = 0.05
MOST_CLASSES = 20


@dataclass(frozen=True)
class Contender:
    name: str
    summary: Summary
    rows: list[Result]
    """Its results on the shared inputs, in the same order for every run."""

    def health(self) -> list[float]:
        """For each input, how well the model held: its worst score, or whether it survived."""
        scored = self.summary.mean_score is not None
        return [(row.score or 0) if scored else float(row.status != "fooled") for row in self.rows]

    def rate(self) -> str:
        summary, shared = self.summary, len(self.rows)
        fooled = sum(row.status == "fooled" for row in self.rows)
        interval = words.interval(wilson(fooled, shared))
        parts = [f"{words.percent(fooled / shared)} fooled ({interval}, n = {shared:,})"]
        if summary.mean_score is not None:
            parts.append(f"mean {summary.measure} {fmean(self.health()):.3f}")
        if summary.clean_accuracy is not None:
            parts.append(f"clean accuracy {words.percent(summary.clean_accuracy)}")
        return "; ".join(parts + ["inconclusive"] * bool(summary.inconclusive))


@dataclass(frozen=True)
class Difference:
    first: str
    second: str
    only_first: int
    """Inputs that were fooled in the first run alone, or scored lower there."""
    only_second: int
    p_value: float
    """Exact and two-sided, multiplied by the number of pairs of runs."""
    inconclusive: str | None = None
    """The run, if either, that could not have found a failure."""

    @property
    def beyond_chance(self) -> bool:
        return self.p_value < SIGNIFICANCE and not self.inconclusive

    def __str__(self) -> str:
        if self.inconclusive:
            return (
                f"{self.first} and {self.second} cannot be ranked, "
                f"because {self.inconclusive} is inconclusive."
            )
        sides = [(self.first, self.only_first), (self.second, self.only_second)]
        (worse, most), (better, least) = sorted(sides, key=lambda side: -side[1])
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        return (
            f"The model did worse in {worse} on {words.count(most, 'input')}, "
            f"and in {better} on {least:,}. "
            f"The difference is {'beyond' if self.beyond_chance else 'within'} chance ({p_value})."
        )


@dataclass(frozen=True)
class Comparison:
    contenders: list[Contender]

    @property
    def differences(self) -> list[Difference]:
        pairs = list(itertools.combinations(self.contenders, 2))
        return [_difference(first, second, len(pairs)) for first, second in pairs]

    @property
    def cautions(self) -> list[str]:
        found = [
            f"{c.name}: {text}"
            for c in self.contenders
            for text in words.cautions(c.summary, every=True)
        ]
        if len({(words.ball(c.summary), c.summary.budget) for c in self.contenders}) > 1:
            found.append(
                "The runs differ in their ball or their budget, which may be the whole difference."
            )
        return found

    @property
    def recalls(self) -> dict[str, list[float | None]]:
        """Each class's clean recall in each run, the least even first."""
        tables = [contender.summary.by_class for contender in self.contenders]
        names = dict.fromkeys(
            name for table in tables for name, found in table.items() if found.recall is not None
        )
        rows = {
            name: [table[name].recall if name in table else None for table in tables]
            for name in names
        }

        def spread(name: str) -> float:
            known = [recall for recall in rows[name] if recall is not None]
            return max(known) - min(known)

        return {name: rows[name] for name in sorted(rows, key=spread, reverse=True)[:MOST_CLASSES]}

    @property
    def html(self) -> str:
        rows = {contender.name: contender.rows for contender in self.contenders}
        first, budget = self.contenders[0], max(c.summary.budget for c in self.contenders)
        drawn = [charts.against_queries(rows, budget)]
        if first.summary.mean_score is not None:
            drawn.append(charts.score_against_queries(rows, budget, first.summary.measure))
        template = page.templates().get_template("comparison.html")
        return template.render(comparison=self, charts=drawn, shared=len(first.rows))


def _difference(first: Contender, second: Contender, pairs: int) -> Difference:
    gaps = [a - b for a, b in zip(first.health(), second.health(), strict=True)]
    only_first, only_second = sum(gap < 0 for gap in gaps), sum(gap > 0 for gap in gaps)
    p_value = min(1.0, pairs * mcnemar(only_first, only_second))
    unsound = next((side.name for side in (first, second) if side.summary.inconclusive), None)
    return Difference(first.name, second.name, only_first, only_second, p_value, unsound)
