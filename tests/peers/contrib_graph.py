"""Small seeded graphs, and the operands that the cases of contrib.py are made of."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]

F16, F32, I8, U8, I32, I64 = "float16", "float32", "int8", "uint8", "int32", "int64"
I4, U4 = "int4", "uint4"


@dataclass(frozen=True)
class Value:
    name: str


Operand = Value | Array | None


class Case:
    """A graph under construction. Its names start with its own, so cases can share a model."""

    def __init__(self, op: str, **form: object) -> None:
        self.name = " ".join([op, *(f"{key}={value}" for key, value in form.items())])
        seed = zlib.crc32(self.name.encode())
        self.prefix = f"c{seed:x}_"
        self.random = np.random.default_rng(seed)
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []
        self.feed: dict[str, Array] = {}
        self.outputs: list[str] = []
        # The error allowed, as a share of an output's size, where its type's is too strict.
        self.tolerance = 0.0
        # Words from the reason, if the body does not cover this form.
        self.refusal = ""

    def floats(self, *shape: int, dtype: str = F32, spread: float = 1) -> Array:
        return np.asarray(spread * self.random.standard_normal(shape)).astype(dtype)

    def integers(self, low: int, end: int, *shape: int, dtype: str = I64) -> Array:
        return np.asarray(self.random.integers(low, end, shape)).astype(dtype)

    def levels(self, dtype: str, *shape: int, bits: int = 8) -> Array:
        count = 2 ** (4 if dtype in (I4, U4) else bits)
        low = 0 if dtype.startswith("u") else -count // 2
        return self.integers(low, low + count, *shape, dtype=dtype)

    def scales(self, size: float, *shape: int, dtype: str = F32) -> Array:
        return np.asarray(size * self.random.uniform(0.7, 1.3, shape)).astype(dtype)

    def zeros(self, dtype: str, *shape: int) -> Array:
        middle = 128 if dtype == U8 else 0
        return self.integers(middle - 20, middle + 20, *shape, dtype=dtype)

    def input(self, tensor: Array, dims: str = "") -> Value:
        """`dims` has a letter for each leading axis that is symbolic, and a dot for the others."""
        name = f"{self.prefix}in{len(self.feed)}"
        shape = [
            size if letter == "." else self.prefix + letter
            for size, letter in zip(tensor.shape, dims.ljust(tensor.ndim, "."), strict=False)
        ]
        element = onnx.helper.np_dtype_to_tensor_dtype(tensor.dtype)
        self.inputs.append(onnx.helper.make_tensor_value_info(name, element, shape))
        self.feed[name] = tensor
        return Value(name)

    def fix_dims(self) -> None:
        for value in self.inputs:
            shape = self.feed[value.name].shape
            for dim, size in zip(value.type.tensor_type.shape.dim, shape, strict=True):
                dim.dim_value = size

    def name_of(self, operand: Operand) -> str:
        if operand is None or isinstance(operand, Value):
            return operand.name if operand else ""
        name = f"{self.prefix}const{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(operand), name))
        return name

    def add(self, op: str, operands: Sequence[Operand], results: str, **attrs: Any) -> list[str]:
        """`results` has an x for each that is wanted. An `op` that starts with a dot is contrib."""
        inputs = [self.name_of(operand) for operand in operands]
        while not inputs[-1]:
            inputs.pop()
        node = f"{self.prefix}n{len(self.nodes)}"
        outputs = [f"{node}_{i}" if mark == "x" else "" for i, mark in enumerate(results)]
        domain = "com.microsoft" if op.startswith(".") else ""
        self.nodes.append(
            onnx.helper.make_node(op.lstrip("."), inputs, outputs, node, domain=domain, **attrs)
        )
        return [name for name in outputs if name]

    def op(self, op: str, *operands: Operand, **attrs: Any) -> Value:
        return Value(self.add(op, operands, "x", **attrs)[0])

    def op_results(self, op: str, count: int, *operands: Operand) -> list[Value]:
        return [Value(name) for name in self.add(op, operands, "x" * count)]

    def refused(self, reason: str) -> "Case":
        self.refusal = reason
        return self

    def end(self, op: str, *operands: Operand, results: str = "x", **attrs: Any) -> "Case":
        self.outputs += self.add(op, operands, results, **attrs)
        return self


def build_model(cases: Sequence[Case], results: dict[str, Array] | None = None) -> Any:
    """The outputs take their types and ranks from `results`."""

    def output(name: str) -> Any:
        if results is None:
            return onnx.ValueInfoProto(name=name)
        element = onnx.helper.np_dtype_to_tensor_dtype(results[name].dtype)
        return onnx.helper.make_tensor_value_info(name, element, [None] * results[name].ndim)

    graph = onnx.helper.make_graph(
        [node for case in cases for node in case.nodes],
        "cases",
        [value for case in cases for value in case.inputs],
        [output(name) for case in cases for name in case.outputs],
        [tensor for case in cases for tensor in case.constants],
    )
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)
