"""A graph and its weights."""

from __future__ import annotations

import os
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakValueDictionary

from . import _core
from ._arguments import sizes, whole
from ._arrays import Arrays, unflatten
from ._mapped import MappedFile
from ._program import Program

if TYPE_CHECKING:
    import onnx

PathLike: TypeAlias = str | os.PathLike[str]
ModelLike: TypeAlias = "Model | onnx.ModelProto | bytes | PathLike"


@dataclass(frozen=True)
class Port:
    """An input or an output of a model."""

    name: str
    dtype: str
    """As in a rule: "f32"."""
    shape: tuple[int | str, ...] | None
    """A dim that is not fixed is a name, or a formula. None if even the rank is unknown."""
    has_default: bool


@dataclass(frozen=True)
class Pruned:
    model: Model
    pruned: list[str]
    left: dict[str, str]
    """Why each other weight tensor was left as it is."""


def _port(name: str, dtype: str, dims: list[str] | None, has_default: bool) -> Port:
    shape = None if dims is None else tuple(int(d) if d.isdecimal() else d for d in dims)
    return Port(name, dtype, shape, has_default)


class Model:
    """A graph and its weights. It never changes, and threads may share it."""

    def __init__(
        self,
        native: _core.Model,
        programs: tuple[Program, ...] = (),
        files: tuple[MappedFile, ...] = (),
    ) -> None:
        """Use `load` or `from_onnx`."""
        if not isinstance(native, _core.Model):
            raise _core.Error("make a Model with Model.load(path) or Model.from_onnx(proto)")
        self._unchecked = native
        self._files = files
        # Foreign ops are defined by these, and are not saved with the graph.
        self._programs = programs
        self._compiled: WeakValueDictionary[object, _core.CompiledModel] = WeakValueDictionary()
        self._compiling = threading.Lock()

    @property
    def _native(self) -> _core.Model:
        for file in self._files:
            file.check()
        return self._unchecked

    @staticmethod
    def load(path: PathLike) -> Model:
        """Reads `.onnx`, or `.json` of ours or Paddle's. A file over 64 MiB stays mapped."""
        return _loaded(*_core.Model.load(path, None))

    @staticmethod
    def from_onnx(proto: onnx.ModelProto | bytes, folder: PathLike = ".") -> Model:
        """Takes a model of any size. External data that it has not loaded is sought in `folder`."""
        if isinstance(proto, bytes):
            return _loaded(*_core.Model.from_pieces([proto], folder))
        import onnx

        from ._protobuf import pieces_of

        if not isinstance(proto, onnx.ModelProto):
            raise _core.Error(f"expected an onnx.ModelProto, found {type(proto).__name__}")
        return _loaded(*_core.Model.from_pieces(pieces_of(proto), folder))

    def save(self, path: PathLike) -> None:
        """Writes the format that the extension names, whole or not at all."""
        self._native.save(path)

    def to_onnx(self) -> onnx.ModelProto:
        """With all its weights, also past the 2 GiB that protobuf can serialise."""
        import onnx

        if (serialised := self._native.to_bytes()) is not None:
            return onnx.ModelProto.FromString(serialised)
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder, "model.onnx"))
            return onnx.load(Path(folder, "model.onnx"))

    @property
    def inputs(self) -> list[Port]:
        return [_port(*port) for port in self._native.inputs()]

    @property
    def outputs(self) -> list[Port]:
        return [_port(*port) for port in self._native.outputs()]

    @property
    def ops(self) -> Counter[str]:
        """How many nodes have each op, subgraphs included."""
        return Counter(self._native.ops())

    @property
    def assumptions(self) -> list[str]:
        """What its rewrites assumed of the input dims, which a session checks."""
        return self._native.assumptions().splitlines()

    def listing(self) -> str:
        """One line a node, for people."""
        return self._native.listing()

    def draw(self, path: PathLike) -> None:
        """Writes `.dot`, or through Graphviz `.svg`, `.png` or `.pdf`."""
        self._native.draw(path)

    def sample_inputs(self, dims: Mapping[str, int] | None = None, seed: int = 0) -> Arrays:
        """Seeded inputs on which it can run. A leading dim is 1, and any other 8, unless given."""
        return unflatten(self._native.sample_inputs(sizes(dims), whole("seed", seed)))

    def extract(self, at: str, depth: int = 3, below: Iterable[str] = ()) -> str:
        """The node `at` and those above it, but for any in `below`, as a rule with a test."""
        leaves = [below] if isinstance(below, str) else list(below)
        return _core.extract(self._native, at, whole("depth", depth, most=1 << 20), leaves)

    def prune(self) -> Pruned:
        """Keeps the two largest of every four weights, for sparse layers. It loses accuracy."""
        native, reasons = self._native.prune()
        pruned = [name for name, reason in reasons.items() if not reason]
        left = {name: reason for name, reason in reasons.items() if reason}
        return Pruned(self._derive(native), pruned, left)

    def _derive(self, native: _core.Model, *programs: Program) -> Model:
        return Model(native, self._programs + programs, self._files)

    def _with_ops(self, program: Program) -> Model:
        return self._derive(self._native.with_ops(program.native), program)

    def _compile(self, *options: Any) -> _core.CompiledModel:
        """The one that other sessions with these options hold, if there are any."""
        with self._compiling:
            compiled = self._compiled.get(options)
            if compiled is None:
                compiled = _core.CompiledModel.compile(self._native, *options)
                self._compiled[options] = compiled
            return compiled

    def __repr__(self) -> str:
        return f"<rwengine.Model of {self.ops.total()} nodes>"

    def __reduce__(self) -> tuple[Callable[..., Model], tuple[object, ...]]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder, "model.json"))
            files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        return _unpickle_model, (files, self._programs)


def _loaded(native: _core.Model, mapped: list[Path]) -> Model:
    return Model(native, files=tuple(map(MappedFile.at, mapped)))


def _unpickle_model(files: dict[str, bytes], programs: tuple[Program, ...]) -> Model:
    # The weights stay mapped once their file is gone.
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents)
        model = Model.load(Path(folder, "model.json"))
    for program in programs:
        model = model._with_ops(program)
    return model


def as_model(given: ModelLike, program: _core.Program | None = None) -> Model:
    """`program` may define ops that a Paddle file needs."""
    if isinstance(given, (str, os.PathLike)):
        return _loaded(*_core.Model.load(given, program))
    return given if isinstance(given, Model) else Model.from_onnx(given)
