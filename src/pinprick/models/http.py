"""What served models share: a client, and a version that must not change."""

from typing import Any

from pinprick.models.base import Model
from pinprick.models.client import Client, Parser
from pinprick.settings import Settings


class ServedModel(Model):
    runtime = "HTTP"
    remote = True
    concurrency = 8

    def __init__(self, url: str, settings: Settings) -> None:
        super().__init__(settings)
        self.client = Client(url, settings.execution)
        self.name = self.url = self.client.name

    def close(self) -> None:
        self.client.close()

    def fetch(self, url: str) -> Any:
        import json

        return self.client.fetch(url, lambda response: json.loads(response.body))

    def send(self, method: str, url: str, rows: int, read: Parser, **content: Any) -> Any:
        def on_retry() -> None:
            if self.on_retry:
                self.on_retry(rows)

        return self.client.send(method, url, read, on_retry, **content)
