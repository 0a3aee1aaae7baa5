"""The graphs and rules that the scale benchmark writes for itself."""

import json
import struct
from itertools import islice, product
from pathlib import Path
from typing import Any

Json = dict[str, Any]

UNARY = ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Erf", "Exp", "Log", "Floor"]


def node(op: str, inputs: list[str], output: str) -> Json:
    return {"op": op, "inputs": inputs, "outputs": [output]}


def write_graph(path: Path, width: int, constants: Json, nodes: list[Json]) -> Path:
    inputs = [{"name": "v0", "dtype": "f32", "shape": ["n", width]}]
    outputs = nodes[-1]["outputs"]
    graph = {"inputs": inputs, "outputs": outputs, "constants": constants, "nodes": nodes}
    path.write_text(json.dumps(graph))
    return path


def write_chain(path: Path, count: int) -> Path:
    """MatMul, Add, Relu and two Transposes, over and over. Each five take five rewrites."""
    steps = [("MatMul", ["w"]), ("Add", ["b"]), ("Relu", []), ("Transpose", []), ("Transpose", [])]
    chain = steps * (count // len(steps))
    nodes = [node(op, [f"v{i}", *more], f"v{i + 1}") for i, (op, more) in enumerate(chain)]
    constants = {
        "w": {"dtype": "f32", "shape": [2, 2], "data": [0.5, 0.25, -0.25, 0.5]},
        "b": {"dtype": "f32", "shape": [2], "data": [0.5, 1]},
    }
    return write_graph(path, 2, constants, nodes)


def write_idle_rules(path: Path, count: int) -> Path:
    """Rules whose roots are the chain's own ops, and that fail one, two or three nodes down."""
    shapes = [
        "Relu({}({}(x)))",
        "Add({}(x), {}(x))",
        "MatMul({}({}(x)), const _)",
        "Transpose({}({}(x)), ...)",
        "Relu(Add({}(x), {}(x)))",
        "Add(MatMul({}(x), _), {}(x))",
        "Transpose(Transpose({}({}(x)), ...), ...)",
    ]
    choices = islice(product(UNARY, UNARY, shapes), count)
    path.write_text(
        "".join(
            f"rule idle_{i} {{ match {shape.format(first, second)} rewrite x }}\n"
            for i, (first, second, shape) in enumerate(choices)
        )
    )
    return path


def write_attention_stack(path: Path, layers: int, width: int) -> Path:
    """Attention layers with separate Q, K and V, whose weights are a sparse file beside them."""
    weights = path.with_suffix(".safetensors")
    size = width * width * 4
    names = [f"w{part}{layer}" for layer in range(layers) for part in "qkv"]
    header = json.dumps(
        {
            name: {
                "dtype": "F32",
                "shape": [width, width],
                "data_offsets": [i * size, (i + 1) * size],
            }
            for i, name in enumerate(names)
        }
    ).encode()
    header += b" " * (-len(header) % 8)
    with weights.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        start = file.tell()
        for i in range(len(names)):
            # Distinct, and too dense at the start to be taken for 2:4 weights.
            file.seek(start + i * size)
            file.write(struct.pack("<f", 1 / (i + 2)) * (4 * width))
        file.truncate(start + len(names) * size)

    nodes: list[Json] = []
    for i in range(layers):
        nodes += [node("MatMul", [f"v{i}", f"w{part}{i}"], f"{part}.{i}") for part in "qkv"]
        nodes += [
            node("Transpose", [f"k.{i}"], f"across.{i}"),
            node("MatMul", [f"q.{i}", f"across.{i}"], f"scores.{i}"),
            node("Softmax", [f"scores.{i}"], f"weights.{i}"),
            node("MatMul", [f"weights.{i}", f"v.{i}"], f"v{i + 1}"),
        ]
    stored = {"dtype": "f32", "shape": [width, width], "file": weights.name}
    return write_graph(path, width, dict.fromkeys(names, stored), nodes)
