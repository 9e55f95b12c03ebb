"""Smoother gradients for a network, which carry over better. Its answers stay as they were.

Which side of zero a unit lies on is particular to one network, when it lies near zero. So such a
unit passes on a part of the gradient, as it would through a softplus. So is which of its neighbours
wins a maximum, so each of them takes a share, by the square of its value.
"""

from functools import partial
from typing import Any

import torch
from torch.nn import functional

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


def _shared_maximum(pool: Any, x: Any) -> Any:
    shape, shares = (pool.kernel_size, pool.stride, pool.padding), x.detach().square() + 1e-6
    mean = functional.avg_pool2d(shares * x, *shape) / functional.avg_pool2d(shares, *shape)
    return functional.max_pool2d(x.detach(), *shape) + (mean - mean.detach())


def smooth_gradients(network: Any) -> None:
    for module in network.modules():
        if isinstance(module, torch.nn.ReLU):
            module.forward = SmoothedReLU.apply
        elif type(module) is torch.nn.MaxPool2d and module.dilation == 1 and not module.ceil_mode:
            module.forward = partial(_shared_maximum, module)
