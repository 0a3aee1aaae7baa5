"""The runtimes under test, behind one interface, and the timing of several in turn."""

import json
import os
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from models import Model, Tensors

# Both peers would otherwise report their use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import onnxruntime  # noqa: E402
import openvino  # noqa: E402

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)
PEER_VERSIONS = {
    "ONNX Runtime": onnxruntime.__version__,
    "OpenVINO": openvino.__version__.split("-")[0],
}
# An engine's threads spin for a while after a run, and would slow the next engine.
SPIN_SECONDS = 0.1
Array: TypeAlias = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Product:
    """Our build, and a folder for what it writes."""

    build: Path
    rules: Path
    scratch: Path

    @property
    def driver(self) -> Path:
        return self.build / "bench/bench_driver"

    def apply(self, model: Path, rules: Path | None = None) -> Path:
        graph = self.scratch / f"{model.stem}.json"
        command = (self.build / "rwengine", "apply", rules or self.rules, model, "-o", graph)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return graph

    def limits(self, threads: int) -> dict[str, Any]:
        return dict(json.loads(subprocess.check_output((self.driver, "limits", str(threads)))))


class Engine(ABC):
    @abstractmethod
    def feed(self, inputs: Tensors) -> Array:
        """Runs once, and gives the first output."""

    @abstractmethod
    def time(self, runs: int) -> list[float]:
        """Runs on the last inputs again."""


class Ours(Engine):
    def __init__(self, product: Product, graph: Path, threads: int, precision: str = "f32") -> None:
        self.scratch = product.scratch
        self.facts: dict[str, float] = {}
        self.process = subprocess.Popen(
            (product.driver, graph, str(threads), precision),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __del__(self) -> None:
        self.process.communicate()

    def ask(self, command: str) -> Any:
        assert self.process.stdin and self.process.stdout
        print(command, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def feed(self, inputs: Tensors) -> Array:
        given, taken = self.scratch / "inputs.npz", self.scratch / "outputs.npz"
        np.savez(given, **inputs)  # type: ignore[arg-type, unused-ignore]
        self.facts = self.ask(f'feed "{given}" "{taken}"')
        with np.load(taken) as outputs:
            return np.asarray(outputs[outputs.files[0]])

    def time(self, runs: int) -> list[float]:
        return list(self.ask(f"time {runs}"))


class Peer(Engine):
    run: Callable[[], Array]

    def time(self, runs: int) -> list[float]:
        seconds = []
        for _ in range(runs):
            start = time.perf_counter()
            self.run()
            seconds.append(time.perf_counter() - start)
        return seconds


class OnnxRuntime(Peer):
    def __init__(self, file: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])

    def feed(self, inputs: Tensors) -> Array:
        session = self.session
        self.run = lambda: np.asarray(session.run(None, inputs)[0])
        return self.run()


class OpenVino(Peer):
    """Compiled for each input's sizes, which is its fastest way."""

    def __init__(self, file: Path, threads: int) -> None:
        self.file, self.threads = file, threads

    def feed(self, inputs: Tensors) -> Array:
        core = openvino.Core()
        model = core.read_model(self.file)
        model.reshape({name: list(tensor.shape) for name, tensor in inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": self.threads,
            "ENABLE_CPU_PINNING": False,
        }
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        self.run = lambda: np.asarray(
            request.infer(inputs, share_inputs=True, share_outputs=True)[0]
        )
        return self.run()


def optimised_for_onnx_runtime(model: Model, file: Path) -> Path | None:
    """The work of ONNX Runtime's transformer optimiser, kept beside the model."""
    if not model.optimiser:
        return None
    path = file.with_suffix(f".ort-{onnxruntime.__version__}.onnx")
    if not path.exists():
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(str(file), *model.optimiser).save_model_to_file(str(path))
    return path


def relative_error(got: Array, want: Array) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def time_in_turn(engines: dict[str, Engine], rounds: int, turn: float = 0.1) -> dict[str, float]:
    """Each engine's fastest run, over rounds in which each runs for about `turn` seconds.

    On a shared host, other tenants slow everything for seconds at a time, and never speed it up.
    """
    runs = {name: max(1, round(turn / engine.time(1)[0])) for name, engine in engines.items()}
    seconds: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(rounds):
        for name, engine in engines.items():
            seconds[name] += engine.time(runs[name])
            if isinstance(engine, Peer):
                time.sleep(SPIN_SECONDS)
    return {name: min(taken) for name, taken in seconds.items()}
