"""A Llama-style checkpoint as an ONNX graph with a cache, without PyTorch or an exporter."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (it teaches NumPy the checkpoint's bfloat16)
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file


class Llama:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = load_file(folder / "model.safetensors")
        self.head_size = self.config["hidden_size"] // self.config["num_attention_heads"]
        self.model = helper.make_model(
            helper.make_graph([], "llama", [], []),
            opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)],
        )
        self.graph = self.model.graph

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, name: str, value: NDArray[Any]) -> str:
        self.graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def weight(self, name: str) -> str:
        return self.constant(name, self.weights[f"model.{name}.weight"].astype(np.float32))

    def given(self, name: str, dtype: int, *shape: int | str) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def linear(self, x: str, name: str) -> str:
        return self.node("MatMul", x, self.node("Transpose", self.weight(name)))

    def norm(self, x: str, name: str) -> str:
        epsilon = self.config["rms_norm_eps"]
        return self.node("RMSNormalization", x, self.weight(name), epsilon=epsilon)

    def attention(self, x: str, layer: int, positions: list[str]) -> str:
        name, kv_heads = f"layers.{layer}.self_attn", self.config["num_key_value_heads"]
        shape = (1, kv_heads, "past", self.head_size)
        y = self.node(
            "GroupQueryAttention",
            *(self.linear(x, f"{name}.{part}_proj") for part in "qkv"),
            *(self.given(f"past.{layer}.{part}", TensorProto.FLOAT, *shape) for part in "kv"),
            *positions,
            domain="com.microsoft",
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=kv_heads,
            do_rotary=1,
        )
        for part in "kv":
            self.graph.node[-1].output.append(f"present.{layer}.{part}")
            self.graph.output.add(name=f"present.{layer}.{part}")
        return self.linear(y, f"{name}.o_proj")

    def mlp(self, x: str, name: str) -> str:
        gate, up = self.linear(x, f"{name}.gate_proj"), self.linear(x, f"{name}.up_proj")
        opened = self.node("Mul", gate, self.node("Sigmoid", gate))
        return self.linear(self.node("Mul", opened, up), f"{name}.down_proj")

    def positions(self) -> list[str]:
        """The last place, the length and the rotary tables. The mask is as long as all tokens."""
        mask = self.given("attention_mask", TensorProto.INT64, 1, "total")
        total = self.node("Cast", self.node("Shape", mask, start=1), to=TensorProto.INT32)
        last = self.node("Sub", total, self.constant("one", np.array([1], np.int32)))
        speeds = self.config["rope_theta"] ** -(np.arange(0, self.head_size, 2) / self.head_size)
        angles = np.outer(np.arange(self.config["max_position_embeddings"]), speeds)
        tables = [self.constant(f.__name__, f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
        return [last, total, *tables]

    def to_onnx(self) -> onnx.ModelProto:
        """It gives the logits of the last token only."""
        table, positions = self.weight("embed_tokens"), self.positions()
        x = self.node("Gather", table, self.given("input_ids", TensorProto.INT64, 1, "seq"))
        for layer in range(self.config["num_hidden_layers"]):
            name = f"layers.{layer}"
            normed = self.norm(x, f"{name}.input_layernorm")
            x = self.node("Add", x, self.attention(normed, layer, positions))
            normed = self.norm(x, f"{name}.post_attention_layernorm")
            x = self.node("Add", x, self.mlp(normed, f"{name}.mlp"))
        x = self.node("Gather", x, self.constant("end", np.array(-1)), axis=1)
        self.graph.node.append(
            helper.make_node("Gemm", [self.norm(x, "norm"), table], ["logits"], transB=1)
        )
        self.graph.output.add(name="logits")
        return self.model
