"""Models of any size, their files, and bad arguments."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
import rwengine


def table(rows: int, fill: float) -> onnx.ModelProto:
    """Looks up rows of 1 KiB."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17]>
        table (int64[1] i) => (float[1, 256] y) { y = Gather(w, i) }""")
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[rows, 256])
    weights.raw_data = np.float32(fill).tobytes() * (rows * 256)
    return model


def last_row(session: rwengine.Session) -> set[float]:
    return set(session.run({"i": [-1]})["y"].flat)


def test_a_tensor_past_two_gigabytes() -> None:
    assert last_row(rwengine.Session(table((1 << 21) + 1, 3))) == {3}


def test_a_small_file_may_be_saved_over(tmp_path: Path) -> None:
    onnx.save(table(64, 1), path := tmp_path / "model.onnx")
    model = rwengine.Model.load(path)
    onnx.save(table(1, 2), path)
    assert last_row(rwengine.Session(model)) == {1}


def test_a_large_file_may_be_replaced_but_not_written_to(tmp_path: Path) -> None:
    onnx.save(table(70_000, 1), path := tmp_path / "model.onnx")
    first = rwengine.Session(path)
    rwengine.Model.from_onnx(table(70_000, 2)).save(path)
    second = rwengine.Session(rwengine.Rules.shipped().apply(path).model)
    assert (last_row(first), last_row(second)) == ({1}, {2})
    onnx.save(table(1, 3), path)
    with pytest.raises(rwengine.Error, match="load it again"):
        last_row(second)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: rwengine.optimize(model, "onnxruntime"), "target="),
        (lambda model: rwengine.optimize(model, shuffle=-1), "shuffle must be"),
        (lambda model: rwengine.optimize(model, dims=["n"]), "dims must map"),
        (lambda model: rwengine.optimize(model, dims={"n": 1 << 70}), "dim n must be"),
        (lambda model: rwengine.Session(model, carry=["y"]), "carry must map"),
        (lambda model: rwengine.Session(model, threads=1.5), "threads must be"),
        (lambda _: rwengine.Model("model.onnx"), "Model.load"),
        (lambda _: rwengine.Rules("my_rules"), "Rules.load"),
    ],
)
def test_a_bad_argument_is_named(
    call: Callable[[onnx.ModelProto], object], words: str, layer: onnx.ModelProto
) -> None:
    with pytest.raises(rwengine.Error, match=words):
        call(layer)


def test_paddle_models_load_with_ops_from_rules(root: Path, tmp_path: Path) -> None:
    source = root / "tests/models/paddle/op_loop"
    feed = dict(np.load(source.with_suffix(".inputs0.npz")))
    expected = np.load(source.with_suffix(".outputs0.npz"))["fetch_name_0"]
    renamed = tmp_path / "model.json"
    renamed.write_text(source.with_suffix(".json").read_text().replace('"1.tanh"', '"1.squash"'))
    with pytest.raises(rwengine.Error, match="unknown Paddle op: squash"):
        rwengine.Model.load(renamed)
    rules = rwengine.Rules.parse("foreign op paddle.Squash(x) = Tanh(x)")
    for model in (rwengine.Model.load(source.with_suffix(".json")), rules.define_ops(renamed)):
        assert np.allclose(rwengine.Session(model).run(feed)["fetch_name_0"], expected, atol=1e-5)
