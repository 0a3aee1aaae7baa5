"""Hold the bodies in rules/foreign/paddle to Paddle's predictor, on what paddle_export wrote.

Each model runs at two sizes: as it is, after `apply`, and on ONNX Runtime after `convert` and after
`apply --target onnxruntime`. Needs onnx and onnxruntime. Run it from the project's root:
python -m tests.peers.paddle_check FOLDER [TEXT...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tests.peers.contrib import Failed, Tensors, difference, run_peer
from tests.peers.contrib_graph import Array

WAYS = ("run", "applied", "converted", "onnxruntime")


def load(path: Path) -> Tensors:
    with np.load(path) as archive:
        return dict(archive)


def fault_in(found: Array, expected: Array) -> str | None:
    if (found.dtype, found.shape) == (expected.dtype, expected.shape):
        if np.array_equal(found, expected):
            return None
        if expected.dtype.kind != "f":
            return "has other values"
        special = ~np.isfinite(expected)
        if not np.array_equal(found[special], expected[special], equal_nan=True):
            return "has other infinities or NaNs"
        found, expected = np.where(special, 0, found), np.where(special, 0, expected)
    return difference(found, expected, 0)


class Checker:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch

    def call(self, *arguments: str | Path) -> None:
        done = subprocess.run([self.args.program, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            raise Failed(f"{arguments[0]} gave status {done.returncode}: {done.stderr.strip()}")

    def prepare(self, model: Path, way: str) -> Path:
        if way == "run":
            return model
        made = self.scratch / ("applied.json" if way == "applied" else f"{way}.onnx")
        if way == "converted":
            self.call("convert", "--rules", self.args.rules / "foreign", model, made)
        else:
            target = ["--target", way] if way == "onnxruntime" else []
            self.call("apply", self.args.rules, model, *target, "-o", made)
        return made

    def results(self, model: Path, inputs: Path) -> Tensors:
        if model.suffix == ".onnx":
            return run_peer(model, load(inputs))
        outputs = self.scratch / "outputs.npz"
        options: list[str | Path] = ["--threads", "1", "--inputs", inputs, "-o", outputs]
        self.call("run", self.args.rules / "foreign", model, *options)
        return load(outputs)

    def faults(self, model: Path, way: str) -> Iterator[str]:
        made = self.prepare(model, way)
        if way == "applied":
            left = Counter(node["op"] for node in json.loads(made.read_text())["nodes"])
            for op, count in json.loads(model.with_suffix(".fused").read_text()).items():
                if left[op] != count:
                    yield f"{left[op]} nodes of {op} are left, not {count}"
        for run in range(2):
            found = self.results(made, model.with_suffix(f".inputs{run}.npz"))
            for name, expected in load(model.with_suffix(f".outputs{run}.npz")).items():
                if fault := fault_in(found[name], expected):
                    yield f"{name} in run {run} {fault}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("texts", nargs="*", help="only the models with one of these in their name")
    parser.add_argument("--program", default="build/rwengine")
    parser.add_argument("--rules", type=Path, default=Path("rules"))
    parser.add_argument("--way", action="append", choices=WAYS, help="default: all")
    args = parser.parse_args()
    models = [
        path.with_suffix(".json")
        for path in sorted(args.folder.glob("*.fused"))
        if any(text in path.stem for text in args.texts or [""])
    ]
    wrong = 0
    for model in models:
        ways: dict[str, list[str]] = {}
        with tempfile.TemporaryDirectory() as scratch:
            for way in args.way or WAYS:
                try:
                    faults = list(Checker(args, Path(scratch)).faults(model, way))
                except Failed as problem:
                    faults = [str(problem)]
                for fault in faults:
                    ways.setdefault(fault, []).append(way)
        for fault, where in ways.items():
            print(f"{model.stem} ({', '.join(where)}): {fault}", flush=True)
        wrong += bool(ways)
    print(f"{len(models)} models, {wrong} with faults")
    return 1 if wrong or not models else 0


if __name__ == "__main__":
    sys.exit(main())
