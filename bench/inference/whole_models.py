"""Whole models on every engine."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from engines import (
    Engine,
    OnnxRuntime,
    OpenVino,
    Ours,
    Product,
    optimised_for_onnx_runtime,
    relative_error,
    time_in_turn,
)
from models import BERT, IMAGE, Model

OURS, UNFUSED, BF16 = "rwengine", "rwengine, unfused", "rwengine, bf16"
ORT, ORT_OPTIMISED, OPENVINO = "ONNX Runtime", "ONNX Runtime + optimiser", "OpenVINO"
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Case:
    title: str
    threads: int
    # Without the engines that cannot run it, or that give other results.
    seconds: dict[str, float]
    flops: float
    weight_bytes: int
    streamed_bytes: int
    activation_bytes: float
    # Since the model was loaded, so it covers the shorter lengths too.
    peak_bytes: float


def count_weights(graph: Path) -> tuple[int, int]:
    """The bytes of the f32 weights, and of those that a product reads whole in each run."""
    content = json.loads(graph.read_text())
    sizes = {
        name: 4 * math.prod(constant["shape"])
        for name, constant in content["constants"].items()
        if constant["dtype"] == "f32"
    }
    products = (n for n in content["nodes"] if re.search("Linear|Conv|MatMul|Gemm", n["op"]))
    return sum(sizes.values()), sum(sizes.get(node["inputs"][1], 0) for node in products)


def measure(product: Product, model: Model, file: Path, rounds: int) -> Iterator[Case]:
    graph = product.apply(file)
    optimised = optimised_for_onnx_runtime(model, file)
    for threads in (1, 2):
        ours = Ours(product, graph, threads)
        engines: dict[str, Engine] = {OURS: ours, UNFUSED: Ours(product, file, threads)}
        if model is BERT or model.inputs == IMAGE:
            engines[BF16] = Ours(product, graph, threads, "bf16")
        engines |= {ORT: OnnxRuntime(file, threads), OPENVINO: OpenVino(file, threads)}
        if optimised:
            engines[ORT_OPTIMISED] = OnnxRuntime(optimised, threads)
        for length in model.lengths:
            title = model.title + (f", length {length}" if length else "")
            outputs = {name: engine.feed(model.feed(length)) for name, engine in engines.items()}
            right = {}
            for name, output in outputs.items():
                error = relative_error(output, outputs[ORT])
                if error < (0.05 if name == BF16 else TOLERANCE):
                    right[name] = engines[name]
                else:
                    print(f"{title}: {name} differs from ONNX Runtime by {error:.1e}")
            if OURS not in right:
                raise SystemExit(f"{title}: our result is wrong")
            yield Case(
                title,
                threads,
                time_in_turn(right, rounds),
                ours.facts["flops"],
                *count_weights(graph),
                ours.facts["activation_bytes"],
                ours.facts["peak_bytes"],
            )
