"""Times `rwengine apply` on very large and very small work. Run it on a quiet machine."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import graphs
from process import Command, Run, run, side_by_side

ROOT = Path(__file__).resolve().parents[2]
GB = 10**9
PEER = """
import sys, time, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
options.optimized_model_filepath = sys.argv[2]
start = time.perf_counter()
ort.InferenceSession(sys.argv[1], options)
print(time.perf_counter() - start)
"""

Rows = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Bench:
    build: Path
    scratch: Path
    models: list[Path]
    rounds: int

    @property
    def outputs(self) -> Path:
        return self.scratch / "outputs"

    def compare(self, commands: list[Command], rounds: int = 0) -> list[Run]:
        return side_by_side(commands, rounds or self.rounds, self.outputs)

    def apply(self, model: Path, *more_rules: Path, output: str = "out.json") -> Command:
        rules = [ROOT / "rules", *more_rules]
        return [self.build / "rwengine", "apply", *rules, model, "-o", self.outputs / output]

    def chain(self, count: int) -> Path:
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            return pool.submit(graphs.write_chain, self.scratch / f"{count}.json", count).result()


def tiny(bench: Bench) -> Rows:
    peer: Command = [sys.executable, "-c", "import onnxruntime"]
    ours, theirs = bench.compare([bench.apply(bench.chain(10)), peer], 3 * bench.rounds)
    yield "10 nodes", f"{ours.seconds:.3f} s; importing onnxruntime takes {theirs.seconds:.3f} s"


def chain(bench: Bench) -> Rows:
    tenth, whole = bench.chain(100_000), bench.chain(1_000_000)
    small, large = bench.compare([bench.apply(tenth), bench.apply(whole)])
    parser: Command = [bench.build / "bench/bench_parse_json", whole]
    parsing = min(float(run(parser).output) for _ in range(bench.rounds))
    times = f"{large.seconds / small.seconds:.1f}x a tenth, {large.seconds / parsing:.1f}x nlohmann"
    yield "A million nodes", f"{large.seconds:.1f} s ({times}), {large.peak_bytes / GB:.2f} GB"


def idle_rules(bench: Bench) -> Rows:
    idle = graphs.write_idle_rules(bench.scratch / "idle.rw", 1000)
    models = [bench.chain(10), bench.chain(100_000)]
    commands = [bench.apply(model, *more) for more in ([], [idle]) for model in models]
    start, plain, idle_start, burdened = bench.compare(commands)
    ratio = (burdened.seconds - idle_start.seconds) / (plain.seconds - start.seconds)
    yield "1,000 idle rules on 100,000 nodes", f"{ratio:.2f}x the time, parsing aside"


def weights(bench: Bench) -> Rows:
    layers, width, heap = 30, 4096, GB
    model = graphs.write_attention_stack(bench.scratch / "stack.json", layers, width)
    size = model.with_suffix(".safetensors").stat().st_size / GB
    for suffix in ("json", "onnx"):
        with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
            source = model if suffix == "json" else Path(folder) / "in.onnx"
            if source != model:
                run([bench.build / "rwengine", "convert", model, source])
            done = run(bench.apply(source, output=f"{folder}/out.{suffix}"), heap_limit=heap)
            if suffix == "json":
                merged = json.loads((Path(folder) / "out.json").read_text())["constants"].values()
                assert sum(entry["shape"] == [width, 3 * width] for entry in merged) == layers
        figure = f"runs with its heap capped at 1 GB; {done.peak_bytes / GB:.2f} GB resident"
        yield f"{size:.1f} GB of weights, QKV merged, .{suffix}", figure


def models(bench: Bench) -> Rows:
    for model in bench.models:
        peer: Command = [sys.executable, "-c", PEER, model, bench.outputs / "peer.onnx"]
        ours, theirs = bench.compare([bench.apply(model, output="out.onnx"), peer])
        speedup = float(theirs.output) / ours.seconds
        memory = f"{ours.peak_bytes / 1e6:.0f} MB for a file of {model.stat().st_size / 1e6:.0f} MB"
        yield model.stem, f"{ours.seconds:.2f} s ({speedup:.1f}x ONNX Runtime's speed), {memory}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="*", help="ONNX files to time as well")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", default="*", help="tiny, chain, idle_rules, weights or models")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| Work | Result |\n|---|---|")
    with tempfile.TemporaryDirectory(dir=args.build.resolve()) as scratch:
        bench = Bench(args.build.resolve(), Path(scratch), args.models, args.rounds)
        bench.outputs.mkdir()
        for measure in (tiny, chain, idle_rules, weights, models):
            if fnmatch(measure.__name__, args.only):
                for work, result in measure(bench):
                    print(f"| {work} | {result} |", flush=True)


if __name__ == "__main__":
    main()
