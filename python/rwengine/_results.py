"""What the jobs on rules give."""

from dataclasses import dataclass

from ._core import Error
from ._model import Model


class VerificationError(Error):
    """`verify`, `require` or `tolerance` did not hold. The message names what is at fault."""


@dataclass(frozen=True)
class Applied:
    model: Model
    hits: dict[str, int]
    """How often each rule in use fired."""
    warnings: list[str]
    """Of fusions that narrowly missed a site, and of ops that stand in their way."""
    errors: dict[str, float]
    """Under `lossy`, each output's relative error."""
    trace: list[str]
    """Under `trace`, each rewrite as a diff."""


@dataclass(frozen=True)
class Differentiated:
    model: Model
    """It has an input `y.grad` for each float output `y`, and an output `a.grad` for each `wrt`."""
    wrt: list[str]
    """With each `*` filled in."""
    warnings: list[str]
    """Of names on which no output depends."""


@dataclass(frozen=True)
class RuleTestResult:
    name: str
    file: str
    line: int
    failures: list[str]

    @property
    def passed(self) -> bool:
        return not self.failures


@dataclass(frozen=True)
class Verdict:
    """What a search for graphs that one rule gets wrong has found."""

    rule: str
    instances: int
    fired: int
    """On how many of the instances."""
    difference: str | None
    """How the results differ, if the rule is unsound."""
    counterexample: str | None
    """A `test` block that shows that, or the weakness."""
    assumptions: list[str] | None = None
    """What the proof rests on, if there is one."""
    weakness: str | None = None
    """How the rule is fragile, unless it says so itself."""

    @property
    def proved(self) -> bool:
        return self.assumptions is not None

    @property
    def passed(self) -> bool:
        return self.fired > 0 and self.difference is None


@dataclass(frozen=True)
class Obstacle:
    """What kept a rule from some sites."""

    sites: int
    nodes: list[str]
    """The first few of their roots."""
    rival: str | None
    """The rule that took them first, if one did."""
    reason: str
    place: str
    """In a rule file, as "file:line:column"."""
    rule: str = ""
    """The rule that it kept."""


@dataclass(frozen=True)
class Site:
    """Where a pattern matches."""

    node: str
    op: str
    bindings: dict[str, str]
    """What the pattern's names stand for, in words."""


@dataclass(frozen=True)
class Explanation:
    hits: int
    obstacles: list[Obstacle]
    """Rivals, and then the nearest misses."""
    text: str

    def __str__(self) -> str:
        return self.text
