"""One kernel against what it replaces: 2:4 weights, and a user's fused op."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from engines import Engine, Ours, Product, relative_error, time_in_turn
from models import Tensors
from onnx import helper, numpy_helper

LAYERS, WIDTH = 16, 2048
USER_RULE = "fuse my.Blend(a, b) = Mul(Relu(Add(Mul(a, b), a)), Sub(a, b))\n"


@dataclass(frozen=True)
class Gain:
    title: str
    threads: int
    before: float
    after: float


def save_graph(path: Path, nodes: list[onnx.NodeProto], inputs: str, weights: Tensors) -> Path:
    """Each letter of `inputs` is an input of WIDTH columns."""
    *given, result = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", WIDTH])
        for name in (*inputs, nodes[-1].output[0])
    )
    constants = [numpy_helper.from_array(tensor, name) for name, tensor in weights.items()]
    graph = helper.make_graph(nodes, path.stem, given, [result], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def pruned_weights(random: np.random.Generator) -> np.typing.NDArray[np.float32]:
    weights = random.standard_normal((WIDTH // 4, 4, WIDTH), np.float32) * (2 / WIDTH) ** 0.5
    np.put_along_axis(weights, np.abs(weights).argsort(axis=1)[:, :2], 0, axis=1)
    return weights.reshape(WIDTH, WIDTH)


def compare(
    product: Product, model: Path, graph: Path, feeds: dict[str, Tensors], rounds: int
) -> Iterator[Gain]:
    for threads in (1, 2):
        engines: dict[str, Engine] = {
            "before": Ours(product, model, threads),
            "after": Ours(product, graph, threads),
        }
        for title, feed in feeds.items():
            if not relative_error(*(engine.feed(feed) for engine in engines.values())) < 1e-4:
                raise SystemExit(f"{title}: the rewritten graph gives other results")
            yield Gain(title, threads, **time_in_turn(engines, rounds))


def sparse_linear(product: Product, rounds: int) -> Iterator[Gain]:
    random = np.random.default_rng(0)
    values = ["x", *(f"h{layer}" for layer in range(LAYERS))]
    nodes = [
        helper.make_node("MatMul", [values[i], f"w{i}"], [values[i + 1]]) for i in range(LAYERS)
    ]
    weights: Tensors = {f"w{i}": pruned_weights(random) for i in range(LAYERS)}
    model = save_graph(product.scratch / "pruned.onnx", nodes, "x", weights)
    graph = product.apply(model)
    if "Sparse" not in graph.read_text():
        raise SystemExit("the rules made no sparse op of 2:4 weights")
    feeds: dict[str, Tensors] = {
        f"2:4 Linear, {rows} row{'s' * (rows > 1)}": {
            "x": random.standard_normal((rows, WIDTH), np.float32)
        }
        for rows in (1, 4, 16, 32, 64, 128, 512)
    }
    yield from compare(product, model, graph, feeds, rounds)


def user_op(product: Product, rounds: int) -> Iterator[Gain]:
    steps = (
        ("Mul", "ab", "c"),
        ("Add", "ca", "d"),
        ("Relu", "d", "e"),
        ("Sub", "ab", "f"),
        ("Mul", "ef", "y"),
    )
    nodes = [helper.make_node(op, list(inputs), [result]) for op, inputs, result in steps]
    model = save_graph(product.scratch / "blend.onnx", nodes, "ab", {})
    rule = product.scratch / "blend.rw"
    rule.write_text(USER_RULE)
    random = np.random.default_rng(0)
    feed: Tensors = {
        name: random.standard_normal((2**24 // WIDTH, WIDTH), np.float32) for name in "ab"
    }
    feeds = {"A user's five-op `fuse`, 64 MB tensors": feed}
    yield from compare(product, model, product.apply(model, rule), feeds, rounds)
