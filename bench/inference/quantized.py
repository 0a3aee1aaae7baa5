"""Quantized models, as ONNX Runtime's own tools make them, on every engine."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from engines import Engine, OnnxRuntime, OpenVino, Ours, Product, relative_error, time_in_turn
from models import MODELS, Model
from whole_models import OPENVINO, ORT, OURS

# One rounding can flip a level, so two right runs differ by about what quantization costs.
TOLERANCE = 0.2


@dataclass(frozen=True)
class Race:
    title: str
    threads: int
    seconds: dict[str, float]


def dynamic_int8(_model: Model, file: Path, out: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(file, out, per_channel=True, reduce_range=True)


def calibrated_int8(model: Model, file: Path, out: Path) -> None:
    from onnxruntime import quantization

    feeds = iter([model.feed(model.lengths[0])])
    reader: Any = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        file, out, reader, per_channel=True, reduce_range=True, activation_type=unsigned
    )


def blocks_of_int4(_model: Model, file: Path, out: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(str(file), block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(str(out))


FORMS: dict[str, tuple[str, Callable[[Model, Path, Path], None]]] = {
    "BERT-base": ("int8", dynamic_int8),
    "ResNet-50": ("qdq", calibrated_int8),
    "SmolLM2-135M": ("int4", blocks_of_int4),
}


def race(product: Product, model: Model, file: Path, title: str, rounds: int) -> Iterator[Race]:
    graph = product.apply(file)
    for threads in (1, 2):
        engines: dict[str, Engine] = {
            OURS: Ours(product, graph, threads),
            ORT: OnnxRuntime(file, threads),
            OPENVINO: OpenVino(file, threads),
        }
        for length in model.lengths:
            outputs = {name: engine.feed(model.feed(length)) for name, engine in engines.items()}
            right = {
                name: engines[name]
                for name, output in outputs.items()
                if relative_error(output, outputs[ORT]) < TOLERANCE
            }
            if OURS not in right:
                raise SystemExit(f"{title}: our result is wrong")
            sized = title + (f", length {length}" if length else "")
            yield Race(sized, threads, time_in_turn(right, rounds))


def measure(product: Product, folder: Path, only: str, rounds: int) -> Iterator[Race]:
    logging.disable(logging.WARNING)
    for model in (model for model in MODELS if model.title in FORMS):
        form, quantize = FORMS[model.title]
        file = folder / f"{form}_{model.file_stem}.onnx"
        if not fnmatch(file.stem, only):
            continue
        if not file.exists():
            partial = file.with_suffix(".partial.onnx")
            quantize(model, model.file(folder), partial)
            partial.rename(file)
        yield from race(product, model, file, f"{model.title} {form}", rounds)
