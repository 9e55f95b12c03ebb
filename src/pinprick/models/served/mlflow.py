"""MLflow's scoring server, which takes tensors, tables and encoded files at /invocations."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from pinprick.core.settings import ModelOptions
from pinprick.models.base import Request
from pinprick.models.served import payloads, predictions
from pinprick.models.served.base import TENSOR_ADVICE, ServedModel
from pinprick.models.served.client import Client
from pinprick.models.served.transport import Response
from pinprick.models.tensors import TensorSpec, fixed_size

ADVICE = f"{TENSOR_ADVICE} If it is not MLflow, give --header 'Content-Type: image/png'."
TENSOR = re.compile(r"\[(?:'[^']*': )?Tensor\('(\w+)', \(([-\d, ]+)\)\)\]")
FILE_COLUMN = re.compile(r"\[(?:'([^']*)': )?(?:binary|string) \(required\)\]")


class Signature(NamedTuple):
    dtype: str = "float32"
    shape: tuple[int, ...] = ()
    file_column: str | None = None


class MlflowModel(ServedModel):
    def __init__(self, client: Client, options: ModelOptions) -> None:
        super().__init__(client, options)
        self._refuse_binary()
        signature = self._signature()
        self.is_tensor = bool(signature.shape or options.input_shape)
        self.column = options.input_name or signature.file_column or "image"
        self.spec = None
        if not payloads.wants_files(options, declared=signature.file_column is not None):
            self.spec = TensorSpec.declared(signature.dtype, signature.shape[1:] or None, options)
        self.capabilities = replace(
            self._for_tensors(self.spec) if self.spec else self._for_files(),
            fixed_rows=fixed_size(signature.shape[0]) if signature.shape else None,
        )

    def predict(self, request: Request) -> Any:
        content = payloads.json_request(self._message(request))
        return self.client.post(
            self.client.name, self._parse, request.on_retry, lambda _: ADVICE, **content
        )

    def _signature(self) -> Signature:
        """MLflow states a model's inputs only when it refuses a request, so send it no rows."""
        version = self.client.name.removesuffix("/invocations") + "/version"
        if not self.client.fetch(version, lambda response: re.match(rb"\d+\.\d+", response.body)):
            return Signature()
        refusal = self.client.refusal(
            self.client.name, **payloads.json_request({"dataframe_records": []})
        )
        if tensor := TENSOR.search(refusal):
            return Signature(tensor[1], tuple(map(int, re.findall(r"-?\d+", tensor[2]))))
        if column := FILE_COLUMN.search(refusal):
            return Signature(file_column=column[1] or "")
        return Signature()

    def _message(self, request: Request) -> dict[str, Any]:
        space, name = request.space, self.options.input_name
        records: list[dict[str, Any]]
        if not self.spec:
            records = [{self.column: file.in_base64} for file in payloads.files(request)]
        elif space.columns and not (self.is_tensor or self.options.mean or self.options.std):
            records = [payloads.record(row, space) for row in request.batch]
        else:
            values = self.spec.prepare(request.batch, space, self.options)
            return {"inputs": {name: values} if name else values}
        rows = [list(record.values()) for record in records]
        return {"dataframe_split": {"columns": list(records[0]), "data": rows}}

    def _parse(self, response: Response) -> Any:
        reply = predictions.load(response)
        rows = reply if isinstance(reply, list) else reply["predictions"]
        return predictions.outputs(rows, self.options.output)
