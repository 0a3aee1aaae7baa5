"""Follows pages as a reader would, each in a new folder with the shipped rules and examples.

A code block after "`NAME`:" is saved as that file. In a console block, each `$` line is run: it
must print the lines shown ("..." stands for any text), and exit 0 unless it ends in "# exits 1".
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w*)\n(.*?)```", re.DOTALL)


def run_step(step: str, folder: Path) -> None:
    command, *shown = step.splitlines()
    if command.startswith("./dev test"):  # that is what runs this
        return
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command.replace("./dev run", "rwengine")],
        cwd=folder,
        env=os.environ | {"PATH": f"{folder}/build:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    pattern = ".*?".join(re.escape(part.strip()) for part in "\n".join(shown).split("..."))
    status = 1 if command.endswith("# exits 1") else 0
    if done.returncode != status or not re.fullmatch(pattern, done.stdout.strip(), re.DOTALL):
        raise SystemExit(f"$ {command}\nexited {done.returncode}, and printed:\n{done.stdout}")


def follow(page: Path, folder: Path) -> None:
    steps = 0
    for name, language, text in BLOCK.findall(page.read_text()):
        if language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                run_step(step, folder)
                steps += 1
        elif name:
            (folder / name).write_text(text)
    if steps == 0:
        raise SystemExit(f"{page} has no commands")
    print(f"{page}: {steps} commands print what it shows")


def main() -> None:
    rwengine, *pages = (Path(argument) for argument in sys.argv[1:])
    for page in pages:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            shutil.copytree("rules", folder / "rules")
            shutil.copytree("examples", folder / "examples")
            (folder / "build").mkdir()
            (folder / "build/rwengine").symlink_to(rwengine.resolve())
            follow(page, folder)


if __name__ == "__main__":
    main()
