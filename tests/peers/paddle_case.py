"""A Paddle layer with its inputs, and how it is exported and run on Paddle's predictor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import nn

from tests.peers.contrib_graph import Array

# The sizes that a case's named dims take, in its first run and in its second.
SIZES = {"b": (2, 3), "s": (5, 8), "t": (4, 3), "h": (9, 12), "w": (11, 8)}


@dataclass(frozen=True)
class Input:
    """A name among the dims is dynamic. Integers lie under `limit`."""

    dims: tuple[int | str, ...]
    dtype: str = "float32"
    limit: int = 3

    def draw(self, run: int, random: np.random.Generator) -> Array:
        shape = [SIZES[dim][run] if isinstance(dim, str) else dim for dim in self.dims]
        if self.dtype.startswith("float"):
            return np.asarray(random.standard_normal(shape)).astype(self.dtype)
        return random.integers(0, 2 if self.dtype == "bool" else self.limit, shape).astype(
            self.dtype
        )


def floats(*dims: int | str) -> Input:
    return Input(dims)


def ids(limit: int, *dims: int | str) -> Input:
    return Input(dims, "int64", limit)


@dataclass(frozen=True)
class Case:
    name: str
    build: Callable[[], nn.Layer]
    inputs: Sequence[Input]
    # How many nodes of these ops `apply` must leave.
    fused: Mapping[str, int] = field(default_factory=dict)


class Function(nn.Layer):
    """`compute` of the inputs and then `layers`."""

    def __init__(self, compute: Callable[..., Any], *layers: nn.Layer) -> None:
        super().__init__()
        self.compute, self.parts = compute, nn.LayerList(layers)

    def forward(self, x: paddle.Tensor, y: Any = None, z: Any = None) -> Any:
        return self.compute(*[given for given in (x, y, z) if given is not None], *self.parts)


def randomise_vectors(layer: nn.Layer, random: np.random.Generator) -> None:
    """Biases start as zeros and statistics as ones, which would hide a mixed-up operand."""
    for parameter in layer.parameters():
        if parameter.ndim == 1:
            values = parameter.numpy()
            parameter.set_value(
                values + random.uniform(-0.2, 0.2, values.shape).astype(values.dtype)
            )


def save(layer: nn.Layer, inputs: Sequence[Input], stem: Path) -> None:
    layer.eval()
    specs = [
        paddle.static.InputSpec(
            [None if isinstance(dim, str) else dim for dim in given.dims], given.dtype, f"x{place}"
        )
        for place, given in enumerate(inputs)
    ]
    paddle.jit.save(paddle.jit.to_static(layer, specs, full_graph=True), str(stem))


def predictor_for(stem: Path, tuned: bool = False, onednn: bool = False, threads: int = 1) -> Any:
    """Untuned, it runs each op as it is written."""
    config = paddle.inference.Config(f"{stem}.json", f"{stem}.pdiparams")
    config.disable_gpu()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(threads)
    config.switch_ir_optim(tuned)
    if onednn:
        config.enable_mkldnn()
    else:
        config.disable_mkldnn()
    return paddle.inference.create_predictor(config)


def predict(predictor: Any, feed: Mapping[str, Array]) -> dict[str, Array]:
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(feed[name])
    predictor.run()
    names = predictor.get_output_names()
    return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}


def export(case: Case, folder: Path) -> None:
    """Writes the model, and the inputs and the predictor's outputs of two runs."""
    paddle.seed(0)
    random = np.random.default_rng(0)
    layer = case.build()
    randomise_vectors(layer, random)
    save(layer, case.inputs, folder / case.name)
    predictor = predictor_for(folder / case.name)
    for run in range(2):
        feed: dict[str, Any] = {f"x{i}": x.draw(run, random) for i, x in enumerate(case.inputs)}
        feed = {name: feed[name] for name in predictor.get_input_names()}
        outputs: dict[str, Any] = predict(predictor, feed)
        np.savez(folder / f"{case.name}.inputs{run}.npz", **feed)
        np.savez(folder / f"{case.name}.outputs{run}.npz", **outputs)
