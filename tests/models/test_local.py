import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import images, linear, results, write_images, write_onnx

import pinprick

DATA = images()
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]


def first(x):
    return x.transpose(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "prepare"),
    [
        (("n", 3, 12, 16), np.float32, {}, lambda x: first(x) / 255),
        (("n", 12, 16, 3), np.float32, {"range": (-1, 1)}, lambda x: x / 127.5 - 1),
        (("n", 12, 16, 3), np.uint8, {}, lambda x: x),
        (("n", 576), np.float32, {"input_shape": (3, 12, 16)}, lambda x: first(x) / 255),
        (("n", 576), np.float32, {"input_shape": (12, 16, 3)}, lambda x: x / 255),
        (
            ("n", 3, 12, 16),
            np.float64,
            {"mean": MEAN, "std": STD},
            lambda x: first((x / 255 - MEAN) / STD),
        ),
        (
            ("n", 3, 12, 16),
            np.float32,
            {"bgr": True, "mean": MEAN},
            lambda x: first(x[..., ::-1] / 255 - MEAN),
        ),
        ((4, 3, 12, 16), np.float32, {}, lambda x: first(x) / 255),
        ((1, 3, 12, 16), np.float32, {"batch_size": 8}, lambda x: first(x) / 255),
    ],
)
def test_an_onnx_graph_is_fed_as_it_asks(shape, dtype, options, prepare):
    weights = write_onnx("model.onnx", shape, dtype)
    run = pinprick.run("model.onnx", DATA, eps="3/255", **options)
    assert results(run) == results(
        pinprick.run(lambda x: prepare(x).reshape(len(x), -1) @ weights, DATA, eps="3/255")
    )
    assert ("padding" in run.summary["queries_by_purpose"]) == (shape[0] == 4)
    assert pinprick.verify(run).all_confirmed


@pytest.mark.parametrize("shape", [("n", 1, 8, 8), ("n", 8, 8)])
def test_files_are_fitted_to_a_small_grey_graph(shape, tmp_path):
    write_onnx("model.onnx", shape)
    run = pinprick.run("model.onnx", write_images(tmp_path / "data", DATA), eps=0.2)
    assert {run.example(s).shape for s in run.samples if s.example} == {(8, 8, 1)}
    assert pinprick.verify(run).all_confirmed


def test_a_flat_graph_asks_for_the_layout_of_pictures():
    write_onnx("model.onnx", ("n", 576))
    with pytest.raises(
        pinprick.InputError, match="flattened, give their layout with --input-shape"
    ):
        pinprick.run("model.onnx", DATA)


def test_another_model_inherits_normalisation_only_if_it_has_none_of_its_own():
    weights = write_onnx("model.onnx")
    write_onnx("copy.onnx")
    run = pinprick.run("model.onnx", DATA, mean=MEAN, std=STD)

    def function(x):
        return first((x / 255 - MEAN) / STD).reshape(len(x), -1) @ weights

    for other in ("copy.onnx", function):
        assert pinprick.verify(run, other).confirmed == run.summary["fooled"] > 0


def test_float_arrays_reach_a_graph_as_they_are():
    weights, x = write_onnx("model.onnx", ("n", 20)), np.random.default_rng(0).normal(size=(6, 20))
    assert results(pinprick.run("model.onnx", x, eps=0.3)) == results(
        pinprick.run(lambda b: b @ weights, x, eps=0.3)
    )
    with pytest.raises(pinprick.InputError, match="takes inputs of 20, not"):
        pinprick.run("model.onnx", x[:, 1:], eps=0.3)


class Spy(torch.nn.Module):
    def __init__(self, fails_at=None):
        super().__init__()
        torch.manual_seed(0)
        parts = (
            torch.nn.BatchNorm2d(3),
            torch.nn.Dropout(),
            torch.nn.Flatten(),
            torch.nn.Linear(576, 3),
        )
        self.layers, self.seen, self.fails_at = torch.nn.Sequential(*parts), [], fails_at

    def forward(self, x):
        self.seen.append((x, torch.is_grad_enabled()))
        if len(self.seen) == self.fails_at:
            raise KeyboardInterrupt
        return self.layers(x - 0.5)


def test_a_torch_module_is_run_in_eval_mode_without_gradients():
    module = Spy()
    run = pinprick.run(module, DATA[:1])
    assert not run.summary["erratic_model"]
    assert torch.allclose(module.seen[0][0], torch.tensor(first(DATA[:1]) / 255).float())
    assert not any(gradients for _, gradients in module.seen)


def test_a_torch_module_is_left_as_it_was_found_even_after_an_interrupt():
    module = Spy(fails_at=3)
    module.layers[1].eval()
    with pytest.raises(KeyboardInterrupt):
        pinprick.run(module, DATA)
    assert [part.training for part in module.modules()] == [True, True, True, False, True, True]
    assert not module.layers[0].running_mean.any()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_cpus_results():
    module = Spy().double()
    assert results(pinprick.run(module, DATA, device="cuda")) == results(pinprick.run(module, DATA))
    assert next(module.parameters()).device.type == "cpu"


def test_a_function_in_a_file():
    Path("model.py").write_text("from helpers import linear\ndef predict(x): return linear(x)")
    assert results(pinprick.run("model.py:predict", DATA)) == results(pinprick.run(linear, DATA))


def test_an_estimator_is_named_with_its_method():
    Path("model.py").write_text(
        "import helpers, types\nforest = types.SimpleNamespace(predict=helpers.linear)"
    )
    with pytest.raises(pinprick.InputError, match=r"as in model\.py:forest\.predict$"):
        pinprick.run("model.py:forest", DATA)
    run = pinprick.run("model.py:forest.predict", DATA)
    assert results(run) == results(pinprick.run(linear, DATA))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("gone.onnx", "no such file"),
        ("junk.onnx", "cannot load junk.onnx"),
        ("junk.py:f", "cannot load junk.py: SyntaxError"),
        ("empty.py:f", "no function named f"),
        ("empty.py", "name the function"),
        ("weights.pt", r"(?s)unpickles none.*torch.load\('weights.pt', weights_only=True\)"),
        ("forest.joblib", r"(?s)can run code.*joblib.load\('forest.joblib'\)"),
        ("notes.txt", "cannot tell what model"),
        (".", "no readable config.json"),
        ("pointer.onnx", "Git LFS pointer"),
        ("junk.tflite", "cannot load junk.tflite"),
        ("junk.pt2", "cannot load junk.pt2"),
        (7, "not int"),
        ("http://me:pass/word@127.0.0.1/", "^the model's URL has no valid host"),
    ],
)
def test_bad_models_are_named(model, message):
    for suffix in ("onnx", "py", "tflite", "pt2"):
        Path(f"junk.{suffix}").write_text("a b")
    Path("empty.py").touch()
    Path("pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    with pytest.raises(pinprick.InputError, match=message):
        pinprick.run(model, DATA)


def test_an_onnx_run_imports_no_torch():
    write_onnx("model.onnx")
    np.save("x.npy", DATA)
    script = (
        "import sys, pinprick; pinprick.run('model.onnx', 'x.npy', out='run'); "
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_module_is_put_in_eval_mode_by_its_own_method_and_runs_in_full_precision():
    class Switching(torch.nn.Module):
        noisy = True

        def train(self, mode=True):
            self.noisy = mode
            return super().train(mode)

        def forward(self, x):
            seen.add(
                (self.noisy, torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32)
            )
            return x.mean((2, 3))

    module, seen = Switching(), set()
    pinprick.run(module, DATA, task="classification", budget=2)
    assert seen == {(False, False, False)}
    assert (module.noisy, torch.backends.cudnn.allow_tf32) == (True, True)
