"""What every filesystem under test can do."""

from abc import ABC, abstractmethod
from pathlib import Path

from systems.processes import Command


class Store(ABC):
    name: str

    @abstractmethod
    def put(self, source: Path, path: str) -> None:
        """Copies a file, or a directory of files, with the system's own command. The parent of `path` is there."""

    @abstractmethod
    def cat_command(self, path: str) -> Command: ...

    @abstractmethod
    def cat_directory_command(self, directory: str, prefix: str = "") -> Command:
        """Prints the files whose names start with `prefix`, in the order of their names."""

    @abstractmethod
    def ls(self, directory: str) -> list[str]:
        """The names in a directory, from the system's own command."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def delete(self, path: str) -> None:
        """Returns once the servers have finished deleting, so that the work does not affect a measurement."""

    @abstractmethod
    def storage_pids(self) -> list[int]:
        """The servers that hold names and data."""

    def stored(self, source: Path) -> str:
        """The path of an input, which is put there the first time."""
        path = input_path(source)
        if not self.exists(path):
            self.put(source, path)
        return path


def input_path(source: Path) -> str:
    return f"/{source.parent.name}-{source.name}"
