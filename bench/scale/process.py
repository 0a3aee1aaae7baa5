"""Times commands, and measures their memory."""

import os
import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

Command = list[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    """Resident, with the pages of mapped files."""
    output: str


def run(command: Command, heap_limit: int | None = None) -> Run:
    """Fails unless the command succeeds. Mapped files do not count against `heap_limit`."""

    def limit() -> None:
        if heap_limit is not None:
            resource.setrlimit(resource.RLIMIT_DATA, (heap_limit, heap_limit))

    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=limit) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024, output)


def side_by_side(commands: list[Command], rounds: int, outputs: Path) -> list[Run]:
    """The fastest run of each command, taking them in turn. Each finds `outputs` empty."""

    def run_afresh(command: Command) -> Run:
        # Replacing a file would wait for the disk.
        for earlier in outputs.iterdir():
            earlier.unlink()
        return run(command)

    runs = [[run_afresh(command) for command in commands] for _ in range(rounds)]
    return [min(column, key=lambda one: one.seconds) for column in zip(*runs, strict=True)]
