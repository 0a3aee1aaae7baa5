"""The cases of contrib.py for quantized ops: ONNX Runtime's own, and the standard spellings."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tests.peers.contrib_graph import F16, F32, I4, I8, I32, I64, U4, U8, Array, Case, Operand

BYTES = (U8, I8)
PAIRS = ((U8, U8), (U8, I8), (I8, I8))


def grid(c: Case, dtype: str, step: float, zero: int = 1) -> list[Operand]:
    return [c.scales(step), c.zeros(dtype) if zero else None]


def fed(c: Case, dtype: str, *shape: int, zero: int = 1) -> list[Operand]:
    return [c.input(c.levels(dtype, *shape), "b"), *grid(c, dtype, 0.02, zero)]


def weights(c: Case, dtype: str, shape: tuple[int, ...], each: int) -> list[Array]:
    """Signed weights take 7 bits, or ONNX Runtime's sums would saturate on a CPU without VNNI."""
    count = [each] if each else []
    zero = np.full(count, c.zeros(U8) if dtype == U8 else 0, dtype)
    return [c.levels(dtype, *shape, bits=8 if dtype == U8 else 7), c.scales(0.004, *count), zero]


def on_levels() -> Iterator[Case]:
    for dtype in BYTES:
        for op, shape in product(("QLinearAdd", "QLinearMul"), ((3, 8), (8,), ())):
            c = Case("Levels", kind=op, dtype=dtype, shape=shape)
            other = [c.levels(dtype, *shape), *grid(c, dtype, 0.02)]
            yield c.end(f".{op}", *fed(c, dtype, 2, 3, 8), *other, *grid(c, dtype, 0.04))
        for op, zero in product(("QLinearSigmoid", "QLinearLeakyRelu"), (0, 1)):
            c = Case("Levels", kind=op, dtype=dtype, zero=zero)
            attrs: dict[str, Any] = {"alpha": 0.2} if zero and "Relu" in op else {}
            x = fed(c, dtype, 2, 40, zero=zero)
            yield c.end(f".{op}", *x, *grid(c, dtype, 0.01), **attrs)
        c = Case("Levels", kind="QLinearWhere", dtype=dtype)
        operands = [*fed(c, dtype, 2, 3, 8), *fed(c, dtype, 2, 1, 8), *grid(c, dtype, 0.03)]
        yield c.end(".QLinearWhere", c.input(c.floats(3, 8) > 0), *operands)
        c = Case("Levels", kind="QLinearConcat", dtype=dtype)
        operands = [part for n in (3, 1, 2) for part in fed(c, dtype, 2, n, 8)]
        yield c.end(".QLinearConcat", *grid(c, dtype, 0.03), *operands, axis=-2)
        for axis, opset in product((-1, 1), (11, 13)):
            c = Case("Levels", kind="QLinearSoftmax", dtype=dtype, axis=axis, opset=opset)
            unit = [np.array(1 / 256, F32), np.array(np.iinfo(dtype).min, dtype)]
            yield c.end(".QLinearSoftmax", *fed(c, dtype, 2, 3, 8), *unit, axis=axis, opset=opset)
        c = Case("Levels", kind="QLinearSoftmax", dtype=dtype, grid="any")
        yield c.end(".QLinearSoftmax", *fed(c, dtype, 2, 30, 3), *grid(c, dtype, 0.007), opset=13)
    windows: list[dict[str, Any]] = [
        {},
        {"kernel_shape": [2, 2], "strides": [2, 2]},
        {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]},
        {"kernel_shape": [3, 3], "pads": [1, 0, 1, 0], "count_include_pad": 1},
        {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1},
        {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1},
        {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 1, 0, 1]}
        | {"ceil_mode": 1, "count_include_pad": 1},
        {"kernel_shape": [2, 2], "auto_pad": "SAME_UPPER"},
    ]
    for window, dtype, last in product(windows, BYTES, (0, 1)):
        c = Case("Pool", dtype=dtype, channels_last=last, **window)
        op = ".QLinearAveragePool" if window else ".QLinearGlobalAveragePool"
        x = fed(c, dtype, 2, 5, 5, 7)
        yield c.end(op, *x, *grid(c, dtype, 0.02), channels_last=last, **window)
    for dtype, each in product((U8, I8, "uint16", "int16", U4, I4), ([], [3])):
        c = Case("Quantize", dtype=dtype, each=each)
        step = [c.scales(0.3, *each), c.integers(0, 4, *each, dtype=dtype)]
        levels = c.op(".QuantizeLinear", c.input(c.floats(2, 3, 8), "b"), *step)
        yield c.end(".DequantizeLinear", levels, *step)
    c = Case("Quantize", dtype=I32)
    yield c.end(".DequantizeLinear", c.input(c.integers(-900, 900, 8, dtype=I32)), c.scales(0.1))


def integer_products() -> Iterator[Case]:
    for i, ((left, right), each, bias) in enumerate(product(PAIRS, (0, 20), (0, 1))):
        c = Case("MatMulIntegerToFloat", left=left, right=right, each=each, bias=bias)
        x, scale, zero = fed(c, left, 2, 3, 24, zero=i % 3)
        w, w_scale, w_zero = weights(c, right, (24, 20), each)
        operands = [x, w, scale, w_scale, zero, w_zero, c.floats(20) if bias else None]
        yield c.end(".MatMulIntegerToFloat", *operands)
    for shape in ((), (2, 1, 20)):
        c = Case("MatMulIntegerToFloat", batched=shape)
        x, scale, zero = fed(c, U8, 2, 3, 24)
        steps = [scale, c.scales(0.004, *shape), zero, c.zeros(U8, *shape)]
        yield c.end(".MatMulIntegerToFloat", x, c.input(c.levels(U8, 2, 24, 20), "b"), *steps)
    for right, each, bias in product(BYTES, (0, 20), (0, 1)):
        c = Case("DynamicQuantizeMatMul", right=right, each=each, bias=bias)
        w, w_scale, _ = weights(c, right, (24, 20), each)
        rest = [c.zeros(right, *w_scale.shape), c.floats(20)] if bias else []
        yield c.end(".DynamicQuantizeMatMul", c.input(c.floats(2, 3, 24), "bs"), w, w_scale, *rest)
    biases: list[list[int]] = [[], [6], [6, 1]]
    for i, ((left, right), each, sizes) in enumerate(product(PAIRS, (0, 6), biases)):
        for quantized in (0, 1):
            attrs: dict[str, Any] = {"transA": i // 4 % 2, "transB": i % 2}
            attrs["alpha"] = 0.5 if i % 5 < 2 else 1.0
            c = Case("QGemm", left=left, right=right, each=each, c=sizes, y=quantized, **attrs)
            added = c.integers(-9000, 9000, *sizes, dtype=I32) if sizes else None
            operands = [*fed(c, left, 6, 6), *weights(c, right, (6, 6), each), added]
            yield c.end(".QGemm", *operands, *(grid(c, left, 0.02) if quantized else []), **attrs)
    for dtype, each, ways in product(BYTES, (0, 1), (1, 2)):
        c = Case("DynamicQuantizeLSTM", dtype=dtype, each=each, ways=ways)
        c.tolerance = 0.04  # The body does not round the input and the state.
        count = [ways, 16] if each else [ways]
        zero = np.full(count, 128 if dtype == U8 else 0, dtype)
        yield c.end(
            ".DynamicQuantizeLSTM",
            c.input(c.floats(3, 2, 6), "sb"),
            *(c.levels(dtype, ways, n, 16, bits=8 if dtype == U8 else 7) for n in (6, 4)),
            c.floats(ways, 32),
            c.input(np.array([3, 2], I32), "b") if each else None,
            *(c.input(c.floats(ways, 2, 4), ".b") if each else None for _ in "hc"),
            c.floats(ways, 12) if dtype == I8 else None,
            *(c.scales(0.004, *count), zero, c.scales(0.004, *count), zero),
            results="xxx",
            hidden_size=4,
            direction="bidirectional" if ways == 2 else "forward",
        )


def n_bits(bits: int, zeros: str, depth: int, block: int, **form: Any) -> Case:
    c = Case("MatMulNBits", bits=bits, zeros=zeros, depth=depth, block=block, **form)
    dtype, rows, flat = form.pop("dtype", F32), form.pop("rows", 3), form.pop("flat", 0)
    bias, order = form.pop("bias", 0), form.pop("order", 0)
    blocks, width = -(-depth // block), 20
    if form.get("accuracy_level"):
        c.tolerance = 0.02  # Each level only permits a loss, and kernels differ in taking it.
    if order and zeros == "packed":
        c.refusal = "g_idx"
    offsets = {
        "": None,
        "packed": c.levels(U8, width, -(-blocks * bits // 8)),
        "float": c.scales(2 ** (bits - 1), width, blocks, dtype=dtype),
    }[zeros]
    parts = [c.scales(2**-bits, width, blocks, dtype=dtype), offsets]
    return c.end(
        ".MatMulNBits",
        c.input(c.floats(1, rows, depth, dtype=dtype), "bs"),
        c.levels(U8, width, blocks, block * bits // 8),
        *(part.ravel() if flat and part is not None else part for part in parts),
        c.random.permutation(np.arange(depth, dtype=I32) // block) if order else None,
        c.floats(width, dtype=dtype) if bias else None,
        **{"K": depth, "N": width, "bits": bits, "block_size": block, **form},
    )


def weights_only() -> Iterator[Case]:
    sizes = ((64, 32), (40, 16), (300, 128))
    for i, form in enumerate(product((2, 4, 8), ("", "packed"), sizes, (0, 4))):
        bits, zeros, size, level = form
        rows = 1 if i % 5 < 2 else 3
        yield n_bits(bits, zeros, *size, accuracy_level=level, flat=i % 3, bias=i % 4, rows=rows)
    for size, dtype in product(sizes, (F32, F16)):
        yield n_bits(4, "float", *size, dtype=dtype)
    for bits, level in product((4, 8), range(5)):
        yield n_bits(bits, "packed", 96, 32, dtype=F16, accuracy_level=level, bias=1)
    for zeros in ("", "packed", "float"):
        yield n_bits(4, zeros, 96, 32, order=1)
    yield n_bits(4, "", 96, 32, order=1, accuracy_level=4, dtype=F16, bias=1)
    yield n_bits(4, "float", 40, 16, order=1)
    yield n_bits(4, "packed", 600, 256, accuracy_level=4, rows=17)
    yield n_bits(4, "float", 64, 32, accuracy_level=4)
    yield n_bits(2, "float", 64, 32)
    tables = [(U8, bits, 0, 1) for bits in (2, 4, 8)]
    tables += [(dtype, 4, *axes) for dtype in (I4, U4) for axes in ((0, 1), (1, 0), (0, 0))]
    for i, (table, zero, length) in enumerate(product(tables, (0, 1), (32, 40))):
        dtype, bits, along, across = table
        c = Case("GatherBlockQuantized", table=table, zero=zero, length=length)
        blocks, each = -(-length // 16), 8 // bits if dtype == U8 else 1
        data, steps, offsets = (
            (7, n) if across else (n, 7) for n in (length // each, blocks, -(-blocks // each))
        )
        yield c.end(
            ".GatherBlockQuantized",
            c.levels(dtype, *data),
            c.input(c.integers(-7, 7, 2, 3, dtype=I64 if i % 2 else I32), "bs"),
            c.scales(0.1, *steps, dtype=F32 if i % 3 else F16),
            c.levels(dtype, *offsets) if zero else None,
            bits=bits,
            block_size=16,
            gather_axis=along,
            quantize_axis=across,
        )
    for along, across, rank in product((0, 1, -1), (0, 1, -1), (0, 2)):
        c = Case("GatherBlockQuantized", along=along, across=across, indices=rank)
        sizes_of_steps = [18, 18, 18]
        sizes_of_steps[across] = 2
        yield c.end(
            ".GatherBlockQuantized",
            c.levels(I4, 18, 18, 18),
            c.input(c.integers(0, 18, *(2, 3)[:rank])),
            c.scales(0.1, *sizes_of_steps),
            c.levels(I4, *sizes_of_steps),
            block_size=16,
            gather_axis=along,
            quantize_axis=across,
        )
    for dtype, zero, size, real in product((I4, U4, I8), (0, 1), sizes[:2], (F32, F16)):
        c = Case("Blocked", dtype=dtype, zero=zero, size=size, real=real)
        shape = (-(-size[0] // size[1]), 20)
        parts = [c.levels(dtype, size[0], 20), c.scales(0.05, *shape, dtype=real)]
        parts += [c.levels(dtype, *shape)] if zero else []
        w = c.op("DequantizeLinear", *parts, axis=0, block_size=size[1])
        yield c.end("MatMul", c.input(c.floats(2, 3, size[0], dtype=real), "bs"), w)


# The op, the shapes of its input, weights and result, the weights' axis of channels, attributes.
Layer = tuple[str, tuple[int, ...], tuple[int, ...], tuple[int, ...], int, dict[str, Any]]
LAYERS: list[Layer] = [
    ("MatMul", (2, 3, 24), (24, 20), (2, 3, 20), 1, {}),
    ("Conv", (2, 6, 5, 5), (20, 6, 3, 3), (2, 20, 5, 5), 0, {"pads": [1, 1, 1, 1]}),
    ("Conv", (2, 20, 6, 6), (20, 1, 3, 3), (2, 20, 2, 2), 0, {"group": 20, "strides": [2, 2]}),
    ("Conv", (2, 6, 9), (20, 3, 3), (2, 20, 5), 0, {"group": 2, "dilations": [2]}),
    ("Gemm", (5, 24), (20, 24), (5, 20), 0, {"transB": 1}),
]


def qdq(layer: Layer, left: str, right: str, each: int, tail: str) -> Case:
    op, x_shape, w_shape, y_shape, axis, attrs = layer
    c = Case("QDQ", kind=op, w=w_shape, left=left, right=right, each=each, tail=tail)
    step, w = c.scales(0.02), weights(c, right, w_shape, each)
    x = c.op("DequantizeLinear", c.input(c.levels(left, *x_shape), "b"), step, c.zeros(left))
    bias = None
    if tail:
        bias = c.op("DequantizeLinear", c.integers(-9000, 9000, 20, dtype=I32), step * w[1], axis=0)
    y = c.op(op, x, c.op("DequantizeLinear", *w, axis=axis), None if axis else bias, **attrs)
    if axis and bias:
        y = c.op("Add", y, bias)
    if tail == "residual":
        y = c.op("Add", y, c.op("DequantizeLinear", *fed(c, left, *y_shape)))
    if tail:
        y = c.op("Clip", y, np.array(0, F32), np.array(2, F32)) if each else c.op("Relu", y)
    return c.end("QuantizeLinear", y, *grid(c, left, 0.03))


def standard_layers() -> Iterator[Case]:
    for layer, pair, each, tail in product(LAYERS, PAIRS, (0, 20), ("", "bias", "residual")):
        yield qdq(layer, *pair, each, tail)
    for layer, (left, right), each in product(LAYERS[:4], PAIRS, (0, 20)):
        op, x_shape, w_shape, _, axis, attrs = layer
        c = Case("QLinear", kind=op, w=w_shape, left=left, right=right, each=each)
        operands = [*fed(c, left, *x_shape), *weights(c, right, w_shape, each)]
        bias = c.integers(-9000, 9000, 20, dtype=I32) if op == "Conv" and each else None
        yield c.end(f"QLinear{op}", *operands, *grid(c, left, 0.03), bias, **attrs)
    for layer, right, each in product(LAYERS[:4], BYTES, (0, 20)):
        op, x_shape, w_shape, _, axis, attrs = layer
        c = Case("Integer", kind=op, w=w_shape, right=right, each=each)
        x, scale, zero = c.op_results("DynamicQuantizeLinear", 3, c.input(c.floats(*x_shape), "b"))
        w, w_scale, w_zero = weights(c, right, w_shape, each)
        channels = [-1] + [1] * (len(w_shape) - 2)
        sums = c.op(f"{op}Integer", x, w, zero, w_zero if axis else w_zero.flat[0], **attrs)
        step = c.op("Mul", scale, w_scale.reshape(channels) if each else w_scale)
        y = c.op("Mul", c.op("Cast", sums, to=1), step)
        yield c.end("Relu", c.op("Add", y, c.floats(20).reshape(channels)))


def cases() -> Iterator[Case]:
    for group in (on_levels, integer_products, weights_only, standard_layers):
        yield from group()
