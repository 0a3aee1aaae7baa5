"""Rules, and all that can be done with them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias, TypedDict, Unpack
from warnings import warn

from numpy.typing import ArrayLike

from . import _core, _program
from ._arguments import sizes, whole
from ._arrays import flatten
from ._model import Model, ModelLike, PathLike, as_model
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

if TYPE_CHECKING:
    import onnx

Names: TypeAlias = str | Iterable[str]


class ApplyOptions(TypedDict, total=False):
    """As the options of `rwengine apply` with these names."""

    target: str | None
    lossy: Names | None
    dims: Mapping[str, int]
    only: Names
    skip: Names
    require: Mapping[str, int] | Names
    verify: bool
    inputs: Mapping[str, ArrayLike] | None
    tolerance: float | None
    trace: bool
    report: PathLike | None
    shuffle: int | None


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _job_for(options: ApplyOptions) -> _core.ApplyJob:
    for name in options.keys() - ApplyOptions.__annotations__.keys():
        raise TypeError(f"there is no option {name!r}; see rwengine.ApplyOptions")
    job = _core.ApplyJob()
    job.target = options.get("target") or ""
    job.lossy = _listed(options.get("lossy"))
    job.dims = sizes(options.get("dims"))
    job.only, job.skip = _listed(options.get("only")), _listed(options.get("skip"))
    required = options.get("require")
    if isinstance(required, Mapping):
        required = [f"{rule}={count}" for rule, count in required.items()]
    job.required = _listed(required)
    job.verifies, job.traces = bool(options.get("verify")), bool(options.get("trace"))
    job.tolerance = options.get("tolerance")
    if (seed := options.get("shuffle")) is not None:
        job.shuffle_seed = whole("shuffle", seed)
    job.report = options.get("report") or ""
    return job


@dataclass(frozen=True)
class RuleTest:
    """A `test` block."""

    name: str
    """The rule and the title."""
    file: str
    line: int
    _tests: _core.TestList = field(repr=False)
    _index: int = field(repr=False)

    def run(self) -> RuleTestResult:
        return RuleTestResult(self.name, self.file, self.line, self._tests.run(self._index))


class Rules:
    """Checked rules and the ops that they define. They never change, and threads may share them."""

    def __init__(self, program: _program.Program) -> None:
        """Use `shipped`, `load` or `parse`."""
        if not isinstance(program, _program.Program):
            raise _core.Error("make Rules with Rules.shipped(), Rules.load() or Rules.parse()")
        self._program = program

    @staticmethod
    def shipped() -> Rules:
        return Rules(_program.shipped())

    @staticmethod
    def load(*paths: PathLike) -> Rules:
        """`.rw` files, or folders of them."""
        return Rules(_program.Program(_core.Program.load([os.fspath(path) for path in paths])))

    @staticmethod
    def parse(text: str) -> Rules:
        """Its imports are relative to the working directory."""
        return Rules(_program.Program(_core.Program.parse(text)))

    def __add__(self, other: Rules) -> Rules:
        """As if both had been loaded together."""
        if not isinstance(other, Rules):
            return NotImplemented
        return Rules(_program.combine(self._program, other._program))

    def apply(self, model: ModelLike, **options: Unpack[ApplyOptions]) -> Applied:
        """Raises VerificationError if `verify`, `require` or `tolerance` does not hold."""
        job, inputs = _job_for(options), options.get("inputs")
        given = as_model(model, self._program.native)
        native, hits, warnings, errors, trace, failures = self._program.native.apply(
            given._native, job, None if inputs is None else flatten(inputs)
        )
        if failures:
            raise VerificationError("\n".join(failures))
        own = () if self._program is _program.shipped() else (self._program,)
        return Applied(given._derive(native, *own), hits, warnings, errors, trace)

    def grad(
        self, model: ModelLike, wrt: Names, *, weights_as_inputs: bool = False, fuse: bool = True
    ) -> Differentiated:
        """Adds the backward pass. The derivatives of these rules go before the shipped ones."""
        given, chosen = as_model(model, self._program.native), _listed(wrt)
        if not all(isinstance(name, str) for name in chosen):
            raise _core.Error(f"wrt takes the names of inputs and constants, found {wrt!r}")
        native, names, warnings = self._program.native.grad(
            given._native, chosen, bool(weights_as_inputs), bool(fuse)
        )
        own = () if self._program is _program.shipped() else (self._program,)
        return Differentiated(given._derive(native, *own), names, warnings)

    def define_ops(self, model: ModelLike) -> Model:
        """The model as it is, but knowing the ops that these rules define, so that they run."""
        return as_model(model, self._program.native)._with_ops(self._program)

    def find(self, pattern: str, model: ModelLike) -> list[Site]:
        """The sites of a pattern, which may use these rules' ops, patterns and functions."""
        rows = self._program.native.find(pattern, self.define_ops(model)._native)
        return [Site(*row) for row in rows]

    def explain(
        self,
        rule: str | None,
        model: ModelLike,
        *,
        target: str | None = None,
        lossy: Names | None = None,
        dims: Mapping[str, int] | None = None,
        causes: int = 3,
        at: str | None = None,
    ) -> Explanation:
        """Why the rule does not fire on the model, or not more often.

        With `at`, why not at that node; `rule` may then be None, for the nearest rules.
        """
        causes = whole("causes", causes)
        hits, found, text = self._program.native.explain(
            as_model(model, self._program.native)._native,
            rule or "",
            target or "",
            _listed(lossy),
            sizes(dims),
            causes,
            at or "",
        )
        obstacles = [Obstacle(*row[:2], row[2] or None, *row[3:]) for row in found]
        return Explanation(hits, obstacles, text)

    def tests(self) -> list[RuleTest]:
        tests = _core.TestList(self._program.native)
        return [RuleTest(*place, tests, index) for index, place in enumerate(tests.places())]

    def test(self, only: str = "") -> list[RuleTestResult]:
        """Runs the `test` blocks whose rule or title contains `only`."""
        chosen = [test for test in self.tests() if only in test.name]
        if only and not chosen:
            raise _core.Error(f"no test's name contains {only!r}")
        return [test.run() for test in chosen]

    def verify(self, only: Names = (), *, seed: int = 0, effort: int = 1) -> list[Verdict]:
        """Searches for graphs that a rule gets wrong: each rule, or those that `only` is in."""
        seed, effort = whole("seed", seed), whole("effort", effort, 1, 1 << 20)
        rows = self._program.native.verify(_listed(only), seed, effort)
        return [
            Verdict(*row[:3], row[3] or None, row[4] or None, row[5], row[6] or None)
            for row in rows
        ]

    @property
    def warnings(self) -> list[str]:
        """What is legal in these files, but probably not meant."""
        return self._program.native.warnings()

    def doc(self) -> str:
        """The ops and rules with their comments, as Markdown."""
        return self._program.native.catalogue()


def optimize(
    model: ModelLike, rules: Rules | None = None, **options: Unpack[ApplyOptions]
) -> onnx.ModelProto:
    """The model, rewritten by the shipped rules or by `rules`."""
    if not isinstance(rules, Rules | None):
        raise _core.Error(f"expected Rules, found {rules!r}; options such as target= go by name")
    return (rules or Rules.shipped()).apply(model, **options).model.to_onnx()


def grad(
    model: ModelLike, wrt: Names, rules: Rules | None = None, *, weights_as_inputs: bool = False
) -> Model:
    """The model with its backward pass, fused by the shipped rules and by `rules`."""
    if not isinstance(rules, Rules | None):
        raise _core.Error(f"expected Rules, found {rules!r}; options go by name")
    rules = Rules.shipped() + rules if rules else Rules.shipped()
    done = rules.grad(model, wrt, weights_as_inputs=weights_as_inputs)
    for warning in done.warnings:
        warn(warning.removeprefix("warning: "), stacklevel=2)
    return rules.apply(done.model).model
