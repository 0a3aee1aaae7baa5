"""Export Paddle models, with inputs and the results of Paddle's predictor, for paddle_check.

Needs paddlepaddle and onnx. Run it from the project's root:
python -m tests.peers.paddle_export FOLDER [TEXT...]
"""

import argparse
import json
import sys
import warnings
from pathlib import Path

from tests.peers import paddle_models, paddle_ops
from tests.peers.paddle_case import export


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("texts", nargs="*", help="only the cases with one of these in their name")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    args.folder.mkdir(parents=True, exist_ok=True)
    failed = 0
    for case in (*paddle_ops.cases(), *paddle_models.cases()):
        if not any(text in case.name for text in args.texts or [""]):
            continue
        try:
            export(case, args.folder)
            (args.folder / f"{case.name}.fused").write_text(json.dumps(case.fused))
        except Exception as problem:  # Paddle's errors have no narrower base.
            print(f"{case.name}: Paddle failed: {str(problem).strip()[-500:]}", flush=True)
            failed += 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
