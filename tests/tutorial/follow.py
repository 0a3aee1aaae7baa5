"""Follows a page as a reader would, in an empty folder beside the shipped rules.

A code block after "`NAME`:" is saved as that file. In a console block, each `$` line is run: it
must print the lines shown ("..." stands for any text), and exit 0 unless it ends in "# exits 1".
"""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w*)\n(.*?)```", re.DOTALL)


def run_step(rwengine: Path, step: str, folder: Path) -> None:
    command, *shown = step.splitlines()
    done = subprocess.run(
        [str(rwengine), *shlex.split(command, comments=True)[1:]],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    pattern = ".*?".join(re.escape(part.strip()) for part in "\n".join(shown).split("..."))
    status = 1 if command.endswith("# exits 1") else 0
    if done.returncode != status or not re.fullmatch(pattern, done.stdout.strip(), re.DOTALL):
        raise SystemExit(f"$ {command}\nexited {done.returncode}, and printed:\n{done.stdout}")


def main() -> None:
    rwengine, page = (Path(argument).resolve() for argument in sys.argv[1:])
    steps = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "rules").symlink_to(Path("rules").resolve())
        for name, language, text in BLOCK.findall(page.read_text()):
            if language == "console":
                for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    run_step(rwengine, step, folder)
                    steps += 1
            elif name:
                (folder / name).write_text(text)
    if steps == 0:
        raise SystemExit(f"{page} has no commands")
    print(f"{steps} commands print what the page shows")


if __name__ == "__main__":
    main()
