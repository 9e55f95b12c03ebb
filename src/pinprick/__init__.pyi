from .api.comparison import compare
from .api.results import Run
from .api.running import run
from .api.verification import verify
from .assessment.assessing import assess
from .assessment.result import Assessment
from .attacks.base import Candidate, Target, attack
from .core.errors import IncompleteError, InputError, PinprickError
from .numerics.jacobian import amplified_directions
from .numerics.rpca import decompose

__all__ = [
    "Assessment",
    "Candidate",
    "IncompleteError",
    "InputError",
    "PinprickError",
    "Run",
    "Target",
    "amplified_directions",
    "assess",
    "attack",
    "compare",
    "decompose",
    "run",
    "verify",
]
