"""Times a generated token of SmolLM2-135M beside ONNX Runtime GenAI. Run it on a quiet machine.

Both run the files that GenAI's builder writes. It needs the rwengine package installed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path
from statistics import geometric_mean
from typing import Any, TypeAlias

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np  # noqa: E402
import onnxruntime_genai as genai  # noqa: E402
import rwengine  # noqa: E402

ROOT = Path(__file__).resolve().parents[1]
CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 32
Decoder: TypeAlias = Callable[[np.ndarray[Any, Any]], Iterator[int]]


def built(models: Path, precision: str) -> Path:
    folder = models / f"smollm2_{precision}"
    if not (folder / "genai_config.json").exists():
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", CHECKPOINT]
        command += ["-o", str(folder), "-c", str(models / "downloads"), "-p", precision]
        command += ["-e", "cpu", "--extra_options", "hf_token=false"]
        # The builder would load the system's C++ library before conda's torch asks for its own.
        environment = os.environ | {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
        subprocess.run(command, check=True, env=environment)
    return folder


def settings_of(folder: Path) -> Any:
    return json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]


def on_rwengine(folder: Path, threads: int) -> Decoder:
    model, settings = (
        rwengine.Rules.shipped().apply(folder / "model.onnx").model,
        settings_of(folder),
    )
    pasts = [port.name for port in model.inputs if port.name.startswith("past")]
    carry = {name.replace("past_key_values", "present"): name for name in pasts}
    session = rwengine.Session(model, threads=threads, carry=carry)
    empty = np.zeros((1, settings["num_key_value_heads"], 0, settings["head_size"]), np.float32)

    def decode(ids: np.ndarray[Any, Any]) -> Iterator[int]:
        cache, length = dict.fromkeys(pasts, empty), ids.size
        while True:
            inputs = {"input_ids": ids[None], "attention_mask": np.ones((1, length), np.int64)}
            ids = session.run(inputs | cache)["logits"][0, -1:].argmax(-1)
            cache, length = {}, length + 1
            yield int(ids[0])

    return decode


def on_genai(folder: Path, threads: int) -> Decoder:
    config = genai.Config(str(folder))
    options = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = genai.Model(config)

    def decode(ids: np.ndarray[Any, Any]) -> Iterator[int]:
        search, length = genai.GeneratorParams(model), ids.size + TOKENS + 2
        search.set_search_options(max_length=length, min_length=length)
        generator = genai.Generator(model, search)
        generator.append_tokens(ids.astype(np.int32))
        while True:
            generator.generate_next_token()
            yield int(generator.get_next_tokens()[0])

    return decode


def token_seconds(decoder: Decoder, length: int) -> float:
    tokens = decoder(np.resize(np.arange(1000, 1024), length))
    next(tokens)
    start = time.perf_counter()
    list(islice(tokens, TOKENS))
    taken = time.perf_counter() - start
    time.sleep(0.15)  # its threads spin for a while
    return taken / TOKENS


def bytes_read(folder: Path, length: int) -> int:
    """The weights, and the cache halfway through the timed tokens."""
    settings = settings_of(folder)
    row = 4 * 2 * settings["num_hidden_layers"] * settings["num_key_value_heads"]
    cache: int = row * settings["head_size"] * (length + TOKENS // 2)
    # The checkpoint is in bf16, so its f32 weights are packed at 16 bits with no loss.
    weights = (folder / "model.onnx.data").stat().st_size // (2 if "fp32" in folder.name else 1)
    return weights + cache


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="with bench_driver")
    parser.add_argument("--models", type=Path, default=ROOT / "build/bench")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| ms a token | Threads | rwengine | GenAI | Over GenAI | Share of memory bandwidth |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    for precision, threads in product(("fp32", "int4"), (1, 2)):
        folder = built(args.models, precision)
        sides = [side(folder, threads) for side in (on_rwengine, on_genai)]
        limits = [args.build / "bench/bench_driver", "limits", str(threads)]
        bandwidth = max(json.loads(subprocess.check_output(limits))["bandwidth"] for _ in range(2))
        for length in (64, 2048):
            times = [[token_seconds(side, length) for side in sides] for _ in range(args.rounds)]
            ours, theirs = np.min(times, axis=0)
            ratios.append(theirs / ours)
            print(
                f"| {precision}, after {length:,} | {threads} | {ours * 1e3:.1f} "
                f"| {theirs * 1e3:.1f} | {ratios[-1]:.2f}x "
                f"| {bytes_read(folder, length) / ours / bandwidth:.0%} |",
                flush=True,
            )
    print(f"| Geometric mean | | | | **{geometric_mean(ratios):.2f}x** | |")


if __name__ == "__main__":
    main()
