"""Choosing among a trait's genes by Thompson sampling.

The dictionary keeps a record for each gene. Its rate of success, against an average gene's in the
same place, has a Gamma posterior. Drawing from those lets winners recombine without end, while
whatever is little known still gets its turn.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pinprick.attacks.base import Target
from pinprick.attacks.dictionary import Record
from pinprick.attacks.sources import Gene

PRIOR_WINS = 3.0
"""How much evidence it takes to move a gene away from its prior."""
OWN_CLASS_WEIGHT = 2.0
"""Records for the input's own class count this many times."""
CLASS_EVIDENCE = 4.0
"""Other classes' records count half once the input's own has so many expected wins for each."""
REWARD = 0.7
"""How much each local success raises a gene's rate for the rest of this input."""
LEAST_FATIGUE = 0.05
"""Keeps a much used gene in the running."""


@dataclass(frozen=True, eq=False)
class Trait:
    genes: tuple[Gene, ...]
    priors: tuple[float, ...]
    """Against their mean."""


def trait(name: str, priors: Mapping[Any, float], over: int | None = None) -> Trait:
    return _trait(name, tuple(priors.items()), over)


@functools.lru_cache(1024)
def _trait(name: str, priors: tuple[tuple[Any, float], ...], over: int | None) -> Trait:
    values = (value if isinstance(value, str) else float(value) for value, _ in priors)
    genes, total = tuple(Gene(name, value, over) for value in values), sum(p for _, p in priors)
    return Trait(genes, tuple(prior * len(priors) / total for _, prior in priors))


class Selection:
    """The choices made for one input. Traits have few genes, so lists are quicker than arrays."""

    def __init__(self, target: Target, learn: bool) -> None:
        dictionary, self.rng = target.dictionary, target.rng
        self.overall = dictionary.overall if learn else {}
        self.own_class = dictionary.by_class.get(target.kind, {}) if learn else {}
        expected = max((record.chance for record in self.own_class.values()), default=0.0)
        self.evidence = expected / max(2, len(dictionary.by_class)) * dictionary.keeps_classes_whole
        self.rewards: Counter[Gene] = Counter()
        self.uses: Counter[Gene] = Counter()
        self._posteriors: dict[Trait, list[tuple[Gene, float, float]]] = {}

    def pick(self, trait: Trait, fatigue: float = 1.0) -> Gene:
        """Each earlier use on this input multiplies a gene's rate by `fatigue`."""
        if trait not in self._posteriors:
            self._posteriors[trait] = self._posterior(trait)
        gamma, uses, rewards = self.rng.standard_gamma, self.uses.get, self.rewards.get
        chosen, highest = trait.genes[0], 0.0
        for gene, wins, exposure in self._posteriors[trait]:
            rate = gamma(wins) / exposure * (1 + REWARD * rewards(gene, 0))
            if fatigue < 1:
                rate *= fatigue ** uses(gene, 0) + LEAST_FATIGUE
            if rate > highest:
                chosen, highest = gene, rate
        self.uses[chosen] += 1
        return chosen

    def examples(self, trait: Trait) -> int:
        """How many earlier inputs fell to a candidate that had this trait."""
        return sum(self.overall[gene].examples for gene in trait.genes if gene in self.overall)

    def refresh(self, gene: Gene) -> None:
        """Forget that a gene has been used on this input."""
        del self.uses[gene]

    def reward(self, genes: Iterable[Gene]) -> None:
        """Favour, for the rest of this input, genes that have just done best on it."""
        self.rewards.update(genes)

    def _posterior(self, trait: Trait) -> list[tuple[Gene, float, float]]:
        """Each gene with its wins and its exposure, which are a Gamma's shape and rate."""
        # What turns a car into a cat is no help the other way, so a class soon goes by its own.
        others = 1 / (1 + self.evidence / CLASS_EVIDENCE)
        wins, exposures, unknown = [], [], Record()
        for gene in trait.genes:
            overall, own = self.overall.get(gene, unknown), self.own_class.get(gene, unknown)
            wins.append(OWN_CLASS_WEIGHT * own.wins + others * max(overall.wins - own.wins, 0))
            exposures.append(
                OWN_CLASS_WEIGHT * own.chance + others * max(overall.chance - own.chance, 0)
            )
        # The prior centres on the rate of all the trait's genes together.
        pooled = (sum(wins) + 1) / (sum(exposures) + 1)
        return [
            (gene, won + PRIOR_WINS, exposure + PRIOR_WINS / (pooled * prior))
            for gene, won, exposure, prior in zip(
                trait.genes, wins, exposures, trait.priors, strict=True
            )
        ]
