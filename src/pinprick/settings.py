"""Every option of a run, stated once for Python, the command line and the run folder."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from pinprick.errors import InputError


@dataclass(kw_only=True)
class Test:
    """What is tested. A run can be resumed only with the same values."""

    attack: str = "auto"
    """A name from `pinprick attacks`, or your own as file.py:function."""
    norm: Literal["linf", "l2", "l0"] = "linf"
    """How a change is measured."""
    eps: str | None = None
    """The largest change: 8/255, 0.05 or 20; for l0 a count, 1% or 500px."""
    budget: int = 100
    """The most candidates that the model answers for one input."""
    sees: Literal["labels", "scores"] | None = None
    """What the attack is shown. Labels, unless it or the task needs scores."""
    surrogate: list[str] = field(default_factory=list)
    """A local model whose gradients suggest candidates, or `public`. Repeatable."""
    donors: str | None = None
    """Images for LSDAT to take sparse parts from. By default, DATA itself."""
    dictionary: str | None = None
    """Start from the dictionary.npz that an earlier run learned."""
    minimize: bool = False
    """After the first success, spend the rest of the budget on a smaller example."""
    param: list[str] = field(default_factory=list)
    """NAME=VALUE for a parameter of the attack. Repeatable."""
    task: Literal["classification", "segmentation", "signal"] | None = None
    """What the model does, if its output leaves that open."""
    masks: str | None = None
    """A folder of true segmentations, paired with inputs by file stem."""
    only_class: int | None = None
    """Segmentation: score this class alone."""
    ignore: int | None = None
    """Segmentation: the mask value that is not scored."""
    fooled_at: float = 0.5
    """A dense output is fooled when its score falls to this share of the clean score."""
    threshold: float | None = None
    """Where a single output turns positive: 0.5 for a probability, 0 for a logit."""
    classes: str | None = None
    """A text or CSV file that names the model's classes, in order."""
    ignore_labels: bool = False
    """Take the model's own clean answers as the truth."""
    limit: int | None = None
    """Test a seeded random sample of this many inputs."""
    seed: int = 0
    """Seeds every random choice."""
    lag: int | None = None
    """Input i learns from the inputs before i - LAG. By default 2 + i/2, at most 1,024."""


@dataclass(kw_only=True)
class Inputs:
    """How data is handed to the model."""

    output: str | None = None
    """The name or position of the output to read, if there are several."""
    range: tuple[float, float] | None = None
    """The values that the model takes. Images are scaled to it; arrays are kept within it."""
    mean: list[float] | None = None
    """Subtracted from each channel, for a model that does not normalise its input."""
    std: list[float] | None = None
    """Divides each channel, after the mean is subtracted."""
    bgr: bool = False
    """The model takes blue first."""
    input_name: str | None = None
    """The input tensor's name, for a server that does not state it."""
    input_type: str | None = None
    """The input tensor's NumPy type, such as float32, for a server that does not state it."""
    input_shape: list[int] | None = None
    """One input's shape, such as 3 224 224, for a model that does not state it."""


@dataclass(kw_only=True)
class Execution:
    """How the work is done. None of this changes the results."""

    batch_size: int | None = None
    """The most rows in one call to the model."""
    device: str | None = None
    """Where torch models run: cpu, cuda or cuda:N. A GPU if there is one."""
    workers: int = 1
    """Processes to run in, each with its own copy of the model."""
    ray: str | None = None
    """The address of a Ray cluster for the workers."""
    max_queries: int | None = None
    """Stop before the whole run sends more rows than this."""
    concurrency: int | None = None
    """Requests in flight at once. 8 for a server."""
    rate: float | None = None
    """The most requests a second to a server."""
    timeout: float = 60.0
    """Seconds to wait for a server's reply."""
    retries: int = 5
    """How often a failed request is sent again."""
    header: list[str] = field(default_factory=list, repr=False)
    """'Name: value' to send with each request. PINPRICK_TOKEN is sent as a bearer token."""
    binary: bool | None = None
    """Send binary tensors to an Open Inference server. By default, if it advertises them."""


@dataclass(kw_only=True)
class Settings:
    test: Test = field(default_factory=Test)
    inputs: Inputs = field(default_factory=Inputs)
    execution: Execution = field(default_factory=Execution)

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        """Sort flat keyword options into their groups, and check them."""
        groups: dict[str, Any] = {}
        for group in dataclasses.fields(cls):
            values = {}
            for option in dataclasses.fields(group.type):  # type: ignore[arg-type]
                if (value := options.pop(option.name, None)) is not None:
                    values[option.name] = convert(value, option.type, flag(option.name))
            groups[group.name] = group.type(**values)  # type: ignore[operator]
        if options:
            raise InputError(f"unknown option {next(iter(options))!r}")
        settings = cls(**groups)
        settings._check()
        return settings

    def recorded(self) -> dict[str, Any]:
        """The options that decide the results, flat."""
        return vars(self.test) | vars(self.inputs)

    def _check(self) -> None:
        options = self.recorded() | vars(self.execution)
        for names, rule, holds in _RULES:
            for name in names.split():
                if options[name] is not None and not holds(options[name]):
                    raise InputError(f"{flag(name)} must be {rule}, not {options[name]}")


_RULES: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("budget seed lag retries only_class", "0 or more", lambda value: value >= 0),
    ("limit batch_size workers max_queries concurrency rate timeout", "above 0", lambda v: v > 0),
    ("fooled_at", "at least 0 and below 1", lambda value: 0 <= value < 1),
    ("range", "finite, LOW then HIGH", lambda pair: 0 < pair[1] - pair[0] < float("inf")),
    ("std", "above 0", lambda values: all(value > 0 for value in values)),
]


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def convert(value: Any, kind: Any, name: str) -> Any:
    """Coerce a user's value, which may be text or NumPy's, to a declared type."""
    try:
        plain = msgspec.to_builtins(value, enc_hook=lambda v: getattr(v, "tolist", v.__str__)())
        return msgspec.convert(plain, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {error}") from None


def parse_rate(text: str) -> float:
    """A fooling rate written as 30% or 0.3."""
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*(%?)\s*", text)
    if not match or (rate := float(match[1]) / (100 if match[2] else 1)) > 1:
        raise InputError(f"--fail-above takes a rate such as 30% or 0.3, not {text}")
    return rate
