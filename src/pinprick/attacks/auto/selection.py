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

import numpy as np

from pinprick.attacks.base import Target
from pinprick.attacks.dictionary import Record
from pinprick.attacks.sources import Gene
from pinprick.core.space import Array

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
    priors: Array


def trait(name: str, priors: Mapping[Any, float], over: int | None = None) -> Trait:
    return _trait(name, tuple(priors.items()), over)


@functools.lru_cache(1024)
def _trait(name: str, priors: tuple[tuple[Any, float], ...], over: int | None) -> Trait:
    values = (value if isinstance(value, str) else float(value) for value, _ in priors)
    return Trait(
        tuple(Gene(name, value, over) for value in values), np.array([p for _, p in priors])
    )


class Selection:
    """The choices made for one input."""

    def __init__(self, target: Target, learn: bool) -> None:
        dictionary, self.rng = target.dictionary, target.rng
        self.overall = dictionary.overall if learn else {}
        self.own_class = dictionary.by_class.get(target.kind, {}) if learn else {}
        expected = max((record.chance for record in self.own_class.values()), default=0.0)
        self.evidence = expected / max(2, len(dictionary.by_class)) * dictionary.keeps_classes_whole
        self.rewards: Counter[Gene] = Counter()
        self.uses: Counter[Gene] = Counter()
        self._posteriors: dict[Trait, tuple[Array, Array]] = {}

    def pick(self, trait: Trait, fatigue: float = 1.0) -> Gene:
        """Each earlier use on this input multiplies a gene's rate by `fatigue`."""
        if trait not in self._posteriors:
            self._posteriors[trait] = self._posterior(trait)
        wins, exposure = self._posteriors[trait]
        rates = self.rng.standard_gamma(wins) / exposure
        if fatigue < 1:
            uses = np.array([self.uses.get(gene, 0) for gene in trait.genes], float)
            rates *= fatigue**uses + LEAST_FATIGUE
        if self.rewards:
            rates *= 1 + REWARD * np.array([self.rewards[gene] for gene in trait.genes])
        chosen = trait.genes[rates.argmax()]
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

    def _posterior(self, trait: Trait) -> tuple[Array, Array]:
        overall, own = (
            np.array([table.get(gene, Record())[:2] for gene in trait.genes], float)
            for table in (self.overall, self.own_class)
        )
        # What turns a car into a cat is no help the other way, so a class soon goes by its own.
        others = np.maximum(overall - own, 0) / (1 + self.evidence / CLASS_EVIDENCE)
        wins, exposure = (OWN_CLASS_WEIGHT * own + others).T
        # The prior centres on the rate of all the trait's genes together.
        pooled = (wins.sum() + 1) / (exposure.sum() + 1)
        return wins + PRIOR_WINS, exposure + PRIOR_WINS / (
            pooled * trait.priors / trait.priors.mean()
        )
