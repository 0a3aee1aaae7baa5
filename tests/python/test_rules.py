import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import rwengine
from rwengine import Model, Rules
from rwengine.testing import rule_tests

WRONG = """rule drop_relu { match Relu(x) rewrite x
  test "negative" { input x: f32[2] = -1 output Abs(Relu(x)) expect Abs(x) } }"""

test_example_rules = rule_tests(Path(__file__).parents[2] / "examples/consumer/rules")


def test_optimize_takes_protos_bytes_and_paths(layer: onnx.ModelProto, tmp_path: Path) -> None:
    before = layer.SerializeToString()
    onnx.save(layer, tmp_path / "layer.onnx")
    givens: list[onnx.ModelProto | bytes | Path] = [layer, before, tmp_path / "layer.onnx"]
    for given in givens:
        fused = rwengine.optimize(given, verify=True)
        onnx.checker.check_model(fused, full_check=True)
        assert Model.from_onnx(fused).ops == {"rw.Linear": 1}
    assert layer.SerializeToString() == before


def test_apply_gives_objects(bert: Model, tmp_path: Path) -> None:
    applied = Rules.shipped().apply(
        bert, require={"attention": 2}, trace=True, report=tmp_path / "report.json"
    )
    assert applied.hits["attention"] == applied.model.ops["rw.Attention"] == 2
    assert len(applied.trace) == sum(applied.hits.values())
    assert "seq" in applied.model.assumptions[0]
    assert (tmp_path / "report.json").exists()
    assert bert.ops["rw.Attention"] == 0
    assert bert.inputs[0] == rwengine.Port("input_ids", "i64", ("batch", "seq"), False)


def test_targets_and_lossy_packs(bert: Model) -> None:
    inputs = bert.sample_inputs({"seq": 5})
    applied = Rules.shipped().apply(bert, target="onnxruntime", lossy="int4", inputs=inputs)
    assert applied.model.ops["com.microsoft.MatMulNBits"] == 12
    (error,) = applied.errors.values()
    assert 0 < error < 0.3


def test_checks_that_fail(bert: Model, layer: onnx.ModelProto) -> None:
    with pytest.raises(rwengine.VerificationError, match="attention"):
        Rules.shipped().apply(bert, require="attention=3")
    with pytest.raises(rwengine.VerificationError, match="drop_relu"):
        Rules.parse(WRONG).apply(layer, verify=True)


def test_test_and_verify_find_a_wrong_rule() -> None:
    rules = Rules.parse(WRONG)
    (result,) = rules.test()
    assert (result.name, result.line, result.passed) == ("drop_relu: negative", 2, False)
    (verdict,) = rules.verify()
    assert not verdict.passed and "Relu" in str(verdict.counterexample)
    assert Rules.shipped().verify("drop_identity")[0].passed


def test_a_failing_block_fails_under_pytest() -> None:
    rules = Rules.parse(WRONG)
    with pytest.raises(pytest.fail.Exception, match="changes the result"):
        rule_tests(rules)(rules.tests()[0])


def test_explain(layer: onnx.ModelProto) -> None:
    rules = Rules.parse("rule mine { match Relu(MatMul(x, w: [_, 4])) rewrite Abs(MatMul(x, w)) }")
    (miss,) = rules.explain("mine", layer).obstacles
    assert (miss.sites, miss.rival) == (1, None) and miss.place.startswith("<rules>:1:")
    rules = Rules.shipped() + Rules.parse("fuse my.Layer(x, w) = Relu(MatMul(x, w))")
    assert "matmul_to_linear" in {o.rival for o in rules.explain("my.Layer", layer).obstacles}


@pytest.mark.parametrize("junk", [b"", b"\x08", b"\x08\x07\x3a\xff\xff", bytes(range(256))])
def test_damaged_bytes(junk: bytes) -> None:
    with pytest.raises(rwengine.Error):
        Model.from_onnx(junk)


def test_bad_input_is_named(bert: Model, tmp_path: Path) -> None:
    with pytest.raises(rwengine.Error, match="Reluu"):
        Rules.parse("rule r { match Reluu(x) rewrite x }")
    with pytest.raises(rwengine.Error, match="absent.onnx"):
        Model.load(tmp_path / "absent.onnx")
    with pytest.raises(rwengine.Error, match="did you mean 'onnxruntime'"):
        rwengine.optimize(bert, target="onnxruntim")
    with pytest.raises(rwengine.Error, match="tolerance"):
        rwengine.optimize(bert, verify=True, tolerance=-1)
    with pytest.raises(TypeError, match="verfy"):
        rwengine.optimize(bert, verfy=True)  # type: ignore[call-arg]


def test_rules_pickle_without_their_files(layer: onnx.ModelProto, tmp_path: Path) -> None:
    folder = tmp_path / "rules"
    folder.mkdir()
    (folder / "shared.rw").write_text("pattern rectified(x) = Relu(x)")
    (folder / "own.rw").write_text(
        'import "shared.rw" rule own { match rectified(x) rewrite Max(x, 0) }'
    )
    pickled = pickle.dumps(Rules.load(folder / "own.rw") + Rules.parse("") + Rules.shipped())
    shutil.rmtree(folder)
    hits = pickle.loads(pickled).apply(layer, only="own,matmul_to_linear").hits
    assert hits == {"own": 1, "matmul_to_linear": 1}


def test_a_model_pickles_with_its_foreign_ops(layer: onnx.ModelProto) -> None:
    layer.graph.node[1].domain = "acme"
    layer.opset_import.add(domain="acme", version=1)
    model = Rules.parse("foreign op acme.Relu(x) = Neg(x)").define_ops(layer)
    outputs = rwengine.Session(pickle.loads(pickle.dumps(model))).run({"x": [[1.0, 1.0]]})
    np.testing.assert_array_equal(outputs["y"], [[-3, -5, -7]])


def test_a_message_serialises_field_by_field(layer: onnx.ModelProto) -> None:
    from rwengine._protobuf import field_by_field

    for message in (layer, layer.graph, layer.graph.initializer[0]):
        assert type(message).FromString(b"".join(field_by_field(message))) == message


def test_prune_format_and_doc(bert: Model) -> None:
    pruned = bert.prune()
    assert len(pruned.pruned) == 12
    assert Rules.shipped().apply(pruned.model).model.ops["rw.SparseLinear"] > 0
    assert rwengine.format_rules("fn f(x)=Neg( x )") == "fn f(x) = Neg(x)\n"
    assert "Negates." in Rules.parse("/// Negates.\nop my.Neg(x) = Neg(x)").doc()


def test_threads_parse_and_apply_at_once(bert: Model, root: Path) -> None:
    def work(_: int) -> int:
        return Rules.load(root / "rules").apply(bert).model.ops.total()

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, range(8)))) == 1


def test_from_a_model_to_a_proved_rule(layer: onnx.ModelProto) -> None:
    shipped = rwengine.Rules.shipped()
    [site] = shipped.find("MatMul(x, const w)", layer)
    assert site.op == "MatMul" and set(site.bindings) == {"x", "w"}
    assert "matmul_to_linear" in str(shipped.explain(None, layer, at=site.node))
    cut = rwengine.Rules.parse(rwengine.Model.from_onnx(layer).extract(site.node))
    [verdict] = cut.verify()
    assert verdict.proved and verdict.weakness is None
    [fragile] = rwengine.Rules.parse("rule r { match Where(IsNaN(x), 0, x) rewrite x }").verify()
    assert fragile.passed and "nan" in str(fragile.weakness)
