"""Check that includes point one way: along the arrows below, and never in a circle of folders.

Usage: layers.py FILE..., with the C++ and CUDA sources named from the project's root.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# What each folder may include from outside itself. The longest name that fits a file decides.
ARROWS = {
    "cli": ("api", "verify", "runtime", "engine"),
    "python": ("api", "verify", "runtime", "engine"),
    "api": ("verify", "runtime", "engine"),
    "verify": ("runtime", "engine", "kernels"),
    "runtime": ("engine", "kernels"),
    "runtime/execute": ("runtime/compile", "runtime/interface", "engine", "kernels"),
    "runtime/compile": ("runtime/interface", "engine", "kernels"),
    "runtime/backends": ("runtime/calls", "runtime/interface", "engine", "kernels"),
    "runtime/calls": ("runtime/interface", "kernels"),
    "runtime/interface": ("engine", "kernels"),
    "engine": (),
    "kernels": (),
}
Include = tuple[Path, Path]


def includes(files: Sequence[Path]) -> Iterator[Include]:
    for file in files:
        for name in re.findall(r'^#\s*include "(.+)"', file.read_text(), re.MULTILINE):
            if Path(name).is_file():
                yield file, Path(name)


def against_arrows(file: Path, header: Path) -> bool:
    layers = [layer for layer in ARROWS if file.is_relative_to(layer)]
    if not layers:
        return False
    own = max(layers, key=len)
    return not any(header.is_relative_to(layer) for layer in (own, *ARROWS[own]))


def find_circle(edges: Sequence[Include]) -> list[Include]:
    """Under each folder, its own files count as one part and each subfolder as another."""
    graph: dict[Path, dict[Path, Include]] = defaultdict(dict)
    for file, header in edges:
        a, b = file.parent.parts, header.parent.parts
        if a == b:
            continue
        shared = next(i for i in range(len(a) + 1) if a[i : i + 1] != b[i : i + 1])
        source, target = (
            Path(*parts[:shared], *parts[shared : shared + 1] or "*") for parts in (a, b)
        )
        graph[source][target] = (file, header)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = error.args[1]
        return [graph[source][target] for target, source in zip(circle, circle[1:], strict=False)]
    return []


def main() -> int:
    edges = list(includes([Path(name) for name in sys.argv[1:]]))
    faults = [f"{f} may not include {h}" for f, h in edges if against_arrows(f, h)]
    faults += [f"in a circle of folders, {f} includes {h}" for f, h in find_circle(edges)]
    print("\n".join(faults) or f"layers: {len(edges)} includes point one way")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
