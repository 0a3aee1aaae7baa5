"""The whole models: full-size architectures with random weights, exported on first use."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Tensors: TypeAlias = dict[str, np.ndarray[Any, Any]]
TEXT = ("input_ids", "attention_mask")
IMAGE = ("pixel_values",)


@dataclass(frozen=True)
class Model:
    title: str
    # <architecture>_<exporter><opset>_<attention>
    file_stem: str
    transformers_class: str
    inputs: tuple[str, ...]
    # Sequence lengths, or None for one 224 x 224 image.
    lengths: tuple[int | None, ...]
    # ONNX Runtime's transformer optimiser takes a family, the heads and the hidden size.
    optimiser: tuple[str, int, int] | None
    config: dict[str, Any] = field(default_factory=dict)

    def feed(self, length: int | None, batch: int = 1) -> Tensors:
        random = np.random.default_rng(0)
        if length is None:
            return {"pixel_values": random.standard_normal((batch, 3, 224, 224), np.float32)}
        ids = random.integers(3, 1000, (batch, length))
        return dict(zip(self.inputs, (ids, np.ones_like(ids), np.zeros_like(ids)), strict=False))

    def file(self, folder: Path) -> Path:
        path = folder / f"{self.file_stem}.onnx"
        if not path.exists():
            print(f"exporting {path}", flush=True)
            partial = path.with_suffix(".partial.onnx")
            export(self, partial)
            partial.rename(path)
        return path


SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}
BERT = Model(
    "BERT-base",
    "bert_base_ts17_eager",
    "BertModel",
    (*TEXT, "token_type_ids"),
    (16, 128),
    ("bert", 12, 768),
)
SMOLLM2_135M = Model(
    "SmolLM2-135M",
    "smollm2_135m_dynamo18_sdpa",
    "LlamaForCausalLM",
    TEXT,
    (1, 128),
    ("gpt2", 9, 576),
    SMOLLM2,
)
MODELS = (
    BERT,
    Model("GPT-2", "gpt2_base_ts17_eager", "GPT2LMHeadModel", TEXT, (128,), ("gpt2", 12, 768)),
    SMOLLM2_135M,
    Model("ViT-base", "vit_base_ts17_sdpa", "ViTModel", IMAGE, (None,), ("vit", 12, 768)),
    Model(
        "ResNet-50",
        "resnet50_ts17_none",
        "ResNetForImageClassification",
        IMAGE,
        (None,),
        None,
        {"num_labels": 1000},
    ),
)


def build_network(model: Model) -> Any:
    # These take seconds to import, and are needed only once.
    import torch
    import transformers

    attention = model.file_stem.rsplit("_", 1)[1]
    torch.manual_seed(0)
    network_class = getattr(transformers, model.transformers_class)
    options = {} if attention == "none" else {"attn_implementation": attention}
    network = network_class(network_class.config_class(**model.config, **options))
    network.config.use_cache = False
    with torch.no_grad():
        # Biases of 0 and scales of 1 would be optimised away.
        for parameter in network.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    return network


def export(model: Model, path: Path) -> None:
    import torch

    exporter = model.file_stem.rsplit("_", 2)[1]
    network = build_network(model)

    def forward(_: object, *tensors: object) -> object:
        return network(**dict(zip(model.inputs, tensors, strict=True)))[0]

    wrapper = type("Positional", (torch.nn.Module,), {"forward": forward})()
    wrapper.network = network
    is_text = model.inputs != IMAGE
    axes = {0: "batch", 1: "seq"} if is_text else {0: "batch"}
    dynamo = exporter.startswith("dynamo")
    shapes: dict[str, Any] = (
        {"dynamic_shapes": ((axes,) * len(model.inputs),), "external_data": False}
        if dynamo
        else {"dynamic_axes": dict.fromkeys(model.inputs, axes)}
    )
    torch.onnx.export(
        wrapper.eval(),
        tuple(map(torch.from_numpy, model.feed(11 if is_text else None, batch=2).values())),
        path,
        input_names=list(model.inputs),
        output_names=["output"],
        opset_version=int(exporter[-2:]),
        dynamo=dynamo,
        **shapes,
    )
