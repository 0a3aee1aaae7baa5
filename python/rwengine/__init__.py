"""Rule-based graph fusion, and a runtime for the fused graphs."""

from . import _core
from ._core import Error, format_rules
from ._model import Model, Port, Pruned
from ._results import (
    Applied,
    Differentiated,
    Explanation,
    Obstacle,
    RuleTestResult,
    Site,
    Verdict,
    VerificationError,
)
from ._rules import ApplyOptions, Rules, RuleTest, grad, optimize
from ._session import KernelCall, Session

__version__: str = _core.version
__all__ = [
    "Applied",
    "ApplyOptions",
    "Differentiated",
    "Error",
    "Explanation",
    "KernelCall",
    "Model",
    "Obstacle",
    "Port",
    "Pruned",
    "RuleTest",
    "RuleTestResult",
    "Rules",
    "Session",
    "Site",
    "Verdict",
    "VerificationError",
    "format_rules",
    "grad",
    "optimize",
]
