"""The cases of contrib.py for attention and rotary embedding."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tests.peers.contrib_graph import F16, F32, I8, I32, U8, Array, Case, Value

HEADS, SIZE = 4, 16
WIDTH = HEADS * SIZE
MASKS = ("", "ends", "bounds", "keys", "square")


def tables(c: Case, width: int, dtype: str = F32) -> list[Array]:
    angles = c.floats(16, width // 2, spread=3)
    return [np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)]


def rotary() -> Iterator[Case]:
    for rank, start, interleaved, part in product((3, 4), (0, 1), (0, 1), (0, 8)):
        dtype = F16 if start and interleaved else F32
        c = Case("RotaryEmbedding", rank=rank, start=start, interleaved=interleaved, part=part)
        shape, dims = ((2, 3, WIDTH), "bs") if rank == 3 else ((2, HEADS, 3, SIZE), "b.s")
        yield c.end(
            ".RotaryEmbedding",
            c.input(c.floats(*shape, dtype=dtype), dims),
            c.input(np.array([5])) if start else c.input(c.integers(0, 16, 2, 3), "bs"),
            *tables(c, part or SIZE, dtype),
            interleaved=interleaved,
            rotary_embedding_dim=part,
            num_heads=HEADS if part else 0,
        )
    for width, part, scale in ((SIZE, 8, 1.0), (SIZE, 0, 2.0), (SIZE, SIZE, 1.0)):
        c = Case("RotaryEmbedding", table=width, part=part, scale=scale)
        c.refusal = "wider" if 0 < part < width else ""
        operands = [c.input(c.floats(2, 3, WIDTH), "bs"), c.input(c.integers(0, 8, 2, 3), "bs")]
        attrs: dict[str, Any] = {"rotary_embedding_dim": part, "num_heads": HEADS, "scale": scale}
        yield c.end(".RotaryEmbedding", *operands, *tables(c, width), **attrs)


def padding(c: Case, form: str, queries: int, keys: int) -> Value | None:
    offsets = [0, queries, 2 * queries, 0, keys, 2 * keys]
    after_ends = {"ends": [], "bounds": [0, 1], "offsets": offsets}
    if form in after_ends:
        bounds = np.array([keys, keys - 1, *after_ends[form]], I32)
        return c.input(bounds, "b" if form == "ends" else "m")
    if form == "column":
        return c.input(np.array([[1], [0]], I32), "b")
    if not form:
        return None
    mask = c.integers(0, 2, 2, *([queries] if form == "square" else []), keys, dtype=I32)
    mask[..., 0] = 1
    if form == "left":
        mask[0], mask[1] = 1, np.arange(keys) >= 2
    return c.input(mask, "bst" if form == "square" else "bt")


def multi_head(new: int = 3, keys: int = 0, past: int = 0, mask: str = "", **form: Any) -> Case:
    c = Case("MultiHeadAttention", new=new, keys=keys, past=past, mask=mask, **form)
    dtype, value_size = form.pop("dtype", F32), form.pop("value_size", SIZE)
    bias, scores, split = (form.pop(key, None) for key in ("bias", "scores", "split"))
    count, letter = (keys, "k") if keys else (new, "s")
    sizes = (SIZE, value_size)
    return c.end(
        ".MultiHeadAttention",
        c.input(c.floats(2, new, WIDTH, dtype=dtype), "bs"),
        *(
            c.input(c.floats(2, HEADS, count, size, dtype=dtype), "b." + letter)
            if split
            else c.input(c.floats(2, count, HEADS * size, dtype=dtype), "b" + letter)
            for size in sizes
        ),
        c.floats(HEADS * (2 * SIZE + value_size), dtype=dtype) if bias else None,
        padding(c, mask, new, past + count),
        c.input(c.floats(*scores, new, past + count, dtype=dtype), "..st") if scores else None,
        *(c.input(c.floats(2, HEADS, past, n, dtype=dtype), "b.p") for n in sizes if past),
        results=form.pop("results", "xxx" if past else "x"),
        num_heads=HEADS,
        **form,
    )


def multi_heads() -> Iterator[Case]:
    for mask, past, causal in product(("", "ends", "offsets", "keys", "square"), (0, 2), (0, 1)):
        yield multi_head(mask=mask, past=past, unidirectional=causal, bias=past == causal)
    for causal, past, new in product((0, 1), (0, 2), (1, 3)):
        yield multi_head(new, 5, past, unidirectional=causal)
    for scores in ((1, 1), (2, 1), (1, HEADS), (2, HEADS)):
        yield multi_head(scores=scores, mask="keys", scale=0.4)
    for bias, causal in product((0, 1), (0, 1)):
        yield multi_head(keys=5, split=1, bias=bias, unidirectional=causal)
    yield multi_head(1, past=4, mask="keys", unidirectional=1, bias=1)
    yield multi_head(keys=2, unidirectional=1)
    yield multi_head(keys=5, split=1, results="xxx")
    yield multi_head(results="xxx", bias=1)
    yield multi_head(value_size=8, bias=1, keys=5)
    yield multi_head(mask="keys", mask_filter_value=-2.0)
    yield multi_head(mask="keys", mask_filter_value=-2.0, unidirectional=1)
    yield multi_head(mask="left", unidirectional=1)
    yield multi_head(dtype=F16, past=2, mask="keys", unidirectional=1)


def projected(new: int = 3, past: int = 0, mask: str = "", **form: Any) -> Case:
    c = Case("Attention", new=new, past=past, mask=mask, **form)
    width = sum(form.get("qkv_hidden_sizes", [3 * WIDTH]))
    scores = form.pop("scores", None)
    return c.end(
        ".Attention",
        c.input(c.floats(2, new, 24), "bs"),
        c.floats(24, width, spread=0.2),
        c.floats(width),
        padding(c, mask, new, past + new),
        c.input(c.floats(2, 2, HEADS, past, SIZE), ".b.p") if past else None,
        c.input(c.floats(*scores, new, past + new), "..st") if scores else None,
        results=form.pop("results", "xx" if past else "x"),
        num_heads=HEADS,
        **form,
    )


def projections() -> Iterator[Case]:
    for mask, past, causal in product(MASKS, (0, 2), (0, 1)):
        yield projected(mask=mask, past=past, unidirectional=causal)
    yield projected(1, 4, "keys", unidirectional=1)
    yield projected(mask="offsets")
    yield projected(mask="column")
    yield projected(mask="square", mask_filter_value=-2.0, unidirectional=1)
    yield projected(mask="bounds", mask_filter_value=-2.0, unidirectional=1)
    yield projected(qkv_hidden_sizes=[32, 32, 64], unidirectional=1)
    yield projected(results="xx")
    yield projected(scores=(1, HEADS), scale=0.4, mask="ends")
    yield projected(qkv_hidden_sizes=[32, 32, 64], mask="keys")
    yield projected(qkv_hidden_sizes=[32, 32, 32])
    yield projected(mask="keys", mask_filter_value=-2.0)
    yield projected(mask="left", unidirectional=1)
    for i, (dtype, columns, past) in enumerate(product((U8, I8), (0, 1), (0, 2))):
        c = Case("QAttention", dtype=dtype, columns=columns, past=past)
        each = [3 * WIDTH] if columns else []
        yield c.end(
            ".QAttention",
            c.input(c.levels(U8, 2, 3, 24), "bs"),
            c.levels(dtype, 24, 3 * WIDTH, bits=7 if dtype == I8 else 8),
            c.floats(3 * WIDTH),
            c.input(c.scales(0.01)),
            c.scales(0.004, *each),
            padding(c, MASKS[i % 4], 3, past + 3),
            c.input(c.zeros(U8)),
            c.zeros(dtype, *each),
            c.input(c.floats(2, 2, HEADS, past, SIZE), ".b.p") if past else None,
            results="xx" if past else "x",
            num_heads=HEADS,
            unidirectional=int(past > 0),
        )


def grouped(new: int, room: int | None, lengths: list[int], **form: Any) -> Case:
    """`room` is the length of the past cache, and `lengths` count the new tokens too."""
    c = Case("GroupQueryAttention", new=new, room=room, lengths=lengths, **form)
    dtype, shared, size = form.pop("dtype", F32), form.pop("kv", 2), form.pop("size", SIZE)
    packed, turned, places, bias, sink = (
        form.pop(key, 0) for key in ("packed", "turned", "places", "bias", "sink")
    )
    batch, total = len(lengths), max(lengths)
    counts = [HEADS + 2 * shared] if packed else [HEADS, shared, shared]
    parts = [c.input(c.floats(batch, new, n * size, dtype=dtype), "bs") for n in counts]
    # The GenAI builder takes both lengths from the attention mask.
    mask = c.input((np.arange(total) < np.array(lengths)[:, None]).astype(np.int64), "bt")
    last = c.op("Sub", c.op("ReduceSum", mask, np.array([1])), np.array([1]))
    longest = c.op("Gather", c.op("Shape", mask), np.array(1))
    c.end(
        ".GroupQueryAttention",
        *[*parts, None, None][:3],
        *(
            None if room is None else c.input(c.floats(batch, shared, room, size, dtype=dtype), d)
            for d in ("b.p", "b.p")
        ),
        c.op("Cast", last, to=6),
        c.op("Cast", longest, to=6),
        *(tables(c, turned, dtype) if turned else [None, None]),
        c.input(c.integers(0, 12, batch, new), "bs") if places else None,
        c.input(c.floats(batch, bias, new, total, dtype=dtype), "b.st") if bias else None,
        c.floats(HEADS, dtype=dtype) if sink else None,
        results="xxx",
        num_heads=HEADS,
        kv_num_heads=shared,
        do_rotary=int(turned > 0),
        **form,
    )
    if form.get("local_window_size", -1) > 0 and min(lengths) < new:
        # ONNX Runtime's kernels disagree on what padding sees of a window. It must still be finite.
        is_token = (np.arange(new) < np.array(lengths)[:, None]).astype(dtype)
        c.end("Mul", Value(c.outputs.pop(0)), is_token[..., None])
    return c


def groups() -> Iterator[Case]:
    steps: list[tuple[int, int | None, list[int]]] = [
        (4, 0, [4, 4]),
        (4, 0, [4, 2]),
        (1, 5, [6, 6]),
        (1, 5, [6, 3]),
        (3, 4, [7]),
    ]
    forms: list[dict[str, Any]] = [
        {},
        {"packed": 1, "turned": SIZE, "scale": 0.4},
        {"turned": SIZE, "rotary_interleaved": 1, "kv": 1},
        {"turned": SIZE, "places": 1, "kv": HEADS},
        {"turned": SIZE, "size": 2 * SIZE, "packed": 1},
        {"local_window_size": 2},
        {"softcap": 1.5, "bias": 1},
        {"sink": 1, "local_window_size": 3},
        {"smooth_softmax": 1},
        {"bias": HEADS},
        {"dtype": F16, "turned": SIZE, "packed": 1, "softcap": 0.0, "local_window_size": -1},
    ]
    for form, step in product(forms, steps):
        yield grouped(*step, **form)
    yield grouped(4, None, [4, 3])
    yield grouped(1, 0, [1], kv_cache_bit_width=0)
    yield grouped(4, 9, [4, 4], turned=SIZE)
    yield grouped(1, 9, [6, 3], turned=SIZE)
    yield grouped(3, 9, [7], bias=1)
    yield grouped(4, 0, [4], causal=0).refused("causal")
    yield grouped(4, 0, [4], local_window_size=0).refused("window")


def cases() -> Iterator[Case]:
    for group in (rotary, multi_heads, projections, groups):
        yield from group()
