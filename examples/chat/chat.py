"""Chat with SmolLM2-135M-Instruct, in int4. Each line of input is a turn."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rwengine
from huggingface_hub import hf_hub_download
from llama import Llama
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def quantized_model(path: Path) -> rwengine.Model:
    if not path.exists():
        print(f"quantizing {CHECKPOINT} into {path}", file=sys.stderr)
        hf_hub_download(CHECKPOINT, "config.json")
        folder = Path(hf_hub_download(CHECKPOINT, "model.safetensors")).parent
        applied = rwengine.Rules.shipped().apply(Llama(folder).to_onnx(), lossy="int4")
        applied.model.save(path)
    return rwengine.Model.load(path)


class Chat:
    """The session carries the cache, so each turn costs only its own tokens."""

    def __init__(self, model: rwengine.Model, tokenizer: Tokenizer) -> None:
        caches = [port for port in model.inputs if port.name.startswith("past")]
        carry = {port.name.replace("past", "present"): port.name for port in caches}
        self.session = rwengine.Session(model, carry=carry)
        self.empty_cache = {
            port.name: np.zeros([0 if isinstance(d, str) else d for d in port.shape or ()], "f4")
            for port in caches
        }
        self.tokenizer = tokenizer
        self.length = 0
        self.unread = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"

    def next_token(self, ids: list[int]) -> int:
        mask = np.ones((1, self.length + len(ids)), np.int64)
        inputs = {"input_ids": np.array([ids]), "attention_mask": mask}
        logits = self.session.run(inputs if self.length else inputs | self.empty_cache)["logits"]
        self.length += len(ids)
        return int(logits.argmax())

    def answer(self, question: str, most: int) -> Iterator[str]:
        turn = f"{self.unread}<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        self.unread = "<|im_end|>\n"
        token, stream = self.next_token(self.tokenizer.encode(turn).ids), DecodeStream()
        for _ in range(most):
            if token == self.tokenizer.token_to_id("<|im_end|>"):
                return
            yield stream.step(self.tokenizer, token) or ""
            token = self.next_token([token])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", type=Path, default="smollm2.opt.json", help="where the quantized model is kept"
    )
    parser.add_argument("--most", type=int, default=256, help="tokens in an answer")
    args = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(CHECKPOINT, "tokenizer.json"))
    chat = Chat(quantized_model(args.model), tokenizer)
    print("> ", end="", flush=True)
    for question in sys.stdin:
        for text in chat.answer(question.strip(), args.most):
            print(text, end="", flush=True)
        print("\n> ", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
