"""Which protocol a URL speaks."""

from pinprick.core.redaction import body_secrets
from pinprick.core.settings import ModelOptions, ServerOptions
from pinprick.models.base import Model
from pinprick.models.served.client import Client
from pinprick.models.served.mlflow import MlflowModel
from pinprick.models.served.open_inference import OpenInferenceModel
from pinprick.models.served.tf_serving import TfServingModel
from pinprick.models.served.upload import UploadModel


def connect(url: str, options: ModelOptions, server: ServerOptions, workers: int) -> Model:
    client = Client(url, server, workers, body_secrets(options.body or ""))
    path = url.partition("?")[0]
    # A user who says how a request is written has chosen an upload, whatever the URL looks like.
    names_file_type = client.headers.get("content-type", "").startswith(("image/", "audio/"))
    if options.body is None and not options.upload_field and not names_file_type:
        if "/v2/models/" in path:
            return OpenInferenceModel(client, options)
        if "/v1/models/" in path:
            return TfServingModel(client, options)
        if client.name.endswith("/invocations"):
            return MlflowModel(client, options)
    return UploadModel(client, options, trailing_slash=path.endswith("/"))
