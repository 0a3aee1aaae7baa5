"""Time ERNIE-base, with random weights, beside Paddle's own predictor.

Needs paddlepaddle and onnx. Run it from the project's root: python -m bench.paddle_ernie
"""

import argparse
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from tests.peers.paddle_case import ids, predict, predictor_for, save
from tests.peers.paddle_models import Ernie

WORDS, WIDTH, HEADS, LAYERS = 18_000, 768, 12, 12
RUNS_IN_A_ROUND = 4
TOLERANCE = 1e-4


def time_predictor(predictor: Any) -> float:
    """The fastest run on the last inputs, in ms."""
    seconds = []
    for _ in range(RUNS_IN_A_ROUND):
        start = time.perf_counter()
        predictor.run()
        seconds.append(time.perf_counter() - start)
    return 1e3 * min(seconds)


def time_ours(program: str, graph: Path, threads: int) -> float:
    """The same, for the inputs beside the graph. It leaves the outputs there."""
    files = ("--inputs", graph.with_name("in.npz"), "-o", graph.with_name("out.npz"))
    options = ("--threads", str(threads), "--repeat", str(RUNS_IN_A_ROUND))
    report = subprocess.check_output((program, "run", graph, *files, *options), text=True)
    return float(re.findall(r"fastest ([\d.]+) ms", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/rwengine")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    paddle.seed(0)
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        stem = Path(scratch, "ernie")
        graph = stem.with_name("fused.json")
        save(Ernie(WORDS, WIDTH, HEADS, LAYERS), [ids(WORDS, "b", "s"), ids(4, "b", "s")], stem)
        command = (args.program, "apply", f"{stem}.json", "-o", graph)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        peers = [predictor_for(stem, True, onednn, args.threads) for onednn in (False, True)]
        timers = [partial(time_ours, args.program, graph, args.threads)]
        timers += [partial(time_predictor, peer) for peer in peers]
        print(
            f"| Time in ms | rwengine | Paddle {paddle.__version__} | With oneDNN | Over the best |"
        )
        print("|---|---:|---:|---:|---:|")
        for length in (16, 128):
            feed: dict[str, Any] = {
                "x0": random.integers(1, WORDS, (1, length)),
                "x1": random.integers(0, 4, (1, length)),
            }
            np.savez(graph.with_name("in.npz"), **feed)
            expected = [predict(peer, feed) for peer in peers]
            times = np.min([[timer() for timer in timers] for _ in range(args.rounds)], axis=0)
            with np.load(graph.with_name("out.npz")) as found:
                for name, output in (entry for outputs in expected for entry in outputs.items()):
                    if np.abs(found[name] - output).max() > TOLERANCE * np.abs(output).max():
                        raise SystemExit(f"{name} differs from the predictor's")
            cells = " | ".join(f"{ms:.1f}" for ms in times)
            print(f"| ERNIE-base, length {length} | {cells} | {times[1:].min() / times[0]:.2f}x |")


if __name__ == "__main__":
    main()
