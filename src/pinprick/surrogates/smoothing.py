"""Smoother gradients for a network, which carry over better. Its answers stay as they were.

Which side of zero a unit lies on is particular to one network, when it lies near zero. So such a
unit passes on a part of the gradient, as it would through a softplus.
"""

from typing import Any

import torch

from pinprick.surrogates.networks import STEEPNESS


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


def smooth_gradients(network: Any) -> None:
    for module in network.modules():
        if isinstance(module, torch.nn.ReLU):
            module.forward = SmoothedReLU.apply
