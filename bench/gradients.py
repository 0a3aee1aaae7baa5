"""Times the forward and backward pass of one BERT-base layer beside PyTorch, in f32.

Both compute the gradients of the input and of all weights, and read the weights afresh in each
step. It runs in the environment of bench/inference/environment.yml.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

ROOT = Path(__file__).resolve().parents[1]
WIDTH, HEADS = 768, 12
# A direct child of this process would start with its peak memory, so a small one goes between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"peak {used.ru_maxrss * 1024 / 1e6:f} spent {(used.ru_utime + used.ru_stime) * 1e3:f}")
"""


class Layer(torch.nn.Module):
    """On PyTorch's own tiled attention, which stores no scores either."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (
            torch.nn.Linear(WIDTH, WIDTH) for _ in range(4)
        )
        self.up, self.down = torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.Linear(4 * WIDTH, WIDTH)
        self.first_norm, self.last_norm = (torch.nn.LayerNorm(WIDTH, 1e-12) for _ in range(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (
            layer(x).view(x.shape[0], x.shape[1], HEADS, WIDTH // HEADS).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        mixed = torch.nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)
        x = self.first_norm(x + self.out(mixed.reshape(x.shape[0], x.shape[1], WIDTH)))
        return self.last_norm(x + self.down(torch.nn.functional.gelu(self.up(x))))


def make_case(length: int) -> tuple[Layer, torch.Tensor, torch.Tensor]:
    torch.manual_seed(0)
    return Layer(), torch.randn(1, length, WIDTH, requires_grad=True), torch.randn(1, length, WIDTH)


def gradients_of(layer: Layer, x: torch.Tensor, dy: torch.Tensor) -> dict[str, torch.Tensor]:
    sources = {"x": x} | dict(layer.named_parameters())
    return dict(
        zip(sources, torch.autograd.grad(layer(x), list(sources.values()), dy), strict=True)
    )


def time_pytorch(length: int, threads: int, repeat: int) -> None:
    torch.set_num_threads(threads)
    case, times = make_case(length), []
    for _ in range(repeat):
        start, spent = time.perf_counter(), time.process_time()
        gradients_of(*case)
        times.append((time.perf_counter() - start, time.process_time() - spent))
    print(f"fastest {min(times)[0] * 1e3:.2f} ms, CPU {np.mean(times[1:], axis=0)[1] * 1e3:.2f} ms")


def prepare(rwengine: Path, length: int, folder: Path) -> list[str | Path]:
    """The command that runs our pass, once that has given PyTorch's gradients."""
    layer, x, dy = make_case(length)
    model, inputs, outputs = folder / "layer.onnx", folder / "in.npz", folder / "out.npz"
    axes = {"x": {0: "batch", 1: "seq"}}
    torch.onnx.export(
        layer,
        (x[:, :8].detach(),),
        model,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes=axes,
        do_constant_folding=False,
        dynamo=False,
    )
    expected = gradients_of(layer, x, dy)
    both = folder / "both.json"
    for arguments in (
        ["grad", model, "--wrt", ",".join(expected), "--weights-as-inputs", "-o", both],
        ["apply", both, "-o", both],
    ):
        subprocess.check_output([rwengine, *map(str, arguments)])
    np.savez(inputs, **{"x": x.detach().numpy(), "y.grad": dy.numpy()})
    command: list[str | Path] = [rwengine, "run", both, "--inputs", inputs]
    subprocess.check_output([*command, "-o", outputs])
    found = np.load(outputs)
    for name, gradient in expected.items():
        error = np.abs(found[f"{name}.grad"] - gradient.numpy()).max()
        if not error <= 1e-4 * max(1, float(gradient.abs().max())):
            sys.exit(f"the gradient of {name} is off by {error:.2g}")
    return command


def measure(command: list[str | Path]) -> dict[str, float]:
    """The figures that a command prints, with its CPU time in ms and its peak memory in MB."""
    timed: list[str | Path] = [sys.executable, "-c", LAUNCHER, *command]
    printed = subprocess.check_output(timed, stderr=subprocess.STDOUT, text=True)
    found = re.findall(r"(fastest|CPU|peak|spent) ([\d.]+)", printed)
    return {name: float(number) for name, number in found}


def one_round(ours: list[str | Path], length: int, threads: str, cpu_time: bool) -> list[float]:
    """Our time and PyTorch's, and then the two peaks."""
    repeat = max(2, 3000 // length)
    first = measure([*ours, "--threads", threads, "--repeat", str(repeat)])
    second = measure([sys.executable, __file__, "--pytorch", str(length), threads, str(repeat)])
    times = [first["fastest"], second["fastest"]]
    if cpu_time:
        once = measure([*ours, "--threads", threads])
        times = [(first["spent"] - once["spent"]) / (repeat - 1), second["CPU"]]
    return [*times, first["peak"], second["peak"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--lengths", type=int, nargs="+", default=[512, 5120])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--cpu-time",
        action="store_true",
        help="for a busy machine: the mean CPU time of the steps after the first, on one thread",
    )
    parser.add_argument("--pytorch", type=int, nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.pytorch:
        return time_pytorch(*args.pytorch)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    print(
        "| Tokens | Threads | rwengine, ms | PyTorch, ms | Over PyTorch "
        "| rwengine, MB | PyTorch, MB |"
    )
    print("|---:|---:|---:|---:|---:|---:|---:|")
    for length in args.lengths:
        with tempfile.TemporaryDirectory() as folder:
            ours = prepare(args.build / "rwengine", length, Path(folder))
            for threads in map(str, [1] if args.cpu_time else args.threads):
                rounds = [
                    one_round(ours, length, threads, args.cpu_time) for _ in range(args.rounds)
                ]
                our_time, their_time, our_peak, their_peak = np.median(rounds, axis=0)
                print(
                    f"| {length:,} | {threads} | {our_time:.0f} | {their_time:.0f} "
                    f"| {their_time / our_time:.2f}x | {our_peak:.0f} | {their_peak:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
