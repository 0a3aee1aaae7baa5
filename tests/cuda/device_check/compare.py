"""Print the benchmark's times beside PyTorch's, where that is installed, and judge the goals."""

import csv
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

MEMORY_BOUND = ("add_layer_norm", "add_rms_norm", "rotary", "add_relu", "user_op")


def torch_cases(torch: Any) -> dict[str, Any]:
    f = torch.nn.functional

    def rotary(x: Any, cos: Any, sin: Any) -> Any:
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat((-second, first), -1) * sin

    def gated(x: Any, w: Any) -> Any:
        gate, up = (x @ w).chunk(2, -1)
        return f.silu(gate) * up

    def cached(q: Any, k: Any, v: Any, past_k: Any, past_v: Any) -> Any:
        keys, values = torch.cat((past_k, k), 2), torch.cat((past_v, v), 2)
        return f.scaled_dot_product_attention(q, keys, values, scale=0.1)

    return {
        "copy": lambda x: x.clone(),
        "attention": lambda *qkv: f.scaled_dot_product_attention(*qkv, scale=0.1),
        "causal_attention": lambda *qkv: f.scaled_dot_product_attention(
            *qkv, scale=0.1, is_causal=True
        ),
        "masked_attention": lambda *qkvm: f.scaled_dot_product_attention(*qkvm, scale=0.1),
        "padded_attention": lambda *qkvm: f.scaled_dot_product_attention(*qkvm, scale=0.1),
        "cached_decoding": cached,
        "decoding": lambda *qkv: f.scaled_dot_product_attention(*qkv, scale=0.1),
        "add_layer_norm": lambda x, y, gamma, beta: f.layer_norm(x + y, gamma.shape, gamma, beta),
        "add_rms_norm": lambda x, y, gamma: f.rms_norm(x + y, gamma.shape, gamma),
        "rotary": rotary,
        "add_relu": lambda x, y: f.relu(x + y),
        "user_op": lambda x, y: torch.tanh(x * y + x) * torch.sigmoid(y),
        "linear": lambda x, w: x @ w,
        "odd_linear": lambda x, w: x @ w,
        "linear_gelu": lambda x, w, bias: f.gelu(torch.addmm(bias, x, w), approximate="tanh"),
        "gated_linear": gated,
        "sparse_linear": lambda x, w: x @ w,
    }


def torch_times(rows: list[dict[str, str]]) -> dict[str, float]:
    """Timed as ours are: the median of 21 calls, each waited for. 2:4 is timed as dense."""
    try:
        import torch
    except ImportError:
        return {}
    if not torch.cuda.is_available():
        return {}
    shapes = {row["case"]: json.loads(row["shapes"]) for row in rows}
    shapes["sparse_linear"] = shapes["linear"]
    times = {}
    for name, function in torch_cases(torch).items():
        inputs = [0.1 * torch.randn(shape, device="cuda").half() for shape in shapes[name] if shape]
        if name == "padded_attention":
            count = inputs[3].numel()
            inputs[3] = (4 * torch.arange(count, device="cuda") < 3 * count).view(inputs[3].shape)
        seconds = []
        for _ in range(1 + 21):
            torch.cuda.synchronize()
            start = time.perf_counter()
            function(*inputs)
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        times[name] = statistics.median(seconds[1:])
    return times


def verdict(name: str, rows: dict[str, dict[str, str]], peer: dict[str, float]) -> str:
    seconds = float(rows[name]["fused"])
    if name.endswith(("attention", "decoding")) and name in peer:
        ratio = seconds / peer[name]
        return f"{ratio:.2f}x PyTorch's time (goal 1.25x): {'met' if ratio <= 1.25 else 'MISSED'}"
    if name in MEMORY_BOUND:
        copy = min(float(rows["copy"]["fused"]), peer.get("copy", float("inf")))
        share = int(rows[name]["bytes"]) / seconds / (int(rows["copy"]["bytes"]) / copy)
        return f"{share:.0%} of copy bandwidth (goal 80%): {'met' if share >= 0.8 else 'MISSED'}"
    if name == "sparse_linear":
        gain = float(rows["linear"]["fused"]) / seconds
        return f"{gain:.2f}x dense (goal 1.3x): {'met' if gain >= 1.3 else 'MISSED'}"
    return ""


def main() -> None:
    rows = list(csv.DictReader(Path(sys.argv[1]).read_text().splitlines(), delimiter="\t"))
    peer = torch_times(rows)
    if not peer:
        print("PyTorch with CUDA was not found, so its column is empty.")
    by_name = {row["case"]: row for row in rows}
    print(f"{'f16, in ms':18}{'kernel':28}{'fused':>9}{'unfused':>9}{'+ copies':>9}{'PyTorch':>9}")
    for name, row in by_name.items():
        columns = ("fused", "unfused", "with_transfers")
        ours = "".join(f"{1e3 * float(row[column]):9.3f}" for column in columns)
        theirs = f"{1e3 * peer[name]:9.3f}" if name in peer else f"{'-':>9}"
        print(f"{name:18}{row['kernel']:28}{ours}{theirs}  {verdict(name, by_name, peer)}")


if __name__ == "__main__":
    main()
