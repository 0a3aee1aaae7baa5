"""Times whole models on rwengine and its peers, side by side. Run it on a quiet machine."""

import argparse
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import quantized
import report
import single_ops
import whole_models
from engines import PEER_VERSIONS, Product
from models import MODELS

ROOT = Path(__file__).resolve().parents[2]
SINGLE_OPS = {
    "sparse": single_ops.sparse_linear,
    "user_op": single_ops.user_op,
    "window": single_ops.window,
    "group_norm": single_ops.group_norm,
}


def raise_limits(product: Product, limits: report.Limits) -> None:
    """Keeps the best of each limit, since one measurement may fall into a slow spell."""
    for threads, best in limits.items():
        for name, value in product.limits(threads).items():
            best[name] = max(value, best.get(name, value))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--models",
        type=Path,
        default=ROOT / "build/bench",
        help="where the exported models are kept (4 GB)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=ROOT / "build/bench",
        help="for performance.md and performance.svg",
    )
    parser.add_argument(
        "--only", default="*", help="a glob, such as 'bert*', 'int8*', sparse or user_op"
    )
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    for folder in (args.models, args.out):
        folder.mkdir(parents=True, exist_ok=True)

    cases: list[whole_models.Case] = []
    gains: list[single_ops.Gain] = []
    with tempfile.TemporaryDirectory(dir=args.out) as scratch:
        product = Product(args.build, ROOT / "rules", Path(scratch))
        limits: report.Limits = {1: {}, 2: {}}
        raise_limits(product, limits)
        for model in (model for model in MODELS if fnmatch(model.file_stem, args.only)):
            for case in whole_models.measure(product, model, model.file(args.models), args.rounds):
                print(
                    f"{case.title}, threads {case.threads}: {report.speedup(case):.2f}x", flush=True
                )
                cases.append(case)
            raise_limits(product, limits)
        races = list(quantized.measure(product, args.models, args.only, args.rounds))
        for name, measure in SINGLE_OPS.items():
            if fnmatch(name, args.only):
                gains += measure(product, args.rounds)

    peers = ", ".join(f"{peer} {version}" for peer, version in PEER_VERSIONS.items())
    machine = f"{limits[1]['simd']}, {'with' if limits[1]['bf16_dot'] else 'without'} bf16 products"
    text = f"{report.markdown(cases, races, gains, limits)}\n\n{machine}; {peers}\n"
    (args.out / "performance.md").write_text(text)
    if cases:
        report.draw_chart(cases, args.out / "performance.svg")
    print(text)


main()
