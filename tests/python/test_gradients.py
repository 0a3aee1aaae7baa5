import numpy as np
import onnx
import pytest
import rwengine
from rwengine import Model, Rules


def test_a_step_against_the_gradient_lowers_the_loss(bert: Model) -> None:
    both = Rules.shipped().grad(bert, "*.LayerNorm.weight", weights_as_inputs=True)
    assert len(both.wrt) == 5
    session = rwengine.Session(Rules.shipped().apply(both.model).model)
    inputs = bert.sample_inputs()
    seeds = {f"{name}.grad": y for name, y in rwengine.Session(bert).run(inputs).items()}
    weights = {name: np.ones(next(iter(seeds.values())).shape[-1], np.float32) for name in both.wrt}

    def step() -> float:
        outputs = session.run(inputs | seeds | weights)
        for name in weights:
            weights[name] -= 1e-3 * outputs[f"{name}.grad"]
        return sum(
            float(np.sum(outputs[port.name] * seeds[f"{port.name}.grad"])) for port in bert.outputs
        )

    assert step() > step() > step()


def test_the_backward_pass_exports_to_onnx(layer: onnx.ModelProto) -> None:
    both = rwengine.grad(layer, "*")
    assert both.ops["rw.LinearGrad"] == 1
    onnx.checker.check_model(both.to_onnx(), full_check=True)


def test_bad_names_are_errors(bert: Model) -> None:
    with pytest.raises(rwengine.Error, match="only floats"):
        rwengine.grad(bert, "input_ids")
    with pytest.raises(rwengine.Error, match="at least one"):
        rwengine.grad(bert, [])


def test_verify_checks_derivatives() -> None:
    (verdict,) = Rules.parse("grad wrong { match y = Exp(x) grad x = y.grad }").verify()
    assert verdict.difference and "finite differences" in verdict.difference
