"""Endpoints that take one input a request: as its body, in a form, or inside JSON."""

import contextlib
import json
import re
from dataclasses import replace
from typing import Any

import imagecodecs
import jmespath

from pinprick.core.errors import InputError
from pinprick.core.settings import ModelOptions, refuse_unused
from pinprick.models.base import Request
from pinprick.models.served import payloads
from pinprick.models.served.base import ServedModel
from pinprick.models.served.client import Client
from pinprick.models.served.template import Template
from pinprick.models.served.transport import Response

STATUS_KEYS = {"code", "status", "status_code", "statusCode"}
ERROR_KEYS = {"error", "errors", "detail", "message", "msg", "type", "success", *STATUS_KEYS}
BARE_TEXT = re.compile(r"[^<{\[\"\n][^\n]{0,999}")
"""One line that does not begin as a page or as JSON does: a label or a transcript."""
MISSING_FIELD = "detail[?type=='missing' && loc[0]=='body'].loc[1] | [0]"
"""Where FastAPI names a field that a request lacks."""


class UploadModel(ServedModel):
    def __init__(self, client: Client, options: ModelOptions, trailing_slash: bool) -> None:
        super().__init__(client, options)
        self._refuse_binary()
        refuse_unused(options, "input_name", "an upload; see --upload-field and --body")
        if options.body and options.upload_field:
            raise InputError("give --body or --upload-field, not both")
        if options.input_type not in (None, "uint8", "uint16", "bytes"):
            raise InputError("an upload is a file, so --input-type can only be uint8 or uint16")
        self.url = client.name + "/" * trailing_slash
        self.template = None if options.body is None else Template(options.body)
        self.answers_json = False
        depth = "uint16" if options.input_type == "uint16" else "uint8"
        self.capabilities = replace(self._for_files(depth), most_rows=1)

    def predict(self, request: Request) -> Any:
        def advice(response: Response) -> str:
            return self._advice(request, response)

        content = self._content(request)
        content["headers"] = {"accept": "application/json"} | content.get("headers", {})
        return [self.client.post(self.url, self._parse, request.on_retry, advice, **content)]

    def _content(self, request: Request) -> dict[str, Any]:
        if self.template:
            body = self.template.fill(request)
            return {"content": body, "headers": {"content-type": "application/json"}}
        if not (self.options.upload_field or payloads.has_file_form(request.space)):
            raise InputError(
                f"{self.client.name} is taken for an endpoint that pictures are uploaded to, but "
                "the data is not pictures. To send it as JSON, give a template such as --body "
                """'{"features": {input}}', or --body '{record}' for a table's named columns."""
            )
        (file,) = payloads.files(request)
        if self.options.upload_field:
            return {"files": {self.options.upload_field: tuple(file)}}
        return {"content": file.content, "headers": {"content-type": file.media_type}}

    def _advice(self, request: Request, response: Response) -> str:
        """Other ways to send an input, for a server that has refused every one so far."""
        field = None
        with contextlib.suppress(ValueError):
            field = jmespath.search(MISSING_FIELD, json.loads(response.body))
        ways = [
            f"--upload-field {field or 'NAME'} for a form",
            f"""--body '{{"{field or "image"}": "{{input}}"}}' for JSON""",
        ]
        if request.space.kind == "image" and not request.jpegs:
            ways.append("--through jpeg:90 if it takes only JPEG")
        return f"To send inputs in another way, give {', or '.join(ways)}."

    def _parse(self, response: Response) -> Any:
        if response.headers.get("content-type") == "image/png":  # A segmenter's mask.
            return imagecodecs.png_decode(response.body)
        try:
            reply = json.loads(response.body)
        except json.JSONDecodeError:
            # From a server that answers in JSON, bare text is a proxy's or a crash's, not a label.
            if self.answers_json or not BARE_TEXT.fullmatch(text := response.body.decode().strip()):
                raise
            return text
        wanted = self.options.output
        if isinstance(reply, dict) and wanted not in reply and _reports_failure(reply):
            raise ValueError("a failure, sent with a status of success")
        self.answers_json = True
        batch_of_one = isinstance(reply, list) and len(reply) == 1 and isinstance(reply[0], list)
        return reply[0] if batch_of_one and wanted is None else reply


def _reports_failure(reply: dict[str, Any]) -> bool:
    if isinstance(said := reply.get("error") or reply.get("errors"), str | dict | list) and said:
        return True
    statuses = [str(reply[key]) for key in STATUS_KEYS & reply.keys()]
    failed = any(status.isdecimal() and 400 <= int(status) < 600 for status in statuses)
    return reply.keys() <= ERROR_KEYS and (failed or "error" in statuses)
