"""Loaded rule files, which pickle as their text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from . import _core


@dataclass(frozen=True)
class Program:
    native: _core.Program
    # The two that it is the sum of, if it is one. Each may have a file of the same name.
    parts: tuple[Program, ...] = ()

    def __reduce__(self) -> tuple[Callable[..., Program], tuple[object, ...]]:
        if self.parts:
            return combine, self.parts
        return (shipped, ()) if self is shipped() else (_from_sources, self.native.sources())


@cache
def shipped() -> Program:
    return Program(_core.Program.shipped())


def combine(first: Program, second: Program) -> Program:
    return Program(first.native.combine(second.native), (first, second))


def _from_sources(roots: list[str], sources: dict[str, str]) -> Program:
    return Program(_core.Program.from_sources(roots, sources))
