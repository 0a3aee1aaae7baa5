"""Run clang-tidy on everything that a build folder compiles, as it compiles it.

Usage: tidy.py BUILD [REGEX...], where a REGEX chooses among the units.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GCC_ONLY = re.compile(r" -fvect-cost-model=\S+")


def write_commands(build: Path) -> list[str]:
    """Copy the C++ compile commands in a form that clang takes, without the generated parser's."""
    commands = {
        entry["file"]: entry | {"command": GCC_ONLY.sub("", entry["command"])}
        for entry in json.loads((build / "compile_commands.json").read_text())
        if entry["file"].endswith((".cpp", ".cxx"))
        and not Path(entry["file"]).is_relative_to(build / "grammar")
    }
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy/compile_commands.json").write_text(json.dumps(list(commands.values())))
    return sorted(commands)


def lint(build: Path, unit: str) -> bool:
    command = ["clang-tidy-16", "--quiet", f"--config-file={ROOT}/.clang-tidy", f"-p={build}/tidy"]
    command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error", unit]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout, done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    chosen = [unit for unit in write_commands(build) if re.search("|".join(sys.argv[2:]), unit)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda unit: lint(build, unit), chosen))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} units are clean")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
