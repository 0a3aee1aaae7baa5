"""The files that a model's weights are mapped from, which must not be written to."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from . import _core


@dataclass(frozen=True)
class MappedFile:
    path: Path
    identity: tuple[int, int]
    version: tuple[int, int]

    @staticmethod
    def at(path: Path) -> MappedFile:
        status = path.stat()
        identity, version = (status.st_dev, status.st_ino), (status.st_size, status.st_mtime_ns)
        return MappedFile(path, identity, version)

    def check(self) -> None:
        """A file that is deleted, or replaced by another, stays mapped as it was."""
        try:
            now = MappedFile.at(self.path)
        except OSError:
            return
        if now.identity == self.identity and now.version != self.version:
            raise _core.Error(f"{self.path} has been written to since it was loaded; load it again")
