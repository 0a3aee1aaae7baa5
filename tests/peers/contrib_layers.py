"""The cases of contrib.py for activations, norms and fused layers of floats."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tests.peers.contrib_graph import F16, F32, I32, Case

ACTIVATIONS: dict[str, list[float]] = {
    "Relu": [],
    "Tanh": [],
    "Sigmoid": [],
    "LeakyRelu": [0.2],
    "HardSigmoid": [0.3, 0.4],
}


def activations() -> Iterator[Case]:
    forms = [("Gelu", 0), ("BiasGelu", 1), ("FastGelu", 0), ("FastGelu", 1), ("QuickGelu", 0)]
    for (op, bias), dtype in product(forms, (F32, F16)):
        c = Case("Activation", kind=op, bias=bias, dtype=dtype)
        x = c.input(c.floats(2, 3, 8, dtype=dtype, spread=2), "bs")
        yield c.end(f".{op}", x, c.floats(8, dtype=dtype) if bias else None)
    c = Case("Activation", kind="QuickGelu", alpha=1)
    yield c.end(".QuickGelu", c.input(c.floats(2, 8)), alpha=1.0)


def products() -> Iterator[Case]:
    for a, b, batch_a, batch_b in product((0, 1), repeat=4):
        attrs: dict[str, Any] = {"transA": a, "transB": b}
        attrs |= {"transBatchA": batch_a, "transBatchB": batch_b}
        c = Case("FusedMatMul", **attrs)
        shapes = [
            [rows, 2, 3, columns] if batch else [2, 3, rows, columns]
            for (rows, columns), batch in [((5, 4) if a else (4, 5), batch_a)]
            + [((6, 5) if b else (5, 6), batch_b)]
        ]
        yield c.end(".FusedMatMul", *(c.input(c.floats(*s)) for s in shapes), alpha=0.5, **attrs)
    for left, right in [((5,), (5, 5)), ((2, 5, 5), (5,)), ((2, 5, 5), (5, 5))]:
        c = Case("FusedMatMul", left=left, right=right)
        c.refusal = "vector" if len(right) == 1 else ""
        yield c.end(".FusedMatMul", c.input(c.floats(*left)), c.floats(*right), transA=1, transB=1)
    more = {"Elu": [0.7], "Selu": [1.2, 0.9], "Softplus": [], "Softsign": []}
    more |= {"ThresholdedRelu": [0.4], "ScaledTanh": [1.5, 0.6], "ParametricSoftplus": [1.5, 0.6]}
    for i, (name, values) in enumerate((ACTIVATIONS | more).items()):
        c = Case("FusedGemm", activation=name)
        keys = ["activation_alpha", "activation_gamma" if name == "Selu" else "activation_beta"]
        given: dict[str, Any] = dict(zip(keys, values, strict=False))
        given |= {"alpha": 0.5, "beta": 2.0, "transA": i % 2, "transB": i // 2 % 2}
        x, bias = c.input(c.floats(6, 6)), c.floats(6) if i % 3 else None
        yield c.end(".FusedGemm", x, c.floats(6, 6), bias, activation=name, **given)
    geometries: list[dict[str, Any]] = [
        {"pads": [1, 1, 1, 1]},
        {"auto_pad": "SAME_UPPER", "group": 2},
        {"pads": [2, 2, 2, 2], "dilations": [2, 2], "kernel_shape": [3, 3]},
    ]
    kinds = {**ACTIVATIONS, "Clip": [-0.5, 1.0], "HardSwish": [], "": []}
    for i, ((name, values), residual) in enumerate(product(kinds.items(), (0, 1))):
        c = Case("FusedConv", activation=name, residual=residual)
        given = {"activation": name or None, "activation_params": values or None}
        given |= geometries[i % 3]
        w = c.floats(6, 4 // given.get("group", 1), 3, 3, spread=0.3)
        z = c.input(c.floats(2, 6, 5, 5), "b") if residual else None
        x = c.input(c.floats(2, 4, 5, 5), "b")
        yield c.end(".FusedConv", x, w, c.floats(6) if i % 5 else None, z, **given)


def norms() -> Iterator[Case]:
    for axis, dtype, results in product((-1, 1), (F32, F16), ("x", "xx")):
        c = Case("SimplifiedLayerNormalization", axis=axis, dtype=dtype, results=results)
        x = c.input(c.floats(2, 3, 8, dtype=dtype), "b")
        gamma = c.floats(*(2, 3, 8)[axis:], dtype=dtype)
        yield c.end(c.name.split()[0], x, gamma, axis=axis, epsilon=0.01, results=results)
    for first, second in ((F16, F32), (F32, F16)):
        c = Case("SimplifiedLayerNormalization", x=first, scale=second)
        c.tolerance = 1e-2
        x = c.input(c.floats(3, 8, dtype=first, spread=300))
        yield c.end("SimplifiedLayerNormalization", x, c.floats(8, dtype=second))
    for op in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"):
        forms = product((F32, F16), ((2, 3, 8), (1, 3, 8), (3, 8)), ("x", "x..x", "xxxx"))
        for i, (dtype, shape, results) in enumerate(forms):
            c = Case(op, dtype=dtype, skip=shape, results=results)
            c.tolerance = 1e-2 if dtype == F16 else 0  # The statistics are f32, of an f16 sum.
            x = c.input(c.floats(2, 3, 8, dtype=dtype), "b")
            skip = c.input(c.floats(*shape, dtype=dtype), "b" if shape[0] == 2 else "")
            present = [1, i % 2] if "Simplified" in op else [1, i // 2 % 2, i % 2]
            rest = [c.floats(8, dtype=dtype) if there else None for there in present]
            yield c.end(f".{op}", x, skip, *rest, epsilon=0.01, results=results)
        c = Case(op, rank=2)
        yield c.end(f".{op}", *(c.input(c.floats(3, 8), "b") for _ in range(2)), c.floats(8))
    for segments, mask, places in product((0, 1), (0, 1), (0, 1, 2)):
        c = Case("EmbedLayerNormalization", segments=segments, mask=mask, places=places)
        yield c.end(
            ".EmbedLayerNormalization",
            c.input(c.integers(0, 9, 2, 4, dtype=I32), "bs"),
            c.input(c.integers(0, 2, 2, 4, dtype=I32), "bs") if segments else None,
            c.floats(9, 8),
            c.floats(6, 8),
            c.floats(2, 8) if segments else None,
            c.floats(8),
            c.floats(8),
            c.input(np.array([[1, 1, 1, 0], [1, 0, 1, 0]], I32), "bs") if mask else None,
            c.input(c.integers(0, 6, places, 4, dtype=I32), ".s") if places else None,
            results="xxx" if places else "xx",
            mask_index_type=segments,
        )


def cases() -> Iterator[Case]:
    for group in (activations, products, norms):
        yield from group()
