"""What to raise in the model's own output, to reach the goal."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from pinprick.surrogates.briefs import Brief

Objective = Callable[[Any], Any]

SMALLEST_PROBABILITY = 1e-30
MOST_RIVALS = 9
"""As in AutoAttack, which finds almost nothing beyond the ninth."""


def objectives(clean: Any, brief: Brief, references: list[Any]) -> Iterator[Objective]:
    """One for each fresh start of the ascent, for ever. `clean` is the clean output."""
    away, toward = ([i for i in side if isinstance(i, int)] for side in (brief.away, brief.toward))
    if references:
        return itertools.cycle(map(_cosine, sorted(references, key=lambda r: -_cosine(r)(clean))))
    if away or toward:
        return itertools.cycle(_margins(clean.ravel(), away, toward))
    if brief.is_map:
        return itertools.repeat(_lost_pixels(clean))
    return itertools.repeat(
        lambda output: (output - clean).norm() / (clean.norm() + 1e-12) - _cosine(clean)(output)
    )


def _margins(clean: Any, away: list[int], toward: list[int]) -> list[Objective]:
    logits = _as_logits(clean)
    if len(clean) == 1:  # One number, which is high for class 1.
        sign = 1 if toward == [1] or away == [0] else -1
        return [lambda output: sign * logits(output).sum()]

    def lead(wanted: list[int], own: list[int]) -> Objective:
        def objective(output: Any) -> Any:
            scores = logits(output).ravel()
            return scores[wanted].max() - (scores[own].max() if own else 0)

        return objective

    ranked = clean.argsort(descending=True).tolist()
    if toward:
        others = [index for index in ranked if index not in toward]
        return [lead(toward, others), *(lead([wanted], away) for wanted in toward)]
    rivals, weakest = [i for i in ranked if i not in away], [min(away, key=clean.__getitem__)]
    if not rivals:
        return [lambda output: -logits(output).ravel()[weakest].sum()]
    return [lead(rivals, weakest), *(lead([rival], weakest) for rival in rivals[:MOST_RIVALS])]


def _lost_pixels(clean: Any) -> Objective:
    """Each class weighs the same, and a pixel that is lost already weighs little."""
    logits = _as_logits(clean)

    def planes(output: Any) -> Any:
        scores = logits(output).squeeze()
        if scores.ndim <= 2 or 1 in clean.shape:
            return torch.stack([torch.zeros_like(scores), scores]).flatten(1)
        return scores.movedim(min(range(scores.ndim), key=scores.size), 0).flatten(1)

    labels = planes(clean).argmax(0)
    weights = 1 / torch.bincount(labels)[labels]

    def objective(output: Any) -> Any:
        scores = planes(output)
        losses = torch.nn.functional.cross_entropy(scores.T, labels, reduction="none")
        return (weights * losses.clamp(max=2) + weights * _runner_up(scores, labels)).sum()

    return objective


def _runner_up(scores: Any, labels: Any) -> Any:
    """Cross-entropy is flat where the model is sure, so those pixels follow their margin."""
    own = scores.gather(0, labels[None])[0]
    return (scores.scatter(0, labels[None], -torch.inf).amax(0) - own).clamp(max=0) / 10


def _as_logits(clean: Any) -> Callable[[Any], Any]:
    """Probabilities saturate; their log-odds do not."""
    if clean.min() < 0 or clean.max() > 1:
        return lambda output: output
    return lambda p: (p + SMALLEST_PROBABILITY).log() - (1 - p).clamp(min=1e-7).log()


def _cosine(other: Any) -> Objective:
    return lambda output: torch.cosine_similarity(output.ravel(), other.ravel(), 0)
