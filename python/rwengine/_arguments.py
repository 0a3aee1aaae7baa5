"""Checks of plain arguments, so that a bad one is named."""

import operator
from collections.abc import Mapping

from . import _core


def whole(name: str, number: int, least: int = 0, most: int = (1 << 63) - 1) -> int:
    if not hasattr(number, "__index__") or not least <= number <= most:
        raise _core.Error(f"{name} must be a whole number from {least} to {most}, found {number!r}")
    return operator.index(number)


def sizes(dims: Mapping[str, int] | None) -> dict[str, int]:
    if not isinstance(dims or {}, Mapping):
        raise _core.Error(f"dims must map names to sizes, found {dims!r}")
    return {name: whole(f"dim {name}", size) for name, size in (dims or {}).items()}
