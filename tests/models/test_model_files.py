"""Model files and functions as people really have them."""

from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from ai_edge_litert import schema_py_generated as schema
from helpers import brightness_map, images, linear, results, write_images, write_onnx

import pinprick

DATA = images()


def channels_first(batch):
    return batch.transpose(0, 3, 1, 2).reshape(len(batch), -1)


def same_results(model, function, data=DATA, **options):
    run = pinprick.run(model, data, eps="6/255", **options)
    assert run.summary["fooled"]
    return results(run) == results(pinprick.run(function, data, eps="6/255"))


def test_external_weights_reach_the_workers():
    weights = write_onnx("model.onnx")
    graph = onnx.load("model.onnx")
    onnx.save(graph, "model.onnx", save_as_external_data=True, location="model.onnx.data")
    assert same_results("model.onnx", lambda x: channels_first(x) / 255 @ weights, workers=2)


def test_the_summary_names_the_provider():
    write_onnx("model.onnx")
    run = pinprick.run("model.onnx", DATA, budget=1, device="cpu")
    assert run.summary["runtime"] == "ONNX Runtime, CPUExecutionProvider"


def test_a_gpu_that_was_asked_for_is_used_or_refused(monkeypatch):
    write_onnx("model.onnx")
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(pinprick.InputError, match="install onnxruntime-gpu"):
        pinprick.run("model.onnx", DATA, device="cuda:1")

    def on_the_cpu_regardless(graph, options, providers):
        asked.append(providers[0])
        return session(graph, options, ["CPUExecutionProvider"])

    asked, session = [], onnxruntime.InferenceSession
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr("onnxruntime.InferenceSession", on_the_cpu_regardless)
    with pytest.raises(pinprick.InputError, match="could not start on it"):
        pinprick.run("model.onnx", DATA, device="cuda:1")
    assert asked == [("CUDAExecutionProvider", {"device_id": 1, "use_tf32": 0})]


def test_the_pixel_range_and_order_in_the_metadata_are_used():
    weights = write_onnx("model.onnx")
    graph = onnx.load("model.onnx")
    declared = {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "Normalized_1_1"}
    onnx.helper.set_model_props(graph, declared)
    onnx.save(graph, "model.onnx")
    assert same_results(
        "model.onnx", lambda x: (channels_first(x[..., ::-1]) / 127.5 - 1) @ weights
    )


def test_the_other_inputs_of_a_graph_can_be_fixed():
    weights = write_onnx("model.onnx")
    model = onnx.load("model.onnx")
    model.graph.node[-1].output[0] = "unbiased"
    model.graph.node.append(onnx.helper.make_node("Add", ["unbiased", "bias"], ["scores"]))
    model.graph.input.insert(0, onnx.helper.make_tensor_value_info("bias", 1, ["n", 3]))
    onnx.save(model, "model.onnx")
    np.save("bias.npy", [5, 0, -5])

    def function(x):
        return channels_first(x) / 255 @ weights + [5, 0, -5]

    assert same_results("model.onnx", function, fixed_input="bias=[5, 0, -5]")
    assert same_results("model.onnx", function, fixed_input="bias=bias.npy")
    for given, message in [
        (None, "takes bias, x. Give each.*--fixed-input"),
        ("mask=1", "has no input mask"),
        ("bias=[1, 2]", r"of shape \['n', 3\]"),
    ]:
        with pytest.raises(pinprick.InputError, match=message):
            pinprick.run("model.onnx", DATA, fixed_input=given)
    with pytest.raises(pinprick.InputError, match="--fixed-input has no effect"):
        pinprick.run(linear, DATA, fixed_input="bias=1")


def write_tflite(path, dtype, scale=0.0, zero=0):
    """A network whose three scores are the colours of a 1 x 1 picture."""

    def tensor(name, shape):
        made = schema.TensorT(name=name, shape=shape, type=getattr(schema.TensorType, dtype))
        if scale:
            made.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        return made

    reshape = schema.OperatorT(
        inputs=[0],
        outputs=[1],
        builtinOptionsType=schema.BuiltinOptions.ReshapeOptions,
        builtinOptions=schema.ReshapeOptionsT(newShape=[1, 3]),
    )
    tensors = [tensor("picture", [1, 1, 1, 3]), tensor("scores", [1, 3])]
    code = schema.BuiltinOperator.RESHAPE
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors, [0], [1], [reshape])],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path(path).write_bytes(builder.Output())


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (("FLOAT32",), {}, [0, 0.2, 1]),
        (("INT8", 1 / 255, -128), {}, [0, 0.2, 1]),
        (("INT8", 1.0, -128), {}, [0, 51, 255]),
        (("UINT8", 1 / 128, 128), {}, [-1, -77 / 128, 127 / 128]),
        (("INT8", 0.02, 0), {"mean": [0.5], "std": [0.25]}, [-2, -1.2, 2]),
    ],
)
def test_a_litert_file_is_fed_and_read_on_its_own_scale(stored, options, expected):
    write_tflite("model.tflite", *stored)
    seen, picture = [], np.array([[[[0, 51, 255]]]], np.uint8)
    pinprick.run("model.tflite", picture, goal=lambda clean, _: bool(seen.append(clean)), **options)
    assert seen[0] == pytest.approx(expected, abs=1e-6)


def test_a_quantised_input_of_an_unusual_range_is_a_question():
    write_tflite("model.tflite", "INT8", 0.02, 0)
    with pytest.raises(pinprick.InputError, match=r"from -2.56 to 2.54.*--mean"):
        pinprick.run("model.tflite", DATA)


@pytest.mark.parametrize("rows", [None, torch.export.Dim("n")])
def test_an_exported_program_gives_its_modules_results(rows):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(576, 3)).double().eval()
    example = (torch.zeros(2, 3, 12, 16, dtype=torch.float64),)
    torch.export.save(torch.export.export(module, example, dynamic_shapes=[{0: rows}]), "model.pt2")
    assert same_results("model.pt2", module)


@pytest.mark.parametrize("batch_size", [1, 2, 5])
@pytest.mark.parametrize(("model", "task"), [(linear, None), (brightness_map, "segmentation")])
def test_a_list_of_outputs_is_read_as_a_tuple_is(model, task, batch_size):
    def found(function, **options):
        return results(pinprick.run(function, DATA, task=task, budget=9, **options))

    expected = found(model)
    assert found(lambda x: [model(x)], batch_size=batch_size) == expected
    assert found(lambda x: [-model(x), model(x)], batch_size=batch_size, output=1) == expected


def test_a_list_of_rows_as_long_as_the_batch_is_still_rows():
    assert same_results(lambda x: list(linear(x)), linear, batch_size=3)


def test_parameters_reach_an_attack_as_given():
    def attack(target, *, sizes=(1,)):
        seen.append(sizes)
        yield from ()

    seen = []
    pinprick.run(linear, DATA[:1], attack=attack, param={"sizes": (2, 3)})
    assert seen == [(2, 3)]


@pytest.fixture
def grey_module():
    torch.manual_seed(0)
    layers = (torch.nn.Conv2d(1, 3, (12, 16)), torch.nn.Flatten())
    return torch.nn.Sequential(*layers).double()


def test_grey_pictures_reach_a_module_of_one_channel(grey_module, tmp_path):
    folder = write_images(tmp_path / "grey", DATA[..., 0])
    with pytest.raises(pinprick.IncompleteError, match=r"sent 3 x 12 x 16.*--input-shape"):
        pinprick.run(grey_module, folder)
    for data in (folder, DATA[..., 0], DATA[..., 0] / 255):
        assert pinprick.run(grey_module, data, input_shape=(1, 12, 16), eps=0.1).summary["fooled"]


def test_a_graph_that_needs_other_sizes_names_the_option():
    write_onnx("model.onnx")
    model = onnx.load("model.onnx")
    for axis in (2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side{axis}"
    onnx.save(model, "model.onnx")
    with pytest.raises(pinprick.IncompleteError, match=r"sent 3 x 11 x 16.*--input-shape"):
        pinprick.run("model.onnx", DATA[:, 1:])
    assert pinprick.run("model.onnx", DATA[:, 1:], input_shape=(3, 12, 16)).summary["complete"]


def test_classes_named_by_numbers_lead_to_the_class_file():
    with pytest.raises(pinprick.InputError, match="--classes"):
        pinprick.run(linear, DATA, labels=["0", "90", "180"] * 2)


@pytest.mark.parametrize("count", [1, 3, 10])
def test_labels_that_are_off_by_one_are_noticed_among_few_inputs(count):
    def with_background(x):
        return np.pad(linear(x), [(0, 0), (1, 0)], constant_values=-99)

    data = images(count)
    run = pinprick.run(with_background, data, labels=linear(data).argmax(1))
    assert "off by one" in run.summary["inconclusive"]
