"""These tests run against the installed package; tests/python/check installs it."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import rwengine

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root() -> Path:
    return ROOT


@pytest.fixture(scope="session")
def bert() -> rwengine.Model:
    return rwengine.Model.load(ROOT / "examples/bert/model.json")


@pytest.fixture
def layer() -> onnx.ModelProto:
    """`y = relu(x w)`, where `w` has 0 to 5."""
    text = """<ir_version: 9, opset_import: ["": 17]>
        layer (float[n, 2] x) => (float[n, 3] y) { p = MatMul(x, w) y = Relu(p) }"""
    model = onnx.parser.parse_model(text)
    weights = np.arange(6, dtype=np.float32).reshape(2, 3)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return model
