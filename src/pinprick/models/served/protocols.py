"""Which protocol a URL speaks."""

from pinprick.core.settings import ModelOptions, ServerOptions
from pinprick.models.base import Model
from pinprick.models.served.client import Client
from pinprick.models.served.open_inference import OpenInferenceModel
from pinprick.models.served.tf_serving import TfServingModel
from pinprick.models.served.upload import UploadModel


def connect(url: str, options: ModelOptions, server: ServerOptions, workers: int) -> Model:
    client, path = Client(url, server, workers), url.partition("?")[0]
    if "/v2/models/" in path:
        return OpenInferenceModel(client, options, server.binary)
    if "/v1/models/" in path:
        return TfServingModel(client, options)
    return UploadModel(client, options, trailing_slash=path.endswith("/"))
