"""The JSON of `--body`, and the places in it where an input goes."""

import json
import re

from pinprick.core.errors import InputError
from pinprick.core.redaction import MASK
from pinprick.models.base import Request
from pinprick.models.served import payloads

PLACE = re.compile(r'"\{(input|record)\}"|\{(input|record)\}')


class Template:
    def __init__(self, text: str) -> None:
        if f'"{MASK}"' in text:
            raise InputError("the run's --body held a secret, which was not stored; give it again")
        # In quotes, a place is the same to JSON whether or not the user put it in them.
        self.text = re.sub(
            r'"(?:[^"\\]|\\.)*"|\{(input|record)\}', lambda m: f'"{m[0]}"' if m[1] else m[0], text
        )
        try:
            json.loads(self.text)
        except json.JSONDecodeError as error:  # The text is not repeated: it may hold a key.
            raise InputError(
                f"""--body is not JSON ({error}); write it as '{{"image": "{{input}}"}}'"""
            ) from None
        if not PLACE.search(self.text):
            raise InputError("""--body needs {input}, as in '{"image": "{input}"}'""")

    def fill(self, request: Request) -> bytes:
        """A picture or a sound goes in as a file in base64, and other data as its numbers."""
        (row,), space = request.batch, request.space

        def filled(place: re.Match[str]) -> str:
            if "record" in place[0]:
                if not space.columns:
                    raise InputError("{record} in --body needs a table as the data")
                return payloads.to_json(payloads.record(row, space)).decode()
            if place[1] and not payloads.has_file_form(space):
                return payloads.to_json(row).decode()
            text = payloads.files(request)[0].in_base64
            return f'"{text}"' if place[1] else text

        return PLACE.sub(filled, self.text).encode()
