"""Run ONNX Runtime on models and on what each `--target` makes of them, and compare.

Every lowered model must pass ONNX's checker, hold no function, and give the original's results with
ONNX Runtime's optimisations off and on. With --time, both are also timed with them on.
Needs onnx and onnxruntime. Run it from the project's root.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

TARGETS = ("onnxruntime", "onnx23")
# Batch, new tokens, cached tokens.
CHECKED_SIZES = ((3, 7, 5), (3, 7, 0), (1, 1, 9))
TIMED_SIZES = ((1, 1, 127), (1, 16, 0), (1, 128, 0))


def load(path: Path, optimised: bool = True, threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # A pool that spins on after its run would take the cores from the next session.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def make_up_inputs(session: Any, batch: int, new: int, cached: int) -> Tensors:
    """The second sequence is padded on the left, and the third is nothing but padding."""

    def size(axis: int, dim: int | str) -> int:
        if isinstance(dim, int):
            return dim
        if axis == 0:
            return batch
        return cached if "past" in dim else cached + new if "total" in dim else new

    random = np.random.default_rng(0)
    feed: Tensors = {}
    for value in session.get_inputs():
        shape = [size(axis, dim) for axis, dim in enumerate(value.shape)]
        element = getattr(onnx.TensorProto, value.type.removeprefix("tensor(")[:-1].upper())
        dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
        if "mask" in value.name:
            tensor = np.ones(shape)
            tensor[1:2, :2] = tensor[2:3] = 0
        elif dtype.kind == "f":
            tensor = random.standard_normal(shape)
        else:
            tensor = random.uniform(0, 2 if "type" in value.name else 32, shape)
        feed[value.name] = tensor.astype(dtype)
    return feed


def find_fault(original: Path, lowered: Path) -> str | None:
    onnx.checker.check_model(lowered)
    if onnx.load(lowered, load_external_data=False).functions:
        return "functions are left"
    reference = load(original, optimised=False)
    feeds = [make_up_inputs(reference, *sizes) for sizes in CHECKED_SIZES]
    expected = [reference.run(None, feed) for feed in feeds]
    for optimised in (False, True):
        session = load(lowered, optimised)
        for sizes, feed, wanted in zip(CHECKED_SIZES, feeds, expected, strict=True):
            for found, want in zip(session.run(None, feed), wanted, strict=True):
                tolerance = 1e-2 if want.dtype == np.float16 else 1e-4
                tolerance *= np.abs(want[np.isfinite(want)]).max(initial=1)
                # Where the original has NaN, any result is as good.
                if found.shape != want.shape or not np.all(
                    np.isnan(want) | np.isclose(found, want, rtol=0, atol=tolerance)
                ):
                    return f"other results at sizes {sizes}, optimised = {optimised}"
    return None


def speedups(paths: list[Path], threads: int, seconds: float) -> Iterator[str]:
    """Runs the models in turn. A speed-up is the median of the ratios within one round."""
    sessions = [load(path, threads=threads) for path in paths]
    timed = set()
    for sizes in TIMED_SIZES:
        feed = make_up_inputs(sessions[0], *sizes)
        shapes = tuple(tensor.shape for tensor in feed.values())
        if shapes in timed:
            continue
        timed.add(shapes)
        rounds: list[list[float]] = []
        end = time.perf_counter() + seconds
        while len(rounds) < 11 or time.perf_counter() < end:
            rounds.append([])
            for session in sessions:
                start = time.perf_counter()
                session.run(None, feed)
                rounds[-1].append(time.perf_counter() - start)
        del rounds[0]
        ratios = (statistics.median(r[0] / r[i] for r in rounds) for i in range(1, len(paths)))
        yield (
            f"{list(shapes[0])}, threads {threads}: "
            f"original {1e3 * statistics.median(r[0] for r in rounds):.1f} ms; "
            + ", ".join(f"{name} {ratio:.2f}x" for name, ratio in zip(TARGETS, ratios, strict=True))
        )


def compare(model: Path, folder: Path, args: argparse.Namespace) -> bool:
    paths = [folder / f"{target}.onnx" for target in TARGETS]
    right = True
    for target, path in zip(TARGETS, paths, strict=True):
        command = [args.program, "apply", "rules", model, "--target", target, "-o", path]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        ops = [node.op_type for node in onnx.load(path, load_external_data=False).graph.node]
        fault = find_fault(model, path)
        right &= fault is None
        print(
            f"{model.stem}, {target}: {len(ops)} nodes, "
            f"{sum(op.endswith('Attention') for op in ops)} of attention, "
            f"{ops.count('Softmax')} of Softmax; {fault or 'the same results'}",
            flush=True,
        )
    for threads in args.threads if args.time else []:
        for line in speedups([model, *paths], threads, args.time):
            print(f"  {line}", flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    fixtures = sorted(Path("tests/models/exports").glob("*.onnx"))
    parser.add_argument("models", nargs="*", type=Path, default=fixtures, help="ONNX files")
    parser.add_argument("--program", default="build/rwengine")
    parser.add_argument("--time", type=float, metavar="SECONDS", help="time each case this long")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    print(f"ONNX Runtime {onnxruntime.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        right = [compare(model, Path(folder), args) for model in args.models]
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
