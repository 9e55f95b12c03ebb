"""Smoother gradients for a network, which carry over better. Its answers stay as they were.

Which side of zero a unit lies on is particular to one network, when it lies near zero. So such a
unit passes on a part of the gradient, as it would through a softplus. What the branches of
residual blocks add is particular too, so their gradients are damped (Wu et al., 2020).
"""

from typing import Any

import torch

from pinprick.surrogates.networks import BRANCH_SHARE, STEEPNESS

BRANCH_ENDS = ("drop_path", "drop_path1", "drop_path2")
"""The layers that end a block's branches in timm. They do nothing once it is trained."""
OWN_SHARES = {"ConvNeXtBlock": 0.5}
"""The blocks that do better with another share than the usual one."""


class SmoothedReLU(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        context.save_for_backward(x)
        return x.relu()

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        (x,) = context.saved_tensors
        sample = x[..., ::4, ::4] if x.ndim == 4 else x  # The spread of whole maps is slow to find.
        return (x * (STEEPNESS / (sample.std(correction=0) + 1e-12))).sigmoid_().mul_(gradient)


class Damping(torch.nn.Module):  # type: ignore[misc]
    """It passes on its input as it is, and a share of the gradient."""

    def __init__(self, share: float = BRANCH_SHARE) -> None:
        super().__init__()
        self.share = share

    def forward(self, x: Any) -> Any:
        return torch.lerp(x.detach(), x, self.share)


def smooth_gradients(network: Any) -> None:
    for module in list(network.modules()):
        if isinstance(module, torch.nn.ReLU):
            module.forward = SmoothedReLU.apply
        for name in BRANCH_ENDS:
            if isinstance(getattr(module, name, False), torch.nn.Module | None):
                setattr(module, name, Damping(OWN_SHARES.get(type(module).__name__, BRANCH_SHARE)))
