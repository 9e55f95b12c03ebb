"""Writing a small ONNX graph in code, and running it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pinprick.core.space import Array

OPSETS = {"": 20, "com.microsoft": 1}
"""The second has ONNX Runtime's own 8-bit operators."""

type Runner = Callable[..., dict[str, Array]]


class Graph:
    """Its values are known by name. An input is simply a name that no operation made."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self.dtype = np.dtype(dtype)
        """Of its inputs and outputs."""
        self.operations: dict[str, tuple[str, list[str], dict[str, Any]]] = {}
        self.constants: dict[str, Array] = {}

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Each input is a name or a constant. Returns the name of the result."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.operations[result := f"result {len(self.operations)}"] = operator, names, attributes
        return result

    def runner(self, outputs: dict[str, str]) -> Runner:
        """A function from named arrays to those that `outputs` names. It ignores spare inputs."""
        used = {name for _, names, _ in self.operations.values() for name in names}
        inputs = sorted(used - {*self.operations, *self.constants})
        results = list(outputs.values())
        session = self._session(inputs, results)

        def run(**arrays: Array) -> dict[str, Array]:
            found = session.run(results, {name: arrays[name] for name in inputs})
            return dict(zip(outputs, found, strict=True))

        return run

    def _constant(self, values: Array) -> str:
        self.constants[name := f"constant {len(self.constants)}"] = np.asarray(values)
        return name

    def _session(self, inputs: list[str], results: list[str]) -> Any:
        # These are slow to import, and many runs need no graph.
        import onnxruntime
        from onnx import helper, numpy_helper

        from pinprick.models.local.onnx_file import CPU, cores, session_options

        def tensors(names: list[str]) -> list[Any]:
            kind = helper.np_dtype_to_tensor_dtype(self.dtype)
            return [helper.make_tensor_value_info(name, kind, None) for name in names]

        nodes = [
            helper.make_node(operator, names, [result], **attributes)
            for result, (operator, names, attributes) in self.operations.items()
        ]
        graph = helper.make_graph(nodes, "graph", tensors(inputs), tensors(results))
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        for name, array in self.constants.items():  # Added last, so that they are copied once.
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        # Its layers are too brief to gain much from threads, so half of the cores go to the model.
        options = session_options(max(1, cores() // 2))
        options.enable_mem_pattern = False  # It would hold on to more memory, for little gain.
        return onnxruntime.InferenceSession(model.SerializeToString(), options, [CPU])
