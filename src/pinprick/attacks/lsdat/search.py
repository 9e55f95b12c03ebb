"""LSDAT: swap the input's sparse part for that of another picture, as far as the ball allows."""

import itertools
from typing import Literal

from pinprick.attacks.base import Search, Target, attack
from pinprick.attacks.donors import Donors, picture_of
from pinprick.attacks.lsdat import filling, paper
from pinprick.attacks.sources import Borrowed
from pinprick.core.space import Array
from pinprick.numerics.rpca import Solver


@attack(
    about="Swaps in another picture's sparse part",
    origin="Esmaeili et al. 2021",
    needs_pictures=True,
    worst_case=False,
    uses_donors=True,
    learns=True,
)
def lsdat(
    target: Target,
    *,
    order: Literal["dictionary", "random"] = "dictionary",
    rule: Literal["fill", "paper"] = "fill",
    solver: Solver = "ialm",
) -> Search:
    donors, picture = target.access.donors or Donors([], {}), picture_of(target.x, target.space)
    sparsity = 1.0 if rule == "paper" else filling.SPARSITY
    own = donors.sparse(picture, solver, sparsity)

    def sparse_part(donor: str) -> Array:
        return donors.sparse(donors.pool[donor].picture, solver, sparsity)

    names = donors.of_class(target.aim.toward) or donors.eligible(picture, target.label)
    # The class's dictionary, then the global one, then the rest at random.
    winners = target.dictionary.winners(target.kind) + target.dictionary.winners()
    learned = [s for s in dict.fromkeys(winners) if isinstance(s, Borrowed) and s.donor in names]
    learned = learned if order == "dictionary" else []
    names = names if rule == "paper" else names[: filling.DONORS]
    names = [names[index] for index in target.rng.permutation(len(names))]
    if rule == "paper" and names:
        whole = [source.donor for source in learned if source.patch is None]
        yield from paper.traverse(target, list(dict.fromkeys(whole + names)), sparse_part, own)
    elif names:
        fresh = filling.fresh(target, names, sparse_part)
        sources = itertools.chain(learned[: filling.LEARNED], fresh)
        yield from filling.fill(target, sources, sparse_part, own)
    else:  # With no donor to be had, patches of the input's own sparse part serve.
        part = own if own.any() else target.noise()
        itself = filling.fresh(target, ["itself"], lambda _: part)
        yield from filling.fill(target, itself, lambda _: part, own)
