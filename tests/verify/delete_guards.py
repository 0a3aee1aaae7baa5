"""Deletes each `where` line of some rules in turn, and counts how many the checks notice.

Usage: python3 tests/verify/delete_guards.py build/rwengine rules [TEXT]

With TEXT, only the files whose path contains it lose their guards. A survivor is a needless guard,
a guard about cost alone, or a hole in the tests.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ITEM = re.compile(r"^(rule|pattern|fuse) ([\w.]+)(.*(?:\n .*)*)", re.MULTILINE)


@dataclass
class Guard:
    line: int
    text: str
    owner: str
    file_without: str


def guards_in(text: str) -> Iterator[Guard]:
    """Expects the layout of `rwengine fmt`, where a continued line is indented further."""
    lines = text.splitlines(keepends=True)
    owner = ""
    for start, line in enumerate(lines):
        if item := ITEM.match(line):
            owner = item[2]
        if not line.startswith("  where "):
            continue
        end = start + 1
        while lines[end].startswith("   "):
            end += 1
        yield Guard(start + 1, line.strip(), owner, "".join(lines[:start] + lines[end:]))


def rules_using(name: str, items: list[tuple[str, str, str]]) -> set[str]:
    """The rule of that name, or those that reach the pattern of that name."""
    reached = {name}
    while fresh := {
        owner
        for _, owner, text in items
        if owner not in reached and any(re.search(rf"\b{used}\(", text) for used in reached)
    }:
        reached |= fresh
    return {owner for kind, owner, _ in items if kind != "pattern" and owner in reached}


def first_check_to_fail(rwengine: str, folder: Path, guard: Guard, rules: set[str]) -> str:
    only = [word for rule in sorted(rules) for word in ("--only", rule)]
    tested = ["--only", guard.owner] if rules == {guard.owner} else []
    for command in (["test", *tested], ["verify", *only]):
        done = subprocess.run(
            [rwengine, *command, str(folder)], capture_output=True, text=True, check=False
        )
        if done.returncode == 1:
            return command[0]
        if done.returncode != 0 and "no test's name" not in done.stderr:
            raise SystemExit(f"without '{guard.text}', {command[0]} fails: {done.stderr}")
    return "survived"


def main() -> None:
    if len(sys.argv) not in (3, 4):
        raise SystemExit(__doc__)
    rwengine, rules, wanted = [*sys.argv[1:], ""][:3]
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(rules, Path(scratch) / "rules"))
        files = sorted(folder.rglob("*.rw"))
        items = [item for file in files for item in ITEM.findall(file.read_text())]
        for file in files:
            name = file.relative_to(folder)
            original = file.read_text()
            for guard in guards_in(original if wanted in str(name) else ""):
                file.write_text(guard.file_without)
                users = rules_using(guard.owner, items)
                outcome = first_check_to_fail(rwengine, folder, guard, users)
                tally[outcome] += 1
                print(f"{outcome:8} {name}:{guard.line} {guard.owner}: {guard.text}", flush=True)
            file.write_text(original)
    print(
        f"{tally.total()} guards: {tally['test']} caught by test, "
        f"{tally['verify']} more by verify, {tally['survived']} survived"
    )


if __name__ == "__main__":
    main()
