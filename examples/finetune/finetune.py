"""Fine-tune MiniLM to tell praise from complaints, by gradient descent on all its layers."""

import argparse
from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import onnx
import rwengine
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from tokenizers import Tokenizer

EXPORT, CHECKPOINT = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
RATE = 0.02
PRAISE = [
    "The soup was wonderful.",
    "A quiet room, and the staff could not have been kinder.",
    "It arrived early and works perfectly.",
    "I would happily watch this film again.",
]
COMPLAINTS = [
    "The soup was cold.",
    "A noisy room, and nobody at the desk would help us.",
    "It arrived late and broke within a week.",
    "I left the cinema before the film was over.",
]
HEAD = np.random.default_rng(0).normal(0, 0.05, 384).astype(np.float32)
Arrays: TypeAlias = dict[str, NDArray[Any]]


def make_batch() -> Arrays:
    tokenizer = Tokenizer.from_file(hf_hub_download(EXPORT, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(PRAISE + COMPLAINTS)
    return {
        "input_ids": np.array([encoding.ids for encoding in encodings]),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings]),
        "token_type_ids": np.array([encoding.type_ids for encoding in encodings]),
        "signs": np.array([1] * len(PRAISE) + [-1] * len(COMPLAINTS), np.float32),
    }


def with_loss(model: onnx.ModelProto) -> onnx.ModelProto:
    """Its one output becomes the logistic loss of a linear head on the first token."""
    graph = model.graph
    graph.input.append(helper.make_tensor_value_info("signs", onnx.TensorProto.FLOAT, ["lines"]))
    graph.initializer.append(numpy_helper.from_array(HEAD, "head"))
    graph.initializer.append(numpy_helper.from_array(np.array(0), "first"))
    graph.node.extend(
        [
            helper.make_node("Gather", ["last_hidden_state", "first"], ["summary"], axis=1),
            helper.make_node("MatMul", ["summary", "head"], ["scores"]),
            helper.make_node("Mul", ["scores", "signs"], ["margins"]),
            helper.make_node("Neg", ["margins"], ["misses"]),
            helper.make_node("Softplus", ["misses"], ["losses"]),
            helper.make_node("ReduceMean", ["losses"], ["loss"], keepdims=0),
        ]
    )
    graph.output[0].CopyFrom(helper.make_tensor_value_info("loss", onnx.TensorProto.FLOAT, []))
    return model


def train(batch: Arrays) -> Iterator[float]:
    model = with_loss(onnx.load(hf_hub_download(EXPORT, "onnx/model.onnx")))
    weights = {
        tensor.name: numpy_helper.to_array(tensor).copy()
        for tensor in model.graph.initializer
        if tensor.name.startswith(("encoder.", "onnx::MatMul", "head"))
    }
    session = rwengine.Session(rwengine.grad(model, list(weights), weights_as_inputs=True))
    while True:
        outputs = session.run(batch | weights | {"loss.grad": np.ones((), np.float32)})
        for name, weight in weights.items():
            weight -= RATE * outputs[f"{name}.grad"]
        yield float(outputs["loss"])


def train_in_pytorch(batch: Arrays) -> Iterator[float]:
    """The same, from the checkpoint that was exported."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(CHECKPOINT).eval()  # no dropout
    head = torch.tensor(HEAD, requires_grad=True)
    optimiser = torch.optim.SGD([head, *model.encoder.parameters()], lr=RATE)
    inputs = {name: torch.from_numpy(array) for name, array in batch.items()}
    signs = inputs.pop("signs")
    while True:
        scores = model(**inputs).last_hidden_state[:, 0] @ head
        loss = torch.nn.functional.softplus(-scores * signs).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--compare", action="store_true", help="train in PyTorch too")
    args = parser.parse_args()
    batch = make_batch()
    runs = [train(batch)] + ([train_in_pytorch(batch)] if args.compare else [])
    print("step  rwengine" + ("   PyTorch" if args.compare else ""))
    for step, losses in enumerate(islice(zip(*runs, strict=True), args.steps)):
        print(f"{step:4}" + "".join(f"{loss:10.6f}" for loss in losses), flush=True)


if __name__ == "__main__":
    main()
