"""Gives programs and modules private copies of the shared libraries that they need.

A host process may hold another protobuf, ONNX or Abseil, also under RTLD_GLOBAL. So the copies get
file names and symbol names of their own, and neither side can bind to the other's.

Usage: bundle.py PATCHELF NM FILE..., where the files lie in one folder.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Every Linux has these, and a process must have only one of each.
PLATFORM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")
PREFIX = "rwengine_"
# In a conda environment the second is its lib folder, whose libstdc++ torch needs to find loaded.
SEARCH_PATH = "$ORIGIN/libs:$ORIGIN/../../.."
LIBRARY_SEARCH_PATH = "$ORIGIN:$ORIGIN/../../../.."


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def needed_by(files: list[Path]) -> dict[str, Path]:
    """Directly or not, by the names that they are asked for."""
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", output_of("ldd", *files), re.MULTILINE)
    return {name: Path(path) for name, path in found}


def main() -> None:
    patchelf, nm, *names = sys.argv[1:]
    files = [Path(name) for name in names]
    libraries = needed_by(files)
    own = {name: path for name, path in libraries.items() if not PLATFORM.match(name)}

    def defined_in(paths: list[Path]) -> set[str]:
        listing = output_of(nm, "--dynamic", "--defined-only", *paths)
        return set(re.findall(r"^\w+ [^A] ([^@\s]+)", listing, re.MULTILINE))

    platform = [path for name, path in libraries.items() if name not in own]
    symbols = defined_in(list(own.values())) - defined_in(platform)
    folder = files[0].parent / "libs"
    folder.mkdir(exist_ok=True)
    copies = [Path(shutil.copyfile(path, folder / (PREFIX + name))) for name, path in own.items()]
    renamings = [word for name in own for word in ("--replace-needed", name, PREFIX + name)]
    with tempfile.NamedTemporaryFile("w") as table:
        table.writelines(f"{symbol} {PREFIX}{symbol}\n" for symbol in sorted(symbols))
        table.flush()
        for file in (*files, *copies):
            search_path = SEARCH_PATH if file in files else LIBRARY_SEARCH_PATH
            output_of(patchelf, *renamings, file)
            output_of(patchelf, "--force-rpath", "--set-rpath", search_path, file)
            output_of(patchelf, "--rename-dynamic-symbols", table.name, file)
    for copy in copies:
        output_of(patchelf, "--set-soname", copy.name, copy)


if __name__ == "__main__":
    main()
