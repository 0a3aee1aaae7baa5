"""Hold the bodies in rules/foreign, and the standard quantized layers, to ONNX Runtime.

Each case is a small seeded graph. ONNX Runtime's results, with its optimisations off, are compared
with `run` on the CPU and on the reference kernels, with `run` after `apply`, and with ONNX Runtime
on what `apply` writes, plain and for each target. Only a case that says so may be refused.
Needs onnx and onnxruntime. Run it from the project's root: python -m tests.peers.contrib [TEXT...]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from tests.peers import contrib_attention, contrib_layers, contrib_quantized
from tests.peers.contrib_graph import Array, Case, build_model

Tensors = dict[str, Array]

WAYS = ("run", "reference", "applied", "exported", "onnxruntime", "onnx23")
REFUSAL_STATUS = 2
# Starting the program takes longer than a case does, so several share a model.
CASES_IN_A_MODEL = 12


class Failed(Exception):
    """A program gave no results."""


def run_peer(model: bytes | Path, feed: Tensors) -> Tensors:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [value.name for value in session.get_outputs()]
        return dict(zip(names, session.run(None, feed), strict=True))
    except Exception as problem:  # Its errors have no narrower base.
        raise Failed(f"ONNX Runtime: {problem}") from None


def difference(found: Array, expected: Array, tolerance: float) -> str | None:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"is {found.dtype}{found.shape}, not {expected.dtype}{expected.shape}"
    error = np.abs(found.astype(float) - expected.astype(float))
    if expected.dtype.kind == "f":
        tolerance = max(tolerance, 1e-2 if expected.dtype == np.float16 else 1e-4)
        agrees = bool(np.all(error <= tolerance * float(np.abs(expected).max(initial=0))))
    elif expected.itemsize <= 2:
        # A value near the middle of two levels may round either way.
        agrees = error.max() <= 1 and error.sum() <= 1 + 0.02 * error.size
    else:
        agrees = not error.any()
    if agrees:
        return None
    return f"is off by up to {error.max():.3g}, where the largest is {np.abs(expected).max():.3g}"


class Checker:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.model, self.inputs = folder / "model.onnx", folder / "in.npz"
        self.applied = folder / "applied.onnx"

    def call(self, *arguments: str | Path) -> None:
        done = subprocess.run([self.args.program, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            how = "refused" if done.returncode == REFUSAL_STATUS else f"status {done.returncode}"
            raise Failed(f"{how}: {done.stderr.strip()}")

    def results(self, way: str, feed: Tensors) -> Tensors:
        if way in ("onnxruntime", "onnx23"):
            lowered = self.folder / f"{way}.onnx"
            self.call("apply", self.args.rules, self.model, "--target", way, "-o", lowered)
            return run_peer(lowered, feed)
        if way == "exported":
            return run_peer(self.applied, feed)
        if way == "applied":
            self.applied.unlink(missing_ok=True)
            self.call("apply", self.args.rules, self.model, "-o", self.applied)
        outputs = self.folder / "out.npz"
        self.call(
            "run",
            *sorted(self.args.rules.glob("foreign/*.rw")),
            self.applied if way == "applied" else self.model,
            *("--device", "reference" if way == "reference" else "cpu", "--threads", "1"),
            *("--inputs", self.inputs, "-o", outputs),
        )
        with np.load(outputs) as found:
            return dict(found)

    def faults(self, cases: list[Case], ways: tuple[str, ...]) -> Iterator[tuple[Case, str, str]]:
        """Where a model of several cases fails as a whole, each half is tried alone."""
        feed: dict[str, Any] = {name: t for case in cases for name, t in case.feed.items()}
        failures: dict[str, str] = {}
        try:
            expected = run_peer(build_model(cases).SerializeToString(), feed)
        except Failed as problem:
            failures = dict.fromkeys(ways, f"the case is invalid: {problem}")
        else:
            onnx.save(build_model(cases, expected), self.model)
            np.savez(self.inputs, **feed)
        for way in () if failures else ways:
            try:
                found = self.results(way, feed)
            except Failed as problem:
                failures[way] = str(problem)
                continue
            for case in cases:
                for name in case.outputs:
                    if fault := difference(found[name], expected[name], case.tolerance):
                        yield case, way, f"result {name.rpartition('_')[2]} {fault}"
        if len(cases) == 1:
            for way, why in failures.items():
                if not (cases[0].refusal and why.startswith("refused") and cases[0].refusal in why):
                    yield cases[0], way, why
        elif failures:
            again = {*failures, "applied"} if "exported" in failures else set(failures)
            for half in (cases[: len(cases) // 2], cases[len(cases) // 2 :]):
                yield from self.faults(half, tuple(way for way in WAYS if way in again))


def batches(cases: list[Case]) -> Iterator[list[Case]]:
    yield from ([case] for case in cases if case.refusal)
    covered = [case for case in cases if not case.refusal]
    for _, group in groupby(covered, lambda case: case.name.split()[0]):
        alike = list(group)
        for start in range(0, len(alike), CASES_IN_A_MODEL):
            yield alike[start : start + CASES_IN_A_MODEL]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", help="only the cases with one of these in their name")
    parser.add_argument("--program", default="build/rwengine")
    parser.add_argument("--rules", type=Path, default=Path("rules"))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save the last case's files")
    parser.add_argument("--fixed", action="store_true", help="give the inputs no symbolic dims")
    args = parser.parse_args()
    cases = [
        case
        for module in (contrib_layers, contrib_attention, contrib_quantized)
        for case in module.cases()
        if any(text in case.name for text in args.texts or [""])
    ]
    for case in cases if args.fixed else []:
        case.fix_dims()
    wrong = set()
    with tempfile.TemporaryDirectory() as folder:
        checker = Checker(args, Path(folder))
        for batch in batches(cases):
            ways: dict[tuple[str, str], list[str]] = {}
            for case, way, fault in checker.faults(batch, WAYS):
                ways.setdefault((case.name, fault), []).append(way)
            for (name, fault), where in ways.items():
                print(f"{name}\n    {', '.join(where)}: {fault}", flush=True)
                wrong.add(name)
        if args.keep:
            shutil.copytree(folder, args.keep, dirs_exist_ok=True)
    print(
        f"ONNX Runtime {onnxruntime.__version__}: {len(cases)} cases, {len(wrong)} with faults, "
        f"{sum(bool(case.refusal) for case in cases)} of forms that are not covered"
    )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
