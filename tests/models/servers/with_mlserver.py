# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["mlserver>=1.7", "onnxruntime"]
# ///
"""Serve ./model.onnx with MLServer, on loopback at the given port."""

import asyncio
import sys

import onnxruntime
from mlserver import MLModel, MLServer, ModelSettings, Settings
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Linear(MLModel):
    async def load(self):
        self.session = onnxruntime.InferenceSession("model.onnx")
        return True

    async def predict(self, payload):
        (scores,) = self.session.run(None, {"x": NumpyCodec.decode_input(payload.inputs[0])})
        return InferenceResponse(
            model_name=self.name, outputs=[NumpyCodec.encode_output("scores", scores)]
        )


async def serve(port):
    settings = Settings(
        host="127.0.0.1", http_port=port, grpc_port=0, metrics_endpoint=None, parallel_workers=0
    )
    inputs = [{"name": "x", "datatype": "FP32", "shape": [-1, 3, 12, 16]}]
    await MLServer(settings).start(
        [ModelSettings(name="linear", implementation=Linear, inputs=inputs)]
    )


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
