"""Whole Paddle models: ERNIE, a Llama-style decoder, nn.Transformer and paddle.vision."""

from collections.abc import Iterator
from functools import partial

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn
from paddle.vision import models

from tests.peers.paddle_case import Case, Function, Input, floats, ids

WORDS = 50


class Ernie(nn.Layer):
    """Word, position and token type embeddings, an encoder and a pooler. Word 0 is padding."""

    def __init__(
        self, words: int = WORDS, width: int = 32, heads: int = 4, layers: int = 2
    ) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width, padding_idx=0)
        self.positions, self.types = nn.Embedding(min(words, 512), width), nn.Embedding(4, width)
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(0.1)
        layer = nn.TransformerEncoderLayer(width, heads, 4 * width, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, layers)
        self.pooler = nn.Linear(width, width)

    def forward(self, words: Tensor, types: Tensor) -> tuple[Tensor, Tensor]:
        mask = paddle.unsqueeze((words == 0).astype("float32") * -1e4, axis=[1, 2])
        ones = paddle.ones_like(words)
        positions = paddle.cumsum(ones, axis=1) - ones
        x = self.words(words) + self.positions(positions) + self.types(types)
        x = self.encoder(self.dropout(self.norm(x)), mask)
        return x, paddle.tanh(self.pooler(x[:, 0]))


class RmsNorm(nn.Layer):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = self.create_parameter([width], default_initializer=nn.initializer.Constant(1))

    def forward(self, x: Tensor) -> Tensor:
        variance = x.astype("float32").pow(2).mean(-1, keepdim=True)
        return paddle.rsqrt(variance + 1e-6) * x * self.weight


class LlamaLayer(nn.Layer):
    """`style` chooses among the ways in which such models are written."""

    def __init__(self, width: int, heads: int, groups: int, style: str) -> None:
        super().__init__()
        self.heads, self.groups, self.size, self.style = heads, groups, width // heads, style
        linear = partial(nn.Linear, bias_attr=False)
        self.q, self.out = linear(width, width), linear(width, width)
        self.k, self.v = linear(width, groups * self.size), linear(width, groups * self.size)
        self.gate, self.up = linear(width, 2 * width), linear(width, 2 * width)
        self.down = linear(2 * width, width)
        self.first_norm, self.second_norm = RmsNorm(width), RmsNorm(width)

    def rotate(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        if self.style == "complex":
            real, imaginary = x.reshape([0, 0, 0, -1, 2]).unbind(-1)
            cos, sin = cos[..., : self.size // 2], sin[..., : self.size // 2]
            parts = [real * cos - imaginary * sin, real * sin + imaginary * cos]
            return paddle.stack(parts, axis=-1).flatten(3)
        if self.style == "pairs":
            pairs = x.reshape([0, 0, 0, -1, 2])
            return x * cos + paddle.stack([-pairs[..., 1], pairs[..., 0]], axis=-1).flatten(3) * sin
        if self.style == "library":
            low, high = paddle.chunk(x, 2, axis=-1)
        else:
            low, high = x[..., : self.size // 2], x[..., self.size // 2 :]
        return x * cos + paddle.concat([-high, low], axis=-1) * sin

    def repeat(self, x: Tensor) -> Tensor:
        times = self.heads // self.groups
        if self.style == "library":
            return paddle.repeat_interleave(x, times, axis=2)
        tiled = x.unsqueeze(-2).tile([1, 1, 1, times, 1])
        return tiled.reshape([x.shape[0], x.shape[1], self.heads, self.size])

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        if self.style == "library":
            return F.scaled_dot_product_attention(q, k, v, is_causal=True, training=False)
        length = q.shape[1]
        q, k, v = (x.transpose([0, 2, 1, 3]) for x in (q, k, v))
        scores = paddle.matmul(q / self.size**0.5, k.transpose([0, 1, 3, 2]))
        if self.style == "table":
            seen = paddle.tril(paddle.ones([length, length], dtype="bool"))
            mask = paddle.where(seen[None, None], 0.0, paddle.finfo(paddle.float32).min)
        else:
            mask = paddle.triu(paddle.full([length, length], float("-inf")), diagonal=1)
        weights = F.softmax(scores + mask.astype("float32"), axis=-1, dtype="float32")
        return paddle.matmul(weights, v).transpose([0, 2, 1, 3])

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        h = self.first_norm(x)
        q = self.rotate(self.q(h).reshape([0, 0, self.heads, self.size]), cos, sin)
        k = self.rotate(self.k(h).reshape([0, 0, self.groups, self.size]), cos, sin)
        v = self.v(h).reshape([0, 0, self.groups, self.size])
        heads = self.attend(q, self.repeat(k), self.repeat(v))
        x = x + self.out(heads.reshape([x.shape[0], x.shape[1], self.heads * self.size]))
        h = self.second_norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Llama(nn.Layer):
    def __init__(self, style: str, width: int = 32, heads: int = 4, layers: int = 2) -> None:
        super().__init__()
        self.style, size = style, width // heads
        self.words, self.norm = nn.Embedding(WORDS, width), RmsNorm(width)
        self.layers = nn.LayerList([LlamaLayer(width, heads, 2, style) for _ in range(layers)])
        self.register_buffer("rates", 1e4 ** -(paddle.arange(0, size, 2, dtype="float32") / size))
        self.register_buffer("cos", self.angles(64).cos())
        self.register_buffer("sin", self.angles(64).sin())

    def angles(self, length: int | Tensor) -> Tensor:
        half = paddle.einsum("i,j->ij", paddle.arange(length, dtype="float32"), self.rates)
        return paddle.concat([half, half], axis=-1)[None, :, None, :]

    def forward(self, words: Tensor) -> Tensor:
        length = words.shape[1]
        if self.style == "computed":
            cos, sin = self.angles(length).cos(), self.angles(length).sin()
        else:
            cos, sin = self.cos[:, :length], self.sin[:, :length]
        x = self.words(words)
        for layer in self.layers:
            x = layer(x, cos, sin)
        return paddle.matmul(self.norm(x), self.words.weight, transpose_y=True)


class CachedAttention(nn.Layer):
    """One step of a decoder, with positions and a cache of `[B, T, H, D]`."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(32, 96), nn.Linear(32, 32)
        angles = paddle.outer(paddle.arange(64, dtype="float32"), paddle.rand([8]))
        self.cos, self.sin = angles.cos(), angles.sin()

    def rotate(self, x: Tensor, positions: Tensor) -> Tensor:
        turned = paddle.stack([-x[..., 1::2], x[..., 0::2]], axis=-1).flatten(-2)
        return x * self.cos[positions].unsqueeze(2) + turned * self.sin[positions].unsqueeze(2)

    def forward(self, x: Tensor, positions: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
        batch, length, _ = x.shape
        q, k, v = paddle.split(self.qkv(x).reshape([batch, length, 4, 24]), 3, axis=-1)
        keys = paddle.concat([keys, self.rotate(k, positions)], axis=1)
        values = paddle.concat([values, v], axis=1)
        q, k, v = (t.transpose([0, 2, 1, 3]) for t in (self.rotate(q, positions), keys, values))
        total = keys.shape[1]
        seen = paddle.arange(total)[None, :] <= paddle.arange(total - length, total)[:, None]
        scores = paddle.matmul(q, k, transpose_y=True) * 8**-0.5
        scores = paddle.where(seen, scores, paddle.full_like(scores, -1e9))
        heads = paddle.matmul(F.softmax(scores), v).transpose([0, 2, 1, 3])
        return [self.out(heads.reshape([batch, length, -1])), keys, values]


class Vit(nn.Layer):
    """A vision transformer of one block."""

    def __init__(self) -> None:
        super().__init__()
        self.patches, self.norm = nn.Conv2D(3, 32, 4, 4), nn.LayerNorm(32)
        self.token = self.create_parameter([1, 1, 32])
        self.positions = self.create_parameter([1, 10, 32])
        self.qkv, self.head = nn.Linear(32, 96), nn.Linear(32, 10)

    def forward(self, image: Tensor) -> Tensor:
        x = self.patches(image).flatten(2).transpose([0, 2, 1])
        x = paddle.concat([self.token.expand([image.shape[0], -1, -1]), x], 1) + self.positions
        qkv = self.qkv(self.norm(x)).reshape([-1, 10, 3, 4, 8]).transpose([2, 0, 3, 1, 4])
        weights = F.softmax(qkv[0].matmul(qkv[1].transpose([0, 1, 3, 2])) * 8**-0.5, axis=-1)
        x = x + weights.matmul(qkv[2]).transpose([0, 2, 1, 3]).reshape([-1, 10, 32])
        return self.head(x[:, 0])


def attend_to_some(x: Tensor, keep: Tensor, attention: nn.MultiHeadAttention) -> Tensor:
    # A row with no key would be left to the rounding of its large fill.
    first = paddle.arange(x.shape[1]) == 0
    return attention(x, attn_mask=paddle.logical_or(keep, first)[:, None, None, :])


def normalise(x: Tensor) -> Tensor:
    return (x - x.mean(-1, keepdim=True)) / (x.var(-1, False, keepdim=True) + 1e-5).sqrt()


def in_doubles() -> nn.Layer:
    return nn.Sequential(nn.Linear(6, 4), nn.LayerNorm(4), nn.Tanh()).to(dtype="float64")


def translate(source: Tensor, target: Tensor, model: nn.Transformer) -> Tensor:
    return model(source, target, tgt_mask=model.generate_square_subsequent_mask(target.shape[1]))


def transformer(**options: object) -> nn.Layer:
    return nn.Transformer(32, 4, 2, 2, 64, **options)


# One of each family, with the side of the least image that it takes.
CLASSIFIERS = {
    "alexnet": 224,
    "densenet121": 32,
    "googlenet": 224,
    "inception_v3": 75,
    "mobilenet_v1": 32,
    "mobilenet_v2": 32,
    "mobilenet_v3_small": 32,
    "resnet18": 32,
    "resnext50_32x4d": 32,
    "shufflenet_v2_swish": 32,
    "shufflenet_v2_x0_25": 32,
    "squeezenet1_0": 64,
    "squeezenet1_1": 64,
    "vgg11": 32,
}


def cases() -> Iterator[Case]:
    words, source, target = ids(WORDS, "b", "s"), floats("b", "s", 32), floats("b", "t", 32)
    yield Case("ernie", Ernie, [words, ids(4, "b", "s")], {"rw.Attention": 2, "Softmax": 0})
    for style in ("table", "computed", "library", "complex", "pairs"):
        fused = {"rw.Attention": 2, "Softmax": 0, "Neg": 0, "ReduceMean": 0, "Sigmoid": 0}
        yield Case(f"llama_{style}", partial(Llama, style), [words], fused | {"Sub": 0})
    six = {"rw.Attention": 6, "Softmax": 0}
    yield Case("transformer", transformer, [source, target], six)
    masks = [floats("b", 1, "s", "s"), floats("b", 4, "t", "t"), floats("b", 1, "t", "s")]
    yield Case("transformer_masks", transformer, [source, target, *masks], six)
    yield Case(
        "transformer_causal",
        lambda: Function(translate, transformer(normalize_before=True, activation="gelu")),
        [source, target],
        six,
    )
    one = {"rw.Attention": 1, "Softmax": 0}
    cache = floats("b", "t", 4, 8)
    yield Case("cached", CachedAttention, [source, ids(64, "b", "s"), cache, cache], one)
    yield Case("vit", Vit, [floats("b", 3, 12, 12)], one)
    for heads in (1, 4):
        yield Case(
            f"padded_{heads}",
            partial(Function, attend_to_some, nn.MultiHeadAttention(32, heads)),
            [source, Input(("b", "s"), "bool")],
            one,
        )
    yield Case("norm_by_hand", partial(Function, normalise), [source], {"LayerNormalization": 1})
    yield Case("doubles", in_doubles, [Input(("b", 6), "float64")])
    any_size = partial(models.mobilenet_v3_small, scale=0.25, num_classes=10)
    yield Case(
        "mobilenet_any_size", any_size, [floats("b", 3, "h", "w")], {"BatchNormalization": 0}
    )
    yield Case("lenet", models.LeNet, [floats("b", 1, 28, 28)])
    for name, side in CLASSIFIERS.items():
        build = partial(getattr(models, name), num_classes=10)
        # DenseNet normalises before its convolutions, where nothing can absorb it.
        fused = {} if name.startswith("dense") else {"BatchNormalization": 0}
        yield Case(name, build, [floats("b", 3, side, side)], fused)
