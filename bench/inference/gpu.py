"""Times BERT-base and SmolLM2 in f16 on a GPU, beside ONNX Runtime's CUDA provider and PyTorch.

Each run starts and ends in host memory, but for a cache, which stays on the device.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from models import BERT, SMOLLM2_135M, Model, Tensors, build_network  # noqa: E402

Array: TypeAlias = np.ndarray[Any, Any]
# The first output, and the median seconds of a run.
Result: TypeAlias = tuple[Array, float]
OURS, TORCH, ORT, ORT_OPTIMISED = "rwengine", "PyTorch", "ONNX Runtime", "ONNX Runtime + optimiser"
TOLERANCE = 0.03
TINY = {"num_hidden_layers": 1, "hidden_size": 72, "intermediate_size": 32, "vocab_size": 1001}


@dataclass(frozen=True)
class Case:
    batch: int
    length: int
    cached: int = 0

    def __str__(self) -> str:
        if self.cached:
            return f"a token after {self.cached:,}"
        return f"{self.batch} x {self.length}" + (", padded" if self.batch > 1 else "")


SUITES: tuple[tuple[Model, tuple[Case, ...]], ...] = (
    (BERT, (Case(1, 128), Case(8, 512))),
    (SMOLLM2_135M, (Case(1, 128),)),
    (SMOLLM2_135M, (Case(1, 1, 64), Case(1, 1, 2048))),
)


def is_past(name: str) -> bool:
    return name.startswith("past.")


def present_of(past: str) -> str:
    return past.replace("past", "present")


def inputs_of(model: Model, config: Any, case: Case) -> Tensors:
    inputs = model.feed(case.length, case.batch)
    mask = inputs["attention_mask"] = np.ones((case.batch, case.cached + case.length), np.int64)
    mask[1::2, mask.shape[1] // 2 :] = 0
    if case.cached:
        random = np.random.default_rng(0)
        shape = (case.batch, config.num_key_value_heads, case.cached, config.head_dim)
        for index in range(2 * config.num_hidden_layers):
            inputs[f"past.{index}"] = random.standard_normal(shape).astype(np.float16)
    return inputs


def cache_of(pasts: list[Any]) -> Any:
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(pasts[::2], pasts[1::2], strict=True)):
        cache.update(keys, values, layer)
    return cache


def export(network: Any, inputs: Tensors, path: Path, dynamo: bool) -> None:
    pasts = list(filter(is_past, inputs))

    def forward(_: object, *tensors: Any) -> object:
        named = dict(zip(inputs, tensors, strict=True))
        if not pasts:
            return network(**named)[0]
        cache = cache_of([named.pop(name) for name in pasts])
        logits = network(**named, past_key_values=cache, use_cache=True)[0]
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    wrapper = type("Positional", (torch.nn.Module,), {"forward": forward})()
    wrapper.network = network
    axes = {name: {0: "batch", 1: "seq"} for name in inputs}
    if pasts:
        axes |= {name: {0: "batch", 2: "past"} for name in pasts}
        axes["attention_mask"] = {0: "batch", 1: "total"}
    shapes: dict[str, Any] = (
        {"dynamic_shapes": (tuple(axes.values()),), "external_data": False, "verbose": False}
        if dynamo
        else {"dynamic_axes": axes}
    )
    partial = path.with_suffix(".partial.onnx")
    torch.onnx.export(
        wrapper.eval(),
        tuple(map(torch.from_numpy, inputs.values())),
        partial,
        input_names=list(inputs),
        output_names=["output", *map(present_of, pasts)],
        opset_version=18,
        dynamo=dynamo,
        **shapes,
    )
    partial.rename(path)


def timed(run: Callable[[Tensors], Array], inputs: Tensors, runs: int) -> Result:
    """As cuda_benchmark does it. `run` holds the cache, and the mask grows with that."""
    fresh = {name: tensor for name, tensor in inputs.items() if not is_past(name)}
    first, seconds = run(fresh), []
    for _ in range(runs):
        if len(fresh) < len(inputs):
            fresh["attention_mask"] = np.pad(fresh["attention_mask"], ((0, 0), (0, 1)), "edge")
        start = time.perf_counter()
        run(fresh)
        seconds.append(time.perf_counter() - start)
    return first, statistics.median(seconds)


def on_torch(network: Any, inputs: Tensors, device: str, runs: int) -> Result:
    pasts = [torch.from_numpy(inputs[name]).to(device) for name in filter(is_past, inputs)]
    state = {"past_key_values": cache_of(pasts), "use_cache": True} if pasts else {}

    def run(fresh: Tensors) -> Array:
        tensors = {name: torch.from_numpy(array).to(device) for name, array in fresh.items()}
        return np.asarray(network(**tensors, **state)[0].cpu())

    with torch.inference_mode():
        return timed(run, inputs, runs)


def onnx_runtime_sessions(model: Model, config: Any, file: Path, device: str) -> dict[str, Any]:
    """Those that are installed, and that load on the device."""
    try:
        import onnxruntime
        from onnxruntime.transformers.optimizer import optimize_model
    except ImportError:
        return {}
    provider = f"{device.upper()}ExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        return {}
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)

    def optimised() -> bytes:
        assert model.optimiser
        sizes = config.num_attention_heads, config.hidden_size
        work = optimize_model(str(file), model.optimiser[0], *sizes, opt_level=0, use_gpu=True)
        work.topological_sort()
        return bytes(work.model.SerializeToString())

    sessions = {}
    for name, content in ((ORT, file.read_bytes), (ORT_OPTIMISED, optimised)):
        try:
            sessions[name] = onnxruntime.InferenceSession(content(), providers=[provider])
        except Exception as error:  # its errors have no common base
            print(f"{model.title}: {name} does not load it: {error}")
    # Without its CUDA libraries, it falls back to the CPU.
    return {name: one for name, one in sessions.items() if provider in one.get_providers()}


def on_onnx_runtime(session: Any, inputs: Tensors, device: str, runs: int) -> Result:
    from onnxruntime import OrtValue

    cache = {
        name: OrtValue.ortvalue_from_numpy(inputs[name], device) for name in filter(is_past, inputs)
    }

    def run(fresh: Tensors) -> Array:
        binding = session.io_binding()
        binding.bind_output("output", "cpu")
        for name, array in fresh.items():
            binding.bind_cpu_input(name, array)
        for name, value in cache.items():
            binding.bind_ortvalue_input(name, value)
            binding.bind_output(present_of(name), device)
        session.run_with_iobinding(binding)
        output, *presents = binding.get_outputs()
        cache.update(zip(list(cache), presents, strict=True))
        return np.asarray(output.numpy())

    return timed(run, inputs, runs)


def on_rwengine(benchmark: list[Any], graph: Path, inputs: Tensors) -> Result:
    given, taken = graph.with_name("inputs.npz"), graph.with_name("outputs.npz")
    np.savez(given, **inputs)  # type: ignore[arg-type, unused-ignore]
    seconds = float(subprocess.check_output([*benchmark, graph, given, taken]))
    with np.load(taken) as outputs:
        return outputs["output"], seconds


def measure(
    args: argparse.Namespace, model: Model, cases: tuple[Case, ...], scratch: Path
) -> Iterator[tuple[str, dict[str, float]]]:
    device, runs = ("cpu", 1) if args.tiny else ("cuda", 21)
    prefix = ["env", f"LD_LIBRARY_PATH={args.libraries}"] if args.libraries else []
    benchmark = [*prefix, args.benchmark, *(("--tiny", args.tiny) if args.tiny else ())]
    # Without CUDA, PyTorch still gives the right answer.
    torch_device = device if torch.cuda.is_available() else "cpu"
    network = build_network(model).half().eval()
    has_cache = cases[0].cached > 0
    variant = "_cache" * has_cache + "_tiny" * bool(args.tiny)
    file = args.models / f"{model.file_stem}_f16{variant}.onnx"
    if not file.exists():
        sample = inputs_of(model, network.config, Case(2, 11, 5 * has_cache))
        export(network, sample, file, "dynamo" in model.file_stem)
    graph = scratch / "fused.json"
    apply = [*prefix, args.rwengine, "apply", file, "-o", graph]
    subprocess.run(apply, check=True, stdout=subprocess.DEVNULL)
    network.set_attn_implementation("sdpa")
    network.to(torch_device)
    sessions = onnx_runtime_sessions(model, network.config, file, device)
    for case in cases:
        inputs = inputs_of(model, network.config, case)
        is_peer = torch_device == device
        wanted, seconds = on_torch(network, inputs, torch_device, runs if is_peer else 1)
        times = {TORCH: seconds} if is_peer else {}
        results = {OURS: on_rwengine(benchmark, graph, inputs)}
        for name, session in sessions.items():
            results[name] = on_onnx_runtime(session, inputs, device, runs)
        for name, (output, seconds) in results.items():
            exact = wanted.astype(np.float32)
            error = np.linalg.norm(output - exact) / np.linalg.norm(exact)
            if error < TOLERANCE:
                times[name] = seconds
            else:
                print(f"{model.title}, {case}: {name} differs from PyTorch by {error:.1e}")
        if OURS not in times:
            raise SystemExit("our result is wrong")
        yield f"{model.title}, {case}", times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rwengine", type=Path, required=True)
    parser.add_argument("--benchmark", type=Path, required=True, help="cuda_benchmark")
    parser.add_argument("--models", type=Path, required=True, help="keeps the exports (1 GB)")
    parser.add_argument("--libraries", help="LD_LIBRARY_PATH for those two programs")
    parser.add_argument("--tiny", metavar="PLUGIN", help="try it with tiny models, and no GPU")
    args = parser.parse_args()
    args.models.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[str, dict[str, float]]] = []
    with tempfile.TemporaryDirectory(dir=args.models) as scratch:
        for model, cases in SUITES:
            if args.tiny:
                model = replace(model, config=model.config | TINY)
                cases = tuple(
                    Case(min(c.batch, 2), min(c.length, 8), c.cached // 32) for c in cases
                )
            rows += measure(args, model, cases, Path(scratch))
    engines = (OURS, TORCH, ORT, ORT_OPTIMISED)
    print(f"| f16, in ms | {' | '.join(engines)} | Over the best peer (goal 1.0x) |")
    print("|---|" + "---:|" * (len(engines) + 1))
    for title, times in rows:
        cells = [f"{1e3 * times[name]:.2f}" if name in times else "" for name in engines]
        peers = [seconds for name, seconds in times.items() if name != OURS]
        gain = f"{min(peers) / times[OURS]:.2f}x" if peers else ""
        print(f"| {title} | {' | '.join(cells)} | {gain} |")


if __name__ == "__main__":
    main()
