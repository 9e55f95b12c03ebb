"""Random search on a loss, which the score-based and dense attacks share."""

from collections.abc import Callable, Iterable

from pinprick.attacks.base import Steps
from pinprick.core.space import Array
from pinprick.goals.base import Answer


def loss_of(answer: Answer) -> float:
    assert answer.loss is not None, "the engine gives a loss to every attack that needs one"
    return answer.loss


def best_of[State](
    states: Iterable[State], render: Callable[[State], Array]
) -> Steps[tuple[State, float]]:
    best = None
    for state in states:
        loss = loss_of((yield render(state)))
        if best is None or loss < best[1]:
            best = state, loss
    assert best is not None
    return best


def climb[State](
    state: State, loss: float, mutate: Callable[[State], State], render: Callable[[State], Array]
) -> Steps[None]:
    """Keep each mutation that lowers the loss, for ever."""
    while True:
        child = mutate(state)
        if (found := loss_of((yield render(child)))) < loss:
            state, loss = child, found
