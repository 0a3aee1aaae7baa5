import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
import rwengine
from onnx.reference import ReferenceEvaluator
from rwengine import Model, Session


def parsed(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')


def test_any_layout_goes_in(layer: onnx.ModelProto) -> None:
    session, x = Session(layer), np.array([[1, 2], [3, -4]], np.float32)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(2, 2)
    strided = np.repeat(x, 2, axis=1)[:, ::2]
    for given in (x, np.asfortranarray(x), x.astype(">f4"), misaligned, strided, x.tolist()):
        np.testing.assert_array_equal(session.run({"x": given})["y"], [[6, 9, 12], [0, 0, 0]])
    assert session.run({"x": x[:0]})["y"].shape == (0, 3)


def test_a_dense_array_is_not_copied() -> None:
    session = Session(parsed("g (float[n] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }"))
    x = np.ones(1 << 20, np.float32)
    tracemalloc.start()
    total = session.run({"x": x})["y"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == x.size and total.shape == () and peak < x.nbytes / 10


def test_results_are_their_own() -> None:
    session, x = Session(parsed("g (float[2] x) => (float[2] y) { y = Identity(x) }")), np.ones(2)
    first = session.run({"x": x.astype(np.float32)})["y"]
    session.run({"x": 2 * x})["y"][:] = 7
    del session
    np.testing.assert_array_equal(first, x)


def test_bfloat16() -> None:
    session = Session(parsed("g (bfloat16[2] x) => (bfloat16[2] y) { y = Add(x, x) }"))
    y = session.run({"x": np.array([1.5, -3], ml_dtypes.bfloat16)})["y"]
    assert y.dtype == ml_dtypes.bfloat16 and y.tolist() == [3, -6]


@pytest.mark.parametrize(
    "inputs",
    [{}, {"z": 1}, {"x": np.ones(2)}, {"x": "text"}, {"x": [[1], []]}, {"x": None}, np.ones(2)],
)
def test_bad_inputs(layer: onnx.ModelProto, inputs: Any) -> None:
    session = Session(layer)
    with pytest.raises(rwengine.Error):
        session.run(inputs)
    assert session.run({"x": [[1.0, 0.0]]})["y"].tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("options", [{"threads": -1}, {"device": "tpu"}, {"carry": {"y": "z"}}])
def test_bad_options(layer: onnx.ModelProto, options: Any) -> None:
    with pytest.raises(rwengine.Error):
        Session(layer, **options)


def test_an_lstm_carries_its_state() -> None:
    model = parsed("""
        g (float[t, 1, 2] x, float[1, 12, 2] w, float[1, 12, 3] r,
           float[1, 1, 3] h, float[1, 1, 3] c)
            => (float[t, 1, 1, 3] y, float[1, 1, 3] next_h, float[1, 1, 3] next_c) {
          y, next_h, next_c = LSTM<hidden_size = 3>(x, w, r, , , h, c) }""")
    inputs = Model.from_onnx(model).sample_inputs({"t": 5})
    whole: Any = ReferenceEvaluator(model).run(None, inputs)
    session = Session(model, carry={"next_h": "h", "next_c": "c"})
    for _ in range(2):
        for step, x in enumerate(inputs["x"]):
            given = inputs if step == 0 else {name: inputs[name] for name in "wr"}
            outputs = session.run(given | {"x": x[None]})
            assert list(outputs) == ["y"]
            np.testing.assert_allclose(outputs["y"][0], whole[0][step], atol=1e-5)
            with pytest.raises(rwengine.Error):
                session.run({"x": x})
        session.reset()


def test_threads_take_turns(layer: onnx.ModelProto) -> None:
    session = Session(layer)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: session.run({"x": np.ones((n, 2))})["y"].sum(), range(200))
        assert list(found) == [15 * n for n in range(200)]


def test_sessions_share_their_packed_weights(bert: Model) -> None:
    first, second = Session(bert, threads=1), Session(bert, threads=1)
    assert first._compiled is second._compiled
    assert "packed_linear" in {call.kernel for call in second.profile(bert.sample_inputs())}
