"""Small Paddle models that each call a few functions of its API."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from tests.peers.paddle_case import Case, Function, Input, floats, ids

Compute = Callable[..., Any]
ROWS, IMAGE, ANY_IMAGE = floats("b", "s", 6), floats("b", 4, 9, 12), floats("b", 4, "h", "w")


def each(module: object, names: str, *inputs: Tensor, **options: object) -> list[Tensor]:
    return [getattr(module, name)(*inputs, **options) for name in names.split()]


def size(x: Tensor, axis: int) -> Tensor:
    """In a lambda, which Paddle does not convert, `x.shape` would give -1."""
    return paddle.shape(x)[axis]


def assignments(x: Tensor) -> list[Tensor]:
    a, b, c, d, e = x + 1, x + 2, x + 3, x + 4, x + 5
    a[:, 0] = 1.5
    b[..., ::2] = x[..., 1::2]
    c[:, -1] = x[:, 0]
    d[:, 1:3, 2:4] = x[0, 0, :2]
    e[x > 0] = 0.5
    return [2 * y for y in (a, b, c, d, e)]


def assignments_by_tensor(x: Tensor, i: Tensor) -> list[Tensor]:
    a, b = x + 1, x[0] + 2
    a[:, i[0]] = 1.0
    b[i[0, :1], i[1, :1]] = x[0, 0, :1]
    return [2 * a, 2 * b]


def padded_lstm(x: Tensor, lengths: Tensor, lstm: nn.LSTM) -> Any:
    return lstm(x, sequence_length=lengths + 1)


def branches(x: Tensor) -> Tensor:
    y = x + 1
    if x.shape[1] > 6:
        y = F.relu(y) * x
    elif x.sum() > 0:
        y = y - 2
    return y


def in_place(x: Tensor) -> Tensor:
    assert x.shape[1] < 100
    y = 2 * x
    y += x
    return 1.5 * F.relu_(y.add_(x).scale_(0.5)).tanh_()


def loop(x: Tensor) -> Tensor:
    total = x[:, 0]
    for step in range(x.shape[1]):
        total = paddle.tanh(total + x[:, step])
    return total


OF_ROWS: dict[str, Compute] = {
    "activations": lambda x: each(
        F,
        "relu relu6 gelu silu swish mish sigmoid tanh hardswish hardsigmoid hardtanh hardshrink "
        "softshrink tanhshrink softplus softsign leaky_relu elu celu selu log_sigmoid "
        "thresholded_relu softmax log_softmax glu normalize",
        3 * x,
    ),
    "activation_options": lambda x: [
        F.gelu(x, approximate=True),
        F.softplus(x, 2, 1),
        F.leaky_relu(x, 0.2),
        F.softmax(x, 1),
        F.log_softmax(x, 0),
        F.elu(x, 0.5),
        F.rrelu(x, training=False),
        F.thresholded_relu(x, 0.5, 2.0),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
        F.normalize(x, p=1, axis=-1),
        paddle.stanh(x),
    ],
    "swiglu": lambda x: [paddle.incubate.nn.functional.swiglu(x, y) for y in (None, x + 1)],
    "unary": lambda x: each(
        paddle,
        "abs neg exp expm1 sin cos tan sinh cosh atan asinh erf floor ceil round trunc sign square "
        "reciprocal isnan isinf isfinite assign zeros_like ones_like numel shape frac",
        x,
    ),
    "unary_positive": lambda x: [
        *each(paddle, "log log2 log10 log1p sqrt rsqrt asin acos atanh logit", F.sigmoid(x)),
        paddle.acosh(x * x + 1.5),
        paddle.round(paddle.floor(x * 8) / 2),
    ],
    "scalars": lambda x: [
        *(2 - x, x / 3, 2 / x, x**2, x**3, 2**x, abs(x) ** 0.5, -x, x % 0.7, x // 0.7),
        paddle.scale(x, 2.0, 1.0, bias_after_scale=False),
        x.clip(-0.5, 0.5),
        x.clip(min=0),
        x.clip(max=x.mean()),
        x * size(x, 1),
        x / size(x, 1) ** 0.5,
        paddle.full_like(x, float("-inf")),
        paddle.nan_to_num(paddle.log(x)),
    ],
    "casts": lambda x: [x.astype(to) for to in ("int32", "int64", "bool", "float64")],
    "reductions": lambda x: [
        y
        for options in ({}, {"axis": 1}, {"axis": [0, -1], "keepdim": True})
        for y in each(paddle, "sum mean max min amax amin prod logsumexp var std", x, **options)
    ],
    "boolean_reductions": lambda x: [
        *each(paddle, "any all sum count_nonzero", x > 0, axis=-1),
        paddle.any(x > 1),
        paddle.sum(x, 1, dtype="float64"),
    ],
    "vector_norms": lambda x: [
        *(paddle.norm(x, p, axis=-1) for p in (0, 1, 2, 3, float("inf"), float("-inf"))),
        paddle.norm(x),
        paddle.norm(x, "fro", axis=[1, 2], keepdim=True),
        F.cosine_similarity(x, x + 1, axis=-1),
    ],
    "ordering": lambda x: [
        *each(paddle, "argmax argmin argsort sort cumsum", x, axis=1),
        *each(paddle, "argmax argmin cumsum", x),
        paddle.argmax(x, -1, keepdim=True, dtype="int32"),
        paddle.argsort(x, descending=True),
        *paddle.topk(x, 3),
        *paddle.topk(x, 2, axis=1, largest=False),
    ],
    "diagonals": lambda x: [paddle.diag(x[0, 0]), paddle.diagonal(x, 1, 1, 2), paddle.trace(x[0])],
    "cumprod": lambda x: paddle.cumprod(x, 2),
    "reshapes": lambda x: [
        x.reshape([0, -1]),
        x.reshape([size(x, 0) * size(x, 1), 2, 3]),
        x.reshape([-1, size(x, 1), 3, 2]),
        x.flatten(),
        x.flatten(1),
        x.flatten(0, 1),
        x.unsqueeze([0, -1]),
        x.unsqueeze([1, 1]),
        x.unsqueeze(1).squeeze([1, 3]),
        x[:1, :1].reshape([1, 1, 6]).squeeze(),
        x.transpose([2, 0, 1]),
        paddle.moveaxis(x, 0, 2),
    ],
    "slices": lambda x: [
        *(x[0], x[:, -1], x[..., 1:4], x[:, 1:-1, 2], x[..., ::2], x[:, ::-1], x[0, 1, 2]),
        *(x[:, None, 1:], x[:, : size(x, 1) // 2], x[:, size(x, 1) - 1], x[..., 4:1:-2]),
        *(x[1, ::2], x[:, -2:], x[:, 1 : size(x, 1) : 2, : size(x, 0)]),
        paddle.slice(x, [1, 2], [1, 0], [100, -1]),
        paddle.flip(x, [0, 2]),
    ],
    "rolls": lambda x: [paddle.roll(x, [1, -2], [1, 2]), paddle.roll(x, 4), paddle.roll(x, 7, 2)],
    "splits": lambda x: [
        *paddle.split(x, 3, axis=-1),
        *paddle.split(x, [1, -1, 2], axis=2),
        *paddle.split(x, [1, -1], axis=1),
        *paddle.unbind(x[..., :2], 2),
        *paddle.unstack(x[..., :3], -1),
    ],
    "joins": lambda x: [
        paddle.concat([x, x + 1], 1),
        paddle.concat([x]),
        paddle.stack([x, 2 * x], -1),
        paddle.stack([x, x, x]),
        paddle.add_n([x, x, x * x]),
    ],
    "repeats": lambda x: [
        x.tile([2, 1]),
        x.tile([2, 1, 1, 2]),
        x[:1].tile([size(x, 0), 1, 1]),
        x[:, :1].expand([-1, 3, -1]),
        x[:, :1].expand([2, size(x, 0), size(x, 1), 6]),
        x[:1, :, :1].expand_as(x),
        paddle.broadcast_to(x[0, 0], paddle.shape(x)),
        paddle.repeat_interleave(x, 2, 1),
        paddle.repeat_interleave(x, 3),
    ],
    "grids": lambda x: [
        *paddle.meshgrid(x[0, 0], x[0, :, 0]),
        *paddle.broadcast_tensors([x[:1], x[:, :1]]),
    ],
    "generators": lambda x: [
        paddle.arange(size(x, 1)),
        paddle.arange(1, size(x, 1), 2, dtype="float32"),
        paddle.arange(0, 1, 0.25) + x[0, 0, 0],
        paddle.zeros([size(x, 0), 3]),
        paddle.ones([2, size(x, 1)], "int64"),
        paddle.full([2, 3], 16777217, "int64"),
        paddle.full([size(x, 1)], x.mean()),
        paddle.to_tensor([[1.5, 2.0], [3.0, 4.0]]) + x[0, 0, 0],
        paddle.to_tensor([1, 2, 3]),
        paddle.to_tensor([True, False]),
        paddle.linspace(0, 1, 6) + x,
        paddle.eye(6) + x[0, 0],
        paddle.eye(size(x, 1)),
        paddle.tril(x),
        paddle.triu(x, 1),
    ],
    "assignments": assignments,
    "branches": branches,
    "loop": loop,
    "in_place": in_place,
    "searches": lambda x: [
        *paddle.kthvalue(x, 2),
        paddle.searchsorted(paddle.sort(x[0, 0]), x),
        paddle.searchsorted(paddle.sort(x), x, out_int32=True, right=True),
        paddle.isclose(x, x.round(), atol=0.2),
    ],
    "geometry": lambda x: [
        paddle.cross(x[..., :3], x[..., 3:], -1),
        paddle.dist(x, x[0], 3),
        paddle.copysign(x, x[0]),
        paddle.linalg.multi_dot([x[0], x[1].t(), x[0]]),
        F.bilinear(x[0], x[1], paddle.tile(x[:1, :1, :], [2, 6, 1]).reshape([2, 6, 6])),
        F.affine_grid(x[:1, 0].reshape([1, 2, 3]), [1, 1, 3, 4]),
        paddle.range(0, 5) + x[0, 0, 0],
    ],
    "parts": lambda x: [
        paddle.crop(x, [1, 2, 3], [0, 1, 1]),
        paddle.index_add(x, paddle.to_tensor([0, 2]), 2, x[..., :2]),
        paddle.repeat_interleave(x, paddle.to_tensor([1, 2, 0, 1, 1, 3]), 2),
    ],
    "choices": lambda x: [
        paddle.where(x > 0, x, 0.1 * x),
        paddle.where(x[:1] > 0, x, 1.0),
        x.masked_fill(x[..., :1] > 0, -1e9),
    ],
    "filters": lambda x: [paddle.nonzero(x > 0), paddle.masked_select(x, x > 0), x[x[..., 0] > 0]],
    "products": lambda x: [
        paddle.matmul(x, x, transpose_y=True),
        paddle.matmul(x, x, transpose_x=True),
        paddle.matmul(x, x[0, 0]),
        paddle.bmm(x, x.transpose([0, 2, 1])),
        paddle.dot(x[0], x[1]),
        paddle.mv(x[0], x[0, 0]),
        paddle.outer(x[0, 0], x[1, 0]),
        paddle.addmm(x[0, :, :1], x[0], x[1].t(), 0.5, 2.0),
        paddle.einsum("bsd,btd->bst", x, x),
        paddle.einsum("bsd->db", x),
    ],
    "row_pads": lambda x: [
        F.pad(x, [0, 0, 1, 2, 3, 0], value=0.5),
        F.pad(x, [1, 2], data_format="NCL"),
        F.pad(x, [2, 1], "reflect", data_format="NLC"),
    ],
    "row_pools": lambda x: [
        *each(F, "max_pool1d avg_pool1d adaptive_avg_pool1d adaptive_max_pool1d", x, 2),
        F.interpolate(x, size=[9], mode="linear", data_format="NCW"),
    ],
    "plain_layer_norm": lambda x: [
        F.layer_norm(x, [6]),
        F.layer_norm(x[:, :2].reshape([0, 2, 6]), [2, 6]),
    ],
}

OF_PAIRS: dict[str, Compute] = {
    "binary": lambda x, y: [
        *each(paddle, "add subtract multiply divide maximum minimum fmax fmin", x, y),
        paddle.atan2(x, x + y),
        *each(paddle, "remainder floor_divide heaviside", x, y),
        paddle.pow(abs(x), y),
        paddle.lerp(x, y, 0.25),
    ],
    "comparisons": lambda x, y: [
        *each(paddle, "equal not_equal less_than less_equal", x.round(), y.round()),
        *each(paddle, "greater_than greater_equal", x.round(), y.round()),
        *each(paddle, "logical_and logical_or logical_xor", x > 0, y > 0),
        *each(paddle, "bitwise_and bitwise_or bitwise_xor", x > 0, y > 0),
        *(~(x > 0), paddle.logical_not(x.round())),
    ],
}

OF_INDICES: dict[str, Compute] = {
    "integers": lambda x, i: [
        *((i - 2) // 2, (i - 2) % 3, i * 2 + 1, -i, i**2, i.sum(1), i.max(), i.clip(1, 2)),
        *(
            i & (i + 1),
            i | (i + 4),
            ~i,
            i.astype("int32").sum(),
            i.astype("int32") * 3,
            i * 0.5,
            abs(i - 1),
        ),
        F.one_hot(i, 4),
        F.embedding(i, x[0, 0].reshape([3, 2]), padding_idx=1),
    ],
    "gathers": lambda x, i: [
        paddle.gather(x, i[0], 2),
        paddle.gather(x, i[0, :, None].reshape([-1, 1]), 1),
        paddle.index_select(x, i[0], 1),
        paddle.take_along_axis(x, i.unsqueeze(-1), 2),
        paddle.gather_nd(x[0], i[:, :2]),
        paddle.index_sample(x[:, 0], i),
    ],
    "index_by_tensor": lambda x, i: [x[0][i], x[:, i[0]], x[0][i, i], x[..., i[0]], x[:, [0, 2]]],
    "last_tokens": lambda x, i: x[paddle.arange(size(x, 0)), i[:, 0]],
    "losses": lambda x, i: [
        F.cross_entropy(x[0], i[0]),
        F.cross_entropy(x, i, ignore_index=1, reduction="none"),
        F.cross_entropy(x[0], F.softmax(x[1]), soft_label=True),
    ],
    "lengths": lambda x, i: [
        F.sequence_mask(i[0], 4),
        F.sequence_mask(i[0] + 1, dtype="float32"),
        -x,
    ],
    "assign_by_tensor": assignments_by_tensor,
    "scatters": lambda x, i: [
        paddle.put_along_axis(x, i.unsqueeze(-1), 2.0, 2),
        paddle.put_along_axis(x, i.unsqueeze(-1), x[..., :1], 2, "add"),
        paddle.scatter(x[0], i[0, :1], x[1, :1]),
        paddle.scatter(x[0], i[0], x[1], overwrite=False),
        paddle.scatter_nd_add(x[0], i[0].unsqueeze(-1), x[1]),
    ],
}

OF_IMAGES: dict[str, Compute] = {
    "pools": lambda x: [
        y
        for options in (
            {"kernel_size": 2},
            {"kernel_size": 3, "stride": 2, "padding": 1},
            {"kernel_size": 3, "stride": 2, "ceil_mode": True},
            {"kernel_size": 2, "ceil_mode": True},
            {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True},
            {"kernel_size": [3, 2], "stride": 2, "padding": "SAME"},
            {"kernel_size": 3, "padding": "VALID"},
            {"kernel_size": 3, "padding": [1, 0, 2, 1]},
            {"kernel_size": 2, "data_format": "NHWC"},
        )
        for y in each(F, "max_pool2d avg_pool2d", x, **options)
    ],
    "inclusive_pools": lambda x: [
        F.avg_pool2d(x, 3, 2, 1, exclusive=False),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False),
    ],
    "pool_places": lambda x: F.max_pool2d(x, 3, 2, 1, return_mask=True),
    "adaptive_pools": lambda x: [
        y
        for size in (1, 3, [2, 5], 13)
        for y in each(F, "adaptive_avg_pool2d adaptive_max_pool2d", x, size)
    ],
    "pads": lambda x: [
        *(
            F.pad(x, [1, 2, 0, 3], mode)
            for mode in ("constant", "reflect", "replicate", "circular")
        ),
        F.pad(x, [1, 0, 2, 1], value=2.0, data_format="NHWC"),
    ],
    "resizes": lambda x: [
        F.interpolate(x, mode=mode, align_corners=corners, **size)
        for mode, corners in [("nearest", False)]
        + [(mode, corners) for mode in ("bilinear", "bicubic") for corners in (False, True)]
        for size in ({"scale_factor": 2}, {"size": [5, 14]}, {"scale_factor": [1.5, 0.5]})
    ],
    "resize_options": lambda x: [
        F.interpolate(x, size=[7, 7], mode="bilinear", align_mode=1),
        F.interpolate(x[:, :, ::2], size=[size(x, 2), size(x, 3)], mode="bilinear"),
        F.interpolate(x[:, :, ::2], size=paddle.shape(x)[2:]),
        F.interpolate(x, scale_factor=2, data_format="NHWC"),
        F.interpolate(x, size=[3, 4], mode="area"),
        *(F.interpolate(x, [1, 1], mode=mode) for mode in ("nearest", "bilinear")),
        F.interpolate(x, [1, 5], mode="bilinear", align_corners=True),
    ],
    "shuffles": lambda x: [
        F.pixel_shuffle(x, 2),
        F.channel_shuffle(x, 2),
        F.maxout(x, 2),
    ],
    "patches": lambda x: [F.unfold(x, 3, paddings=1), F.unfold(x, [2, 3], 2, dilations=[2, 1])],
    "grid_sample": lambda x: [
        F.grid_sample(x, x[:, :2].transpose([0, 2, 3, 1]), mode, padding, corners)
        for mode, padding, corners in (("bilinear", "zeros", True), ("nearest", "border", False))
    ],
}

LAYERS: dict[str, tuple[Input, Callable[[], list[nn.Layer]]]] = {
    "convolutions": (
        ANY_IMAGE,
        lambda: [
            nn.Conv2D(4, 6, 3, stride=2, padding=1, groups=2),
            nn.Conv2D(4, 4, 3, padding="SAME", stride=2, groups=4),
            nn.Conv2D(4, 2, [1, 3], padding=[0, 1, 2, 0], dilation=2),
            nn.Conv2D(4, 2, 3, padding="VALID", bias_attr=False),
            nn.Conv2D(4, 2, 3, padding=1, padding_mode="reflect"),
            nn.Conv2DTranspose(4, 2, 3, stride=2, padding=1, output_padding=1),
            nn.Conv2DTranspose(4, 4, 2, stride=2, groups=4),
            nn.Conv2DTranspose(4, 2, 3, stride=2, padding="VALID", dilation=2),
        ],
    ),
    "image_norms": (
        ANY_IMAGE,
        lambda: [
            *(nn.BatchNorm2D(4), nn.BatchNorm(4, act="relu"), nn.InstanceNorm2D(4)),
            *(nn.GroupNorm(2, 4), nn.PReLU(), nn.PReLU(4)),
            nn.GroupNorm(2, 4, weight_attr=False, bias_attr=False),
            nn.InstanceNorm2D(4, weight_attr=False, bias_attr=False),
            nn.BatchNorm2D(4, weight_attr=False, bias_attr=False),
        ],
    ),
    "channels_last": (
        floats("b", 7, 8, 4),
        lambda: [
            nn.Conv2D(4, 6, 3, padding=1, data_format="NHWC"),
            nn.Conv2DTranspose(4, 2, 2, stride=2, data_format="NHWC"),
            nn.BatchNorm2D(4, data_format="NHWC"),
            nn.GroupNorm(2, 4, data_format="NHWC"),
            nn.AdaptiveAvgPool2D(1, data_format="NHWC"),
            nn.PReLU(4, data_format="NHWC"),
            nn.PixelShuffle(2, data_format="NHWC"),
            nn.LayerNorm([8, 4]),
        ],
    ),
    "fixed_images": (
        floats("b", 4, 6, 8),
        lambda: [
            nn.PixelUnshuffle(2),
            nn.LocalResponseNorm(3),
            nn.Conv2DTranspose(4, 2, 3, 2, "SAME"),
        ],
    ),
    "sequences": (
        floats("b", 4, "s"),
        lambda: [nn.Conv1D(4, 2, 3, padding=1), nn.Conv1DTranspose(4, 2, 3), nn.BatchNorm1D(4)],
    ),
    "volumes": (
        floats("b", 2, 4, 6, 6),
        lambda: [
            *(nn.Conv3D(2, 3, 3, padding=1), nn.Conv3DTranspose(2, 3, 2, 2), nn.BatchNorm3D(2)),
            *(nn.MaxPool3D(2), nn.AvgPool3D(2), nn.AdaptiveAvgPool3D(2), nn.AdaptiveMaxPool3D(1)),
            nn.Pad3D([1, 0, 2, 1, 0, 1]),
            nn.Upsample(scale_factor=2, mode="trilinear", data_format="NCDHW"),
        ],
    ),
    "fold": (
        floats(2, 8, 6),
        lambda: [nn.Fold([3, 4], 2), nn.Fold([3, 5], 2, paddings=1, strides=2)],
    ),
    "vectors": (floats("b", 6), lambda: [nn.BatchNorm1D(6), nn.Linear(6, 3), nn.LayerNorm(6)]),
    "lstm": (ROWS, lambda: [nn.LSTM(6, 4), nn.LSTM(6, 4, 2, "bidirect")]),
    "gru": (ROWS, lambda: [nn.GRU(6, 4, 2), nn.GRU(6, 4, direction="bidirect")]),
    "simple_rnn": (ROWS, lambda: [nn.SimpleRNN(6, 4), nn.SimpleRNN(6, 4, activation="relu")]),
}


def through_each(x: Tensor, *layers: nn.Layer) -> list[Tensor]:
    return [layer(x) for layer in layers]


def side_by_side(layers: Callable[[], list[nn.Layer]]) -> nn.Layer:
    return Function(through_each, *layers())


def attention(q: Tensor, k: Tensor, mask: Tensor) -> list[Tensor]:
    attend = partial(F.scaled_dot_product_attention, training=False)
    return [attend(q, k, k + 1), attend(q, k - 1, k, mask), attend(q, q, q, is_causal=True)]


def cases() -> Iterator[Case]:
    tables: list[tuple[dict[str, Compute], str, list[Input]]] = [
        (OF_ROWS, "", [ROWS]),
        (OF_PAIRS, "", [ROWS, floats("s", 1)]),
        (OF_INDICES, "", [ROWS, ids(3, "b", "s")]),
        (OF_IMAGES, "", [IMAGE]),
        (OF_IMAGES, "_any_size", [ANY_IMAGE]),
    ]
    for table, suffix, inputs in tables:
        for name, compute in table.items():
            yield Case(f"op_{name}{suffix}", partial(Function, compute), inputs)
    for name, (given, layers) in LAYERS.items():
        yield Case(f"op_{name}", partial(side_by_side, layers), [given])
    heads = [floats("b", "s", 2, 8), floats("b", "t", 2, 8), floats("b", 1, "s", "t")]
    bidirectional = nn.LSTM(6, 4, direction="bidirect")
    yield Case("op_padded_lstm", partial(Function, padded_lstm, bidirectional), [ROWS, ids(5, "b")])
    yield Case("op_attention", partial(Function, attention), heads, {"rw.Attention": 3})
