"""Everything that can run on a GPU does, and gives what the processor gives."""

import pytest
import torch
from helpers import images, results, write_onnx

import pinprick

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DATA = images(12, (32, 32, 3))


def network():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 8, 5, 2), torch.nn.Tanh(), torch.nn.Flatten()
    return torch.nn.Sequential(*layers, torch.nn.Linear(8 * 14 * 14, 4)).eval()


def used_the_gpu(model, data=DATA, **options):
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    run = pinprick.run(model, data, **options)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before
    return run


def test_float32_is_not_lowered_to_tf32():
    class Compared(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.wide, self.errors = torch.nn.Conv2d(96, 64, 3), []

        def forward(self, x):
            x = x.repeat(1, 32, 1, 1)
            exact = torch.conv2d(x.double(), self.wide.weight.double(), self.wide.bias.double())
            self.errors.append(float((self.wide(x) - exact).abs().max()))
            return exact.mean((2, 3)).softmax(1)

    used_the_gpu(module := Compared(), device="cuda", budget=2)
    assert max(module.errors) < 2e-5


def test_an_exported_program_gives_the_processors_results():
    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(network(), (torch.rand(2, 3, 32, 32),), dynamic_shapes=[batch])
    torch.export.save(program, "model.pt2")
    on_cpu = pinprick.run("model.pt2", DATA, device="cpu", budget=10)
    assert results(used_the_gpu("model.pt2", device="cuda", budget=10)) == results(on_cpu)


def test_workers_share_the_gpu():
    alone, shared = (
        pinprick.run(network(), DATA, device="cuda", budget=10, workers=workers)
        for workers in (None, 2)
    )
    assert results(shared) == results(alone)


@pytest.mark.parametrize("own", [True, False])
def test_gradients_are_taken_on_the_gpu(own):
    options = {"eps": "3/255", "budget": 4}
    surrogate = "self" if own else network()
    guided = used_the_gpu(network(), surrogate=surrogate, device="cuda", **options)
    assert guided.fooling_rate > pinprick.run(network(), DATA, **options).fooling_rate + 0.3


def test_a_graph_lends_its_gradients_beside_a_gpu():
    write_onnx("model.onnx")
    assert pinprick.run("model.onnx", images(), surrogate="self", budget=2).fooling_rate > 0.9
