"""NumPy arrays, as the flat tensors that the extension takes and gives."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import Error

Arrays: TypeAlias = dict[str, NDArray[Any]]
Flat: TypeAlias = list[tuple[str, int, list[int], NDArray[np.uint8]]]

# ONNX's numbers for the element types that take whole bytes.
_CODES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e4m3fnuz": 18,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 20,
}


@cache
def _code_of(dtype: np.dtype[Any]) -> int | None:
    return _CODES.get(dtype.name)


@cache
def _dtype_of(code: int) -> np.dtype[Any] | None:
    name = next((name for name, known in _CODES.items() if known == code), None)
    return None if name is None else np.dtype(getattr(ml_dtypes, name, name))


def flatten(arrays: Mapping[str, ArrayLike]) -> Flat:
    """Copies only an array that is not dense, aligned and in this machine's byte order."""
    if not isinstance(arrays, Mapping):
        raise Error(f"inputs go by name, in a dict; found {type(arrays).__name__}")
    flat = []
    for name, value in arrays.items():
        try:
            array = np.asarray(value)
        except (TypeError, ValueError) as problem:
            raise Error(f"input {name!r} is no array: {problem}") from None
        code = _code_of(array.dtype)
        if code is None:
            raise Error(f"input {name!r} has elements of type {array.dtype}, which cannot be run")
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            array = np.array(array, array.dtype.newbyteorder("="), order="C")
        flat.append((str(name), code, list(array.shape), array.reshape(-1).view(np.uint8)))
    return flat


def unflatten(flat: Flat) -> Arrays:
    arrays = {}
    for name, code, shape, data in flat:
        dtype = _dtype_of(code)
        if dtype is None:
            raise Error(f"'{name}' has elements that NumPy cannot hold; Cast them in the model")
        arrays[name] = data.view(dtype).reshape(shape)
    return arrays
