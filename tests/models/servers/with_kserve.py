# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["kserve>=0.14", "onnxruntime"]
# ///
"""Serve ./model.onnx with KServe's model server, on loopback at the given port."""

import sys

import kserve
import onnxruntime
import uvicorn


class Linear(kserve.Model):
    def __init__(self):
        super().__init__("linear")
        self.session, self.ready = onnxruntime.InferenceSession("model.onnx"), True

    def predict(self, payload, headers=None):
        (scores,) = self.session.run(None, {"x": payload.get_input_by_name("x").as_numpy()})
        output = kserve.InferOutput("scores", list(scores.shape), "FP32")
        output.set_data_from_numpy(scores, binary_data=payload.use_binary_outputs)
        return kserve.InferResponse(
            "1",
            self.name,
            [output],
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


class OnLoopback(uvicorn.Config):
    """KServe has no setting for the address that it binds."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options | {"host": "127.0.0.1"})


if __name__ == "__main__":
    uvicorn.Config = OnLoopback
    kserve.ModelServer(http_port=int(sys.argv[1]), enable_grpc=False, workers=1).start([Linear()])
