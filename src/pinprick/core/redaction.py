"""Finding the secrets in what the user gave, and removing them from text in any encoding."""

import base64
import binascii
import html.entities
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from urllib.parse import unquote, unquote_plus

from pinprick.core.errors import InputError

MASK = "***"
SECRET_NAME = re.compile("auth|code|cookie|cred|key|pass|pwd|secret|sess|sig|token", re.I)
ORDINARY_VALUE = re.compile(r"[A-Za-z]{0,7}|[\d.]{0,5}|\w+/[\w+-]+(?<=json)")
"""Such as `softmax` or `5`. Unless its name says otherwise it is a setting, and may be a label."""
SECRET_FIELD = re.compile(
    r'("(?P<name>[^"]*(?:auth|credential|key|passw|secret|token)[^"]*)"\s*:\s*)'
    r'"(?!\{input\}")(?P<value>(?:[^"\\]|\\.)+)"',
    re.I,
)
"""In the JSON of --body."""
SCHEMES = ("bearer", "basic", "token")
SHORTEST = 4
"""Masking anything shorter would garble every message and hide nothing."""
_ENTITIES = {text: name for name, text in html.entities.html5.items() if name.endswith(";")}


class Redactor:
    def __init__(self, named_values: Iterable[tuple[str, str]]) -> None:
        """`named_values` are the headers, query parameters and passwords of a request."""
        secrets = {secret for name, value in named_values for secret in _secrets(name, value)}
        forms = {form for secret in secrets for form in _encodings(secret)}
        patterns = [_escaped_anyhow(form) for form in sorted(forms, key=len, reverse=True)]
        self.pattern = re.compile("|".join(patterns)) if patterns else None

    def __call__(self, text: str) -> str:
        return self.pattern.sub(MASK, text) if self.pattern else text


def query_values(query: str) -> list[tuple[str, str]]:
    """A parameter with no name, as in `?abc123`, is taken for a key."""
    pairs = (part.partition("=") for part in query.split("&"))
    return [
        (name, value) if value.strip("=") else ("key", name + sign + value)
        for name, sign, value in pairs
    ]


def body_secrets(template: str) -> list[tuple[str, str]]:
    return [(field["name"], field["value"]) for field in SECRET_FIELD.finditer(template)]


def masked_body(template: str) -> str:
    """The template as a run folder may store it."""
    return SECRET_FIELD.sub(rf'\1"{MASK}"', template)


def check_headers_are_quoted(arguments: list[str]) -> None:
    """The rest of an unquoted header would be taken for MODEL or DATA, and then be shown."""
    for header in _header_arguments(arguments):
        if header[0].partition(":")[2].strip().lower() in ("", *SCHEMES):
            raise InputError("--header takes the form 'Name: value', in quotes")


def command_line_redactor(arguments: list[str]) -> Redactor:
    """For a message about a command that could not be parsed, which may quote any argument."""
    values = [word for header in _header_arguments(arguments) for word in header[1:]]
    for argument in arguments:
        values += re.findall(r"://([^/]*)@", argument) + re.findall(r"\?(.+)", argument)
        values += [value for _, value in body_secrets(argument)]
        values += re.findall(r"^(?:--\w+=)?[\w-]+: *(?!//)(.+)", argument)
    return Redactor(("secret", value) for value in values)


def _header_arguments(arguments: list[str]) -> Iterator[list[str]]:
    """What follows each --header, up to the next option."""
    for position, argument in enumerate(arguments):
        option, _, attached = argument.partition("=")
        following = takewhile(lambda word: not word.startswith("--"), arguments[position + 1 :])
        if option == "--header" and (words := [attached] * bool(attached) + list(following)):
            yield words


def _secrets(name: str, value: str) -> Iterator[str]:
    """The value, and each part of it that a server may quote alone, such as one cookie."""
    wholes = {value, unquote(value), unquote_plus(value)}
    if value.lower().startswith("basic "):
        try:
            wholes.add(base64.b64decode(value[6:]).decode())
        except binascii.Error, UnicodeDecodeError:
            wholes.add(value[6:])
    for whole in wholes:
        words = re.split(r'[\s;,"]+', whole)
        for part in (whole, *words, *(re.split("[=:]", word, maxsplit=1)[-1] for word in words)):
            bare = part.rstrip("=")  # Servers drop base64's padding.
            ordinary = ORDINARY_VALUE.fullmatch(bare) and not SECRET_NAME.search(name)
            if len(bare) >= SHORTEST and bare.lower() not in SCHEMES and not ordinary:
                yield bare


def _encodings(secret: str) -> Iterator[str]:
    """The secret as it is, in hexadecimal, and as it shows at each offset of a base64 text."""
    content = secret.encode()
    yield from (secret, content.hex(), content.hex().upper())
    for offset, mixed_letters in enumerate((0, 2, 3)):
        shifted = bytes(offset) + content
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            certain = encode(shifted).decode()[mixed_letters : len(shifted) * 4 // 3]
            if len(certain) > SHORTEST:
                yield certain


def _escaped_anyhow(text: str) -> str:
    """A pattern for `text` in either case, with any character escaped for a URL, JSON or HTML."""

    def character(letter: str) -> str:
        code = ord(letter)
        forms = [
            ("" if letter.isalnum() else r"\\{0,7}") + re.escape(letter),
            "".join(f"%(?:25)*{byte:02x}" for byte in letter.encode()),
            rf"\\{{1,8}}(?:u{code:04x}|x{code:02x})",
            f"&(?:amp;)*(?:#0*{code};|#x0*{code:x};|{_ENTITIES.get(letter, '(?!)')})",
            *([r"\+"] if letter == " " else []),
        ]
        return f"(?:{'|'.join(forms)})"

    return f"(?i:{''.join(map(character, text))})"
