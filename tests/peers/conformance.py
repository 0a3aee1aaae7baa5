"""Run ONNX's own node tests through `rwengine run`, and count what passes.

A test passes, is refused with a message, or is wrong; a wrong one makes the exit status 1. With
--apply, each model is first rewritten by the shipped rules, exported, and given to ONNX's checker.
Needs onnx. Run it from the project's root.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend.test.case.node import collect_testcases

Tensors = dict[str, NDArray[Any]]

# Their expected results are one draw of NumPy's generator.
RANDOM = ("test_bernoulli*", "test_training_dropout*")
# ONNX Runtime and PyTorch agree with us and not with the test; see docs/runtime.md.
DISPUTED = ("test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",)
REFUSAL_STATUS = 2
TIME_LIMIT_SECONDS = 120


class Refused(Exception):
    """The program declined the model, with a message."""


class Wrong(Exception):
    """Any other way to miss the expected results."""


def call(program: Path, *arguments: str | Path) -> None:
    try:
        done = subprocess.run(
            [program, *arguments], capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS
        )
    except subprocess.TimeoutExpired as problem:
        raise Wrong(problem) from None
    message = done.stderr.strip()
    if done.returncode == REFUSAL_STATUS and message:
        raise Refused(message)
    if done.returncode != 0:
        raise Wrong(f"exit status {done.returncode}: {message}")


def fits_numpy_file(value: Any) -> bool:
    """Whether a graph's input or output is a tensor of NumPy's own bools, integers or floats."""
    if not value.type.HasField("tensor_type"):
        return False
    dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    return dtype.type.__module__ == "numpy" and dtype.kind in "biuf"


def by_name(values: Sequence[Any], contents: Sequence[Any]) -> Tensors:
    return {
        value.name: onnx.numpy_helper.to_array(content)
        if isinstance(content, onnx.TensorProto)
        else np.asarray(content)
        for value, content in zip(values, contents, strict=True)
    }


def check_output(name: str, found: NDArray[Any], expected: NDArray[Any]) -> None:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        raise Wrong(f"{name} is {found.dtype}{found.shape}, not {expected.dtype}{expected.shape}")
    if expected.dtype.kind == "f":
        # The expected f16 results were rounded at every step.
        relative, absolute = (1e-2, 1e-2) if expected.dtype == np.float16 else (1e-3, 1e-4)
        agrees = np.isclose(found, expected, relative, absolute, equal_nan=True)
    else:
        agrees = found == expected
    if not np.all(agrees):
        raise Wrong(f"{name} differs in {np.count_nonzero(~agrees)} of {expected.size} elements")


def rewritten(program: Path, model: Path) -> Path:
    result = model.with_name("rewritten.onnx")
    call(program, "apply", "rules", model, "-o", result)
    try:
        onnx.checker.check_model(result)
    except onnx.checker.ValidationError as problem:
        raise Wrong(problem) from None
    return result


def run_test(program: Path, test: Any, rewrites: bool, folder: Path) -> None:
    model, inputs, outputs = (folder / name for name in ("model.onnx", "in.npz", "out.npz"))
    onnx.save(test.model, model)
    if rewrites:
        model = rewritten(program, model)
    for given, expected in test.data_sets:
        feed: dict[str, Any] = by_name(test.model.graph.input, given)
        np.savez(inputs, **feed)
        call(program, "run", model, "--inputs", inputs, "-o", outputs)
        with np.load(outputs) as found:
            for name, tensor in by_name(test.model.graph.output, expected).items():
                if name not in found:
                    raise Wrong(f"{name} is missing")
                check_output(name, found[name], tensor)


def save_with_results(test: Any, folder: Path) -> None:
    """For tests/conformance: the inputs become defaults, and what is expected more outputs."""
    model = onnx.ModelProto()
    model.CopyFrom(test.model)
    graph, (given, expected) = model.graph, test.data_sets[0]
    results = {f"expected {name}": t for name, t in by_name(graph.output, expected).items()}
    for name, tensor in (by_name(graph.input, given) | results).items():
        graph.initializer.append(onnx.numpy_helper.from_array(tensor, name))
    for name, output in zip(results, list(graph.output), strict=True):
        graph.output.append(onnx.helper.make_value_info(name, output.type))
    onnx.save(model, folder / f"{test.name.removeprefix('test_')}.onnx")


def judge(program: Path, test: Any, rewrites: bool) -> str:
    graph = test.model.graph
    comparable = not any(fnmatch(test.name, pattern) for pattern in (*RANDOM, *DISPUTED))
    if not comparable or not all(map(fits_numpy_file, (*graph.input, *graph.output))):
        return "left out"
    with tempfile.TemporaryDirectory() as folder:
        try:
            run_test(program, test, rewrites, Path(folder))
        except (Refused, Wrong) as problem:
            verdict = "refused" if isinstance(problem, Refused) else "wrong"
            print(f"{verdict} {test.name}: {problem}", flush=True)
            return verdict
    return "pass"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/rwengine"))
    parser.add_argument("--only", default="*", metavar="GLOB", help="the tests to run, by name")
    parser.add_argument("--apply", action="store_true", help="rewrite and export each model first")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep the tests as fixtures")
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # some tests divide by zero on purpose
        tests = [test for test in collect_testcases() if fnmatch(test.name, options.only)]
    for test in tests if options.save else ():
        save_with_results(test, options.save)
    counts = Counter(judge(options.program, test, options.apply) for test in tests)
    totals = (f"{counts[kind]} {kind}" for kind in ("pass", "refused", "wrong", "left out"))
    print(f"onnx {onnx.__version__}: {', '.join(totals)}")
    return 1 if counts["wrong"] or not counts["pass"] else 0


if __name__ == "__main__":
    sys.exit(main())
