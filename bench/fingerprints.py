"""Fingerprints, which compare two large outputs without keeping either."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from systems import duck
from systems.processes import Command, output_of

Fingerprint = Callable[[Path], object]


def of_bytes(file: Path) -> object:
    with file.open("rb") as reader:
        return hashlib.file_digest(reader, "sha256").digest()


def of_lines(file: Path) -> object:
    """Independent of the order of the lines."""
    return duck.execute(f"SELECT count(*), sum(hash(line)) FROM read_csv($file, {duck.LINES})", file=file)


def of_output(command: Command, fingerprint: Fingerprint) -> object:
    with output_of(command) as file:
        return fingerprint(file)
