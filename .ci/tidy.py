"""Run clang-tidy on everything that a build folder compiles, as it compiles it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def units(build: Path) -> list[str]:
    """The C++ translation units, without the generated parser."""
    commands = json.loads((build / "compile_commands.json").read_text())
    files = {Path(command["file"]) for command in commands}
    return sorted(
        str(file)
        for file in files
        if file.suffix in (".cpp", ".cxx") and not file.is_relative_to(build / "grammar")
    )


def lint(build: Path, unit: str) -> bool:
    command = ["clang-tidy-16", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", f"-p={build}"]
    command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error", unit]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout, done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    chosen = [unit for unit in units(build) if all(word in unit for word in sys.argv[2:])]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda unit: lint(build, unit), chosen))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} units are clean")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
