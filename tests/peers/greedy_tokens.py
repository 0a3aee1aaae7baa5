"""Check that pretrained language models, once rewritten, choose the same tokens as ONNX Runtime.

Each model is downloaded from Hugging Face and exported with a KV cache. ONNX Runtime decodes on
the export, and rwengine on what `apply rules/` makes of it, each with its own cache.
Needs torch, transformers, onnx and onnxruntime. Run it from the project's root.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]
Runner = Callable[[Tensors], Tensors]

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPTS = ["The capital of France is", "A compiler is a program that reads source code and"]
TOKEN_INPUTS = ["input_ids", "attention_mask", "position_ids"]


class FlatCache(torch.nn.Module):
    """A language model whose cache goes in and out as plain tensors."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        tokens, past = inputs[: len(TOKEN_INPUTS)], inputs[len(TOKEN_INPUTS) :]
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        feed = dict(zip(TOKEN_INPUTS, tokens, strict=True))
        logits = self.model(**feed, past_key_values=cache, use_cache=True).logits
        return (logits, *(t for layer in cache.layers for t in (layer.keys, layer.values)))


def zero_cache(config: Any, batch: int, length: int) -> Tensors:
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    shape = (batch, heads, length, config.hidden_size // config.num_attention_heads)
    return {
        f"past_{kind}_{layer}": np.zeros(shape, np.float32)
        for layer in range(config.num_hidden_layers)
        for kind in ("key", "value")
    }


def token_inputs(ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Tensors:
    positions = np.maximum(mask.cumsum(axis=1) - 1, 0)[:, -ids.shape[1] :]
    return dict(zip(TOKEN_INPUTS, (ids, mask, positions), strict=True))


def export(name: str, path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    cache = zero_cache(model.config, batch=2, length=5)
    feed = token_inputs(np.ones((2, 3), np.int64), np.ones((2, 8), np.int64)) | cache
    axes = {
        key: {0: "batch", 2: "past"} if key in cache else {0: "batch", 1: "seq"} for key in feed
    }
    axes["attention_mask"][1] = "total"
    torch.onnx.export(
        FlatCache(model).eval(),
        tuple(torch.from_numpy(value) for value in feed.values()),
        path,
        input_names=list(feed),
        output_names=["logits", *(key.replace("past", "present") for key in cache)],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def on_onnxruntime(path: Path) -> Runner:
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(None, feed), strict=True))


def on_rwengine(program: str, path: Path) -> Runner:
    inputs, outputs = path.with_name("inputs.npz"), path.with_name("outputs.npz")

    def run(feed: Tensors) -> Tensors:
        np.savez(inputs, allow_pickle=False, **feed)
        command = [program, "run", str(path), "--inputs", str(inputs), "-o", str(outputs)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with np.load(outputs) as archive:
            return dict(archive)

    return run


def decode(run: Runner, prompts: Tensors, cache: Tensors, steps: int) -> NDArray[np.float32]:
    """The logits from which each token is chosen, as [batch, step, vocabulary]."""
    ids, mask = prompts["input_ids"], prompts["attention_mask"]
    logits = []
    for _ in range(steps):
        results = run(token_inputs(ids, mask) | cache)
        logits.append(results["logits"][:, -1])
        cache = {key: results[key.replace("past", "present")] for key in cache}
        ids = logits[-1].argmax(axis=-1)[:, None]
        mask = np.concatenate([mask, np.ones_like(ids)], axis=1)
    return np.stack(logits, axis=1)


def check(name: str, program: str, folder: Path, steps: int) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    original, rewritten = folder / "model.onnx", folder / "model.json"
    if not original.exists():
        export(name, original)
    command = [program, "apply", "rules", str(original), "-o", str(rewritten)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    ops = Counter(node["op"] for node in json.loads(rewritten.read_text())["nodes"])

    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    prompts = dict(tokenizer(PROMPTS, padding=True, return_tensors="np"))
    config = transformers.AutoConfig.from_pretrained(name)
    cache = zero_cache(config, batch=len(PROMPTS), length=0)
    expected = decode(on_onnxruntime(original), prompts, cache, steps)
    found = decode(on_rwengine(program, rewritten), prompts, cache, steps)

    same = found.argmax(axis=-1) == expected.argmax(axis=-1)
    print(
        f"{name}: {ops.total()} nodes, {ops['rw.Attention']} of {config.num_hidden_layers} "
        f"attention blocks fused; {same.sum()} of {same.size} tokens agree; "
        f"logits differ by at most {np.abs(found - expected).max():.1e}"
    )
    for prompt, tokens in zip(PROMPTS, found.argmax(axis=-1), strict=True):
        print(f"  {prompt + str(tokenizer.decode(tokens))!r}")
    return bool(same.all())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="names on Hugging Face")
    parser.add_argument("--program", default="build/rwengine")
    parser.add_argument("--folder", type=Path, default=Path("build/peers"), help="keeps exports")
    parser.add_argument("--steps", type=int, default=24, help="tokens to choose for each prompt")
    args = parser.parse_args()
    agreed = [check(name, args.program, args.folder / name, args.steps) for name in args.models]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
