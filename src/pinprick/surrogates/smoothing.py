"""Smoother gradients for a network, which carry over better. Its answers stay as they were.

Which side of zero a unit lies on is particular to one network, when it lies near zero. So such a
unit passes on a part of the gradient, as it would through a softplus.
"""

from typing import Any

import torch

STEEPNESS = 3.0
"""Of the slope's rise from 0 to 1, for each standard deviation of a layer's values."""


class SmoothedReLU(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        context.save_for_backward(x)
        return x.relu()

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        (x,) = context.saved_tensors
        return (x * (STEEPNESS / (x.std(correction=0) + 1e-12))).sigmoid_().mul_(gradient)


def smooth_gradients(network: Any) -> None:
    for module in network.modules():
        if isinstance(module, torch.nn.ReLU):
            module.forward = SmoothedReLU.apply
