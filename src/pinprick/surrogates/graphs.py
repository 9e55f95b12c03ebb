"""Writing a small ONNX graph in code, and running it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pinprick.core.space import Array

OPSET = 20

type Runner = Callable[..., dict[str, Array]]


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

    def runner(self, outputs: dict[str, str]) -> Runner:
        """A function from named arrays to those that `outputs` names. It ignores spare inputs."""
        used = {name for _, names, _ in self.operations.values() for name in names}
        inputs = sorted(used - {*self.operations, *self.constants})
        results = sorted(set(outputs.values()))
        session = self._session(inputs, results)

        def run(**arrays: Array) -> dict[str, Array]:
            feed = {name: np.ascontiguousarray(arrays[name], np.float32) for name in inputs}
            found = dict(zip(results, session.run(results, feed), strict=True))
            return {name: found[result] for name, result in outputs.items()}

        return run

    def _session(self, inputs: list[str], results: list[str]) -> Any:
        # These are slow to import, and many runs need no graph.
        import onnxruntime
        from onnx import TensorProto, helper, numpy_helper

        from pinprick.models.local.onnx_file import CPU, cores, session_options

        def floats(names: list[str]) -> list[Any]:
            return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

        nodes = [
            helper.make_node(operator, names, [result], **attributes)
            for result, (operator, names, attributes) in self.operations.items()
        ]
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(nodes, "graph", floats(inputs), floats(results), constants)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        options = session_options(cores())
        return onnxruntime.InferenceSession(model.SerializeToString(), options, [CPU])

    def _constant(self, values: Array | float) -> str:
        self.constants[name := f"constant {len(self.constants)}"] = np.asarray(values, np.float32)
        return name
