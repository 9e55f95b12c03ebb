# /// script
# requires-python = ">=3.14"
# dependencies = ["mlflow-skinny>=3", "fastapi", "uvicorn", "pandas", "scipy", "onnxruntime"]
# ///
"""Serve a model with `mlflow models serve`, on loopback: PORT, then the kind of signature."""

import os
import sys

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "OTEL_SDK_DISABLED": "true"}
os.environ |= {"ORT_DISABLE_TELEMETRY": "1"}

import mlflow.pyfunc
import numpy as np
import onnxruntime
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec

SIGNATURES = {
    "tensor": [TensorSpec(np.dtype("float32"), (-1, 3, 12, 16))],
    "table": [ColSpec("long", "age"), ColSpec("double", "income"), ColSpec("boolean", "owner")],
}


class Linear(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        if isinstance(x := model_input, np.ndarray):
            return onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})[0]
        return (x["age"] * 500 + x["income"] + x["owner"] * 900 > 70_000).to_numpy(int)


if __name__ == "__main__":
    port, kind = sys.argv[1:]
    signature = ModelSignature(Schema(SIGNATURES[kind]))
    mlflow.pyfunc.save_model(kind, python_model=Linear(), signature=signature, pip_requirements=[])
    options = ["--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    os.execvp("mlflow", ["mlflow", "models", "serve", "--model-uri", kind, *options])
