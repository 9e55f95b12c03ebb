"""Every option of a run, stated once for Python, the command line and the run folder."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec

from pinprick.core.errors import InputError
from pinprick.core.redaction import masked_body

type Count = Annotated[int, msgspec.Meta(ge=0)]
type Positive = Annotated[int, msgspec.Meta(gt=0)]
type PositiveFloat = Annotated[float, msgspec.Meta(gt=0)]
type Finite = Annotated[float, msgspec.Meta(gt=-1e308, lt=1e308)]
type Norm = Literal["linf", "l2", "l0"]
type Task = Literal[
    "classification",
    "multilabel",
    "regression",
    "embedding",
    "transcript",
    "segmentation",
    "detection",
    "signal",
]
type BoxFormat = Literal["xyxy", "xywh", "cxcywh", "yxyx"]
OBJECT_GOALS = ("hide", "mislabel", "appear")


@dataclass(kw_only=True)
class AttackOptions:
    """How failures are searched for."""

    attack: str = "auto"
    """A name from `pinprick attacks`, or your own as file.py:function."""
    norm: Norm = "linf"
    """How a change is measured."""
    eps: str | None = None
    """The largest change: 8/255, 0.05 or 20; for l0 a count, 1% or 500px; for a table, 5%."""
    budget: Count = 100
    """The most candidates that the model answers for one input."""
    sees: Literal["labels", "scores"] | None = None
    """What the attack is shown. Labels, unless it or the task needs scores."""
    surrogate: list[str] = field(default_factory=list)
    """A local model whose gradients suggest candidates: `public`, `self` or a name. Repeatable."""
    donors: str | None = None
    """Inputs of other classes that attacks may learn and borrow from. By default, DATA itself."""
    dictionary: str | None = None
    """Start from the dictionary.npz that an earlier run learned."""
    minimize: bool = False
    """After the first success, spend the rest of the budget on a smaller example."""
    param: list[str] = field(default_factory=list)
    """NAME=VALUE for a parameter of the attack. Repeatable."""
    seed: Count = 0
    """Seeds every random choice."""
    lag: Count | None = None
    """Input i learns from the inputs before i - LAG. By default 2 + i/2, at most 1,024."""


@dataclass(kw_only=True)
class GoalOptions:
    """What the output means, and what counts as failure."""

    task: Task | None = None
    """What the model does, if its output leaves that open."""
    only_class: list[str] = field(default_factory=list)
    """Attack only inputs, tags, pixels or objects of this class, by name or index. Repeatable."""
    target: list[str] = field(default_factory=list)
    """Only this answer counts as failure. Repeatable; or give the CSV a `target` column."""
    abstain: list[str] = field(default_factory=list)
    """An answer that is a refusal, and so no failure. Repeatable."""
    top_k: Positive | None = None
    """An answer is right if the right class is among this many of the best."""
    goal: str | None = None
    """For a detector: hide, mislabel or appear. Or your own failed(clean, new), as file.py:name."""
    threshold: Finite | None = None
    """Where a probability, a logit, a tag, a detection or a cosine match turns positive."""
    tolerance: str | None = None
    """How far a regression may move, in its units or as 10%; for a transcript, the word errors."""
    reference: str | None = None
    """Embeddings: inputs that an example must not come to match."""
    fooled_at: Annotated[float, msgspec.Meta(ge=0, lt=1)] | None = None
    """A map or a signal (0.5), or a detector, is fooled when this share of its score is left."""
    box_format: BoxFormat | None = None
    """What a box's four numbers are: corners, top left and size, centre and size, or y first."""
    ignore: int | None = None
    """Segmentation: the mask value that is not scored."""


@dataclass(kw_only=True)
class DataOptions:
    """What is known about the data, and how much of it is tested."""

    masks: str | None = None
    """A folder of true segmentations, paired with inputs by file stem."""
    boxes: str | None = None
    """True boxes: a COCO JSON file, or a folder of YOLO text files."""
    palette: str | None = None
    """A CSV or text file that gives the colour of each class in colour masks."""
    classes: str | None = None
    """A text, CSV or JSON file that names the model's classes."""
    columns: str | None = None
    """A CSV that gives a table's columns their own low, high, step and eps."""
    bits: Annotated[int, msgspec.Meta(ge=8, le=16)] | None = None
    """How many bits of a 16-bit picture are in use, such as 12."""
    window: tuple[Finite, PositiveFloat] | None = None
    """The centre and width through which the model sees grey DICOM scans, as pictures."""
    ignore_labels: bool = False
    """Take the model's own clean answers as the truth."""
    limit: Positive | None = None
    """Test a seeded random sample of this many inputs."""


@dataclass(kw_only=True)
class ModelOptions:
    """How data is handed to the model, and which output is read."""

    output: str | None = None
    """The name or position of the output to read; for a JSON reply, a JMESPath expression."""
    through: list[str] = field(default_factory=list)
    """A stage between the example and the model: jpeg:75, resize:256 or blur:1. Repeatable."""
    range: tuple[float, float] | None = None
    """The values that the model takes. Images are scaled to it; arrays are kept within it."""
    mean: list[Finite] | None = None
    """Subtracted from each channel, for a model that does not normalise its input."""
    std: list[PositiveFloat] | None = None
    """Divides each channel, after the mean is subtracted."""
    bgr: bool = False
    """The model takes blue first."""
    input_name: str | None = None
    """The input tensor's name, for a server that does not state it."""
    input_type: str | None = None
    """The input's NumPy type, or `bytes` for encoded files, for a server that does not state it."""
    input_shape: list[int] | None = None
    """One input's shape, such as 3 224 224, for a model that does not state it."""
    fixed_input: list[str] = field(default_factory=list)
    """NAME=VALUE for each further input of a graph: JSON, or an .npy file. Repeatable."""
    upload_field: str | None = None
    """Send each picture to the server as this field of a multipart form."""
    body: str | None = None
    """Send this JSON to the server, with the picture in base64, or the numbers, at {input}."""

    def __post_init__(self) -> None:
        if self.range and not 0 < self.range[1] - self.range[0] < math.inf:
            raise InputError(f"--range must be finite, LOW then HIGH, not {self.range}")


@dataclass(kw_only=True)
class ExecutionOptions:
    """How the work is done. None of this changes the results."""

    batch_size: Positive | None = None
    """The most rows in one call to the model."""
    device: str | None = None
    """Where torch models run: cpu, cuda or cuda:N. A GPU if there is one."""
    workers: Positive = 1
    """Processes to run in, each with its own copy of the model."""
    ray: str | None = None
    """The address of a running Ray cluster for the workers."""
    max_queries: Positive | None = None
    """Stop before the whole run sends more rows than this."""
    concurrency: Positive | None = None
    """Requests in flight at once. 8 for a server."""


@dataclass(kw_only=True)
class ServerOptions:
    """How a served model is reached. None of this changes the results."""

    rate: PositiveFloat | None = None
    """The most requests a second."""
    timeout: PositiveFloat = 60.0
    """Seconds that a request may take, from start to finish."""
    retries: Count = 5
    """How often a failed request is sent again."""
    header: list[str] = field(default_factory=list, repr=False)
    """'Name: value' to send with each request. PINPRICK_TOKEN is sent as a bearer token."""
    binary: bool | None = None
    """Send binary tensors to an Open Inference server. By default, if it advertises them."""


@dataclass(kw_only=True)
class Settings:
    attack: AttackOptions = field(default_factory=AttackOptions)
    goal: GoalOptions = field(default_factory=GoalOptions)
    data: DataOptions = field(default_factory=DataOptions)
    model: ModelOptions = field(default_factory=ModelOptions)
    execution: ExecutionOptions = field(default_factory=ExecutionOptions)
    server: ServerOptions = field(default_factory=ServerOptions)

    @classmethod
    def of(cls, **options: Any) -> Settings:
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
        return cls(**groups)

    def recorded(self) -> dict[str, Any]:
        """The options that decide the results, flat."""
        model = vars(self.model) | {"body": self.model.body and masked_body(self.model.body)}
        return vars(self.attack) | vars(self.goal) | vars(self.data) | model


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def refuse_unused(options: Any, names: str, subject: str) -> None:
    """Stop if any of these options is set. Ignoring one would run another test than was meant."""
    defaults = type(options)()
    for name in names.split():
        if getattr(options, name) != getattr(defaults, name):
            raise InputError(f"{flag(name)} has no effect on {subject}")


def convert(value: Any, kind: Any, name: str) -> Any:
    """Coerce a user's value, which may be text or NumPy's, to a declared type."""
    try:
        plain = msgspec.to_builtins(value, enc_hook=lambda v: getattr(v, "tolist", v.__str__)())
        return msgspec.convert(plain, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: {error}") from None
