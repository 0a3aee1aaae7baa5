"""Embed each line of a corpus with MiniLM on Ray, with one session for each actor."""

import argparse
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rwengine
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

CHECKPOINT = "Xenova/all-MiniLM-L6-v2"
BATCH, MOST_TOKENS = 32, 256


class Embedder:
    def __init__(self, model: rwengine.Model, tokenizer: Tokenizer) -> None:
        self.session = rwengine.Session(model, threads=1)
        self.tokenizer = tokenizer

    def embed(self, lines: list[str]) -> NDArray[np.float32]:
        """The mean of each line's tokens, at unit length."""
        encodings = self.tokenizer.encode_batch(lines)
        ids = np.array([encoding.ids for encoding in encodings])
        mask = np.array([encoding.attention_mask for encoding in encodings])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (self.session.run(inputs)["last_hidden_state"] * mask[..., None]).sum(axis=1)
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)


@contextmanager
def ray_at(address: str | None) -> Iterator[Any]:
    """A cluster, or else a Ray of our own that keeps to loopback. Neither reports its use."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with tempfile.TemporaryDirectory() as home:
        if not address:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
            # Without this file in its home, Ray asks the clouds' metadata services where it is.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
        import ray  # only now, since it reads the environment

        with ray.init(address) if address else ray.init("local", include_dashboard=False):
            yield ray


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a text file")
    parser.add_argument("output", type=Path, help="a .npy file, with a row for each line")
    parser.add_argument("--address", help="of a Ray cluster whose nodes have these packages")
    parser.add_argument("--actors", type=int, help="by default, one for each CPU")
    args = parser.parse_args()
    lines = args.corpus.read_text(encoding="utf-8-sig").splitlines()
    if not lines:
        parser.error(f"{args.corpus} is empty")
    tokenizer = Tokenizer.from_file(hf_hub_download(CHECKPOINT, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MOST_TOKENS)
    model = rwengine.Rules.shipped().apply(hf_hub_download(CHECKPOINT, "onnx/model.onnx")).model

    batches = [lines[start : start + BATCH] for start in range(0, len(lines), BATCH)]
    with ray_at(args.address) as ray:
        count = min(args.actors or int(ray.cluster_resources()["CPU"]), len(batches))
        stored, actor = ray.put(model), ray.remote(num_cpus=1)(Embedder)
        pool = ray.util.ActorPool([actor.remote(stored, tokenizer) for _ in range(count)])
        vectors = np.concatenate(list(pool.map(lambda one, some: one.embed.remote(some), batches)))
    np.save(args.output, vectors)
    print(f"wrote {len(vectors)} embeddings to {args.output}, from {count} actors")


if __name__ == "__main__":
    main()
