"""One kernel against what it replaces: 2:4 weights, a user's fused op, a window, and GroupNorm."""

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


def save_text(path: Path, text: str, constants: Tensors) -> Path:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
    model.graph.initializer.extend(
        numpy_helper.from_array(t, name) for name, t in constants.items()
    )
    onnx.save(model, path)
    return path


def window(product: Product, rounds: int) -> Iterator[Gain]:
    random = np.random.default_rng(0)
    for title, queries, keys in (("2,048 tokens", 2048, 2048), ("1 token of 8,192", 1, 8192)):
        behind = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
        text = f"""g (float[1,4,{queries},64] q, float[1,4,{keys},64] k, float[1,4,{keys},64] v)
            => (float[1,4,{queries},64] y) {{
            kt = Transpose<perm = [0,1,3,2]>(k) s = MatMul(q, kt) d = Div(s, cap) t = Tanh(d)
            c = Mul(t, cap) m = Add(c, mask) p = Softmax(m) y = MatMul(p, v) }}"""
        constants: Tensors = {
            "cap": np.array(50, np.float32),
            "mask": np.where((behind >= 0) & (behind < 256), 0, -np.inf).astype(np.float32),
        }
        model = save_text(product.scratch / "window.onnx", text, constants)
        feed: Tensors = {
            name: random.standard_normal((1, 4, rows, 64), np.float32)
            for name, rows in zip("qkv", (queries, keys, keys), strict=True)
        }
        feeds = {f"Capped attention, window 256, {title}": feed}
        yield from compare(product, model, product.apply(model), feeds, rounds)


def group_norm(product: Product, rounds: int) -> Iterator[Gain]:
    random = np.random.default_rng(0)
    text = """g (float[1,320,64,64] x) => (float[1,320,64,64] y) {
        r = Reshape(x, groups) n = InstanceNormalization(r, ones, zeros) s = Shape(x)
        i = Reshape(n, s) m = Mul(i, gamma) a = Add(m, beta) g = Sigmoid(a) y = Mul(a, g) }"""
    constants: Tensors = {
        "groups": np.array([0, 32, -1]),
        "ones": np.ones(32, np.float32),
        "zeros": np.zeros(32, np.float32),
        "gamma": random.standard_normal((320, 1, 1), np.float32),
        "beta": random.standard_normal((320, 1, 1), np.float32),
    }
    model = save_text(product.scratch / "group_norm.onnx", text, constants)
    feed: Tensors = {"x": random.standard_normal((1, 320, 64, 64), np.float32)}
    feeds = {"GroupNorm and SiLU, 320 x 64 x 64": feed}
    yield from compare(product, model, product.apply(model), feeds, rounds)
