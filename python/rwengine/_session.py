"""Running a model."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from . import _core
from ._arguments import whole
from ._arrays import Arrays, flatten, unflatten
from ._model import ModelLike, as_model


@dataclass(frozen=True)
class KernelCall:
    op: str
    node: str
    kernel: str
    seconds: float
    flops: float


class Session:
    """The memory in which a model runs. Calls from several threads take turns.

    Sessions of one `Model` with the same device, threads, precision and matmul share its packed
    weights, and run in parallel.

    `carry` maps outputs to inputs. A carried output is not returned: it is kept, and is that input
    in a later run that leaves the input out. So give the input in the first run, and after `reset`.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        threads: int = 0,
        carry: Mapping[str, str] | None = None,
        device: Literal["cpu", "cuda", "reference"] = "cpu",
        precision: Literal["f32", "bf16", "tf32"] = "f32",
        matmul: Literal["packed", "openblas"] = "packed",
    ) -> None:
        if not isinstance(carry or {}, Mapping):
            raise _core.Error(f"carry must map outputs to inputs, found {carry!r}")
        threads = whole("threads", threads, most=(1 << 31) - 1)
        self.model = as_model(model)
        self._compiled = self.model._compile(device, threads, precision, matmul)
        self._native = _core.Session(self._compiled, dict(carry or {}))
        self._turn = threading.Lock()

    @property
    def notices(self) -> list[str]:
        """What you should hear of, such as a kernel that was passed over."""
        return self._compiled.notices()

    def run(self, inputs: Mapping[str, ArrayLike]) -> Arrays:
        """New arrays, by name. After an error, the session carries what it did before."""
        given = flatten(inputs)
        with self._turn:
            outputs, _ = self._native.run(self.model._native, given, False)
        return unflatten(outputs)

    def profile(self, inputs: Mapping[str, ArrayLike]) -> list[KernelCall]:
        """Runs once, and gives each call of a kernel."""
        given = flatten(inputs)
        with self._turn:
            _, calls = self._native.run(self.model._native, given, True)
        return [KernelCall(*call) for call in calls]

    def reset(self) -> None:
        """Forgets what it carries."""
        with self._turn:
            self._native.reset()
