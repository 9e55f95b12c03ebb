"""Writing a small ONNX graph in code, and running it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pinprick.core.space import Array

OPSET, IR_VERSION = 20, 9


class Graph:
    """Calling it adds an operation. An input that no operation made is an input of the graph."""

    def __init__(self) -> None:
        self.operations: dict[str, tuple[str, list[str], dict[str, Any]]] = {}
        self.constants: dict[str, Array] = {}

    def __call__(self, operator: str, *inputs: str | Array | float, **attributes: Any) -> str:
        """Returns the name of its result."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.operations[result := f"result {len(self.operations)}"] = operator, names, attributes
        return result

    def runner(self, outputs: dict[str, str]) -> Callable[..., dict[str, Array]]:
        """A function from named arrays to those that `outputs` names. It ignores spare inputs."""
        # These are slow to import, and many runs need no graph.
        import onnx
        import onnxruntime

        from pinprick.models.local.onnx_file import cores, session_options

        make = onnx.helper
        used = {name for _, names, _ in self.operations.values() for name in names}
        inputs = sorted(used - {*self.operations, *self.constants})
        results = sorted(set(outputs.values()))
        graph = make.make_graph(
            [
                make.make_node(op, names, [n], **more)
                for n, (op, names, more) in self.operations.items()
            ],
            "graph",
            *(
                [make.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in names]
                for names in (inputs, results)
            ),
            [onnx.numpy_helper.from_array(values, name) for name, values in self.constants.items()],
        )
        model = make.make_model(
            graph, opset_imports=[make.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), session_options(cores()), ["CPUExecutionProvider"]
        )

        def run(**arrays: Array) -> dict[str, Array]:
            feed = {name: np.ascontiguousarray(arrays[name], np.float32) for name in inputs}
            found = dict(zip(results, session.run(results, feed), strict=True))
            return {name: found[result] for name, result in outputs.items()}

        return run

    def _constant(self, values: Array | float) -> str:
        self.constants[name := f"constant {len(self.constants)}"] = np.asarray(values, np.float32)
        return name
