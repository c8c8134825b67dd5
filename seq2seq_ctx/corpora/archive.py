"""Reads a corpus alike from its zip archive and from the folder that it unpacks to."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from seq2seq_ctx.errors import DataError


def read_files(source: Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    """Yields the name and bytes of each file that matches `pattern`, at any depth, by name."""
    if source.is_dir():
        for name in _matching([path.as_posix() for path in source.rglob("*")], pattern, source):
            yield name, Path(name).read_bytes()
        return
    try:
        with zipfile.ZipFile(source) as archive:
            for name in _matching(archive.namelist(), pattern, source):
                yield f"{source}/{name}", archive.read(name)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{source} is damaged ({error}). Download it again.") from error


def fingerprint(source: Path) -> str:
    """A short hash that changes whenever the contents of `source` do."""
    digest = hashlib.sha256()
    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if path.is_file():
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _matching(names: list[str], pattern: str, source: Path) -> list[str]:
    # macOS adds a hidden "._name" twin of each file to the archives that it makes.
    found = sorted(
        name for name in names if PurePosixPath(name).match(pattern) and "/._" not in name
    )
    if not found:
        raise DataError(f"{source} holds no {pattern}, so it is not the corpus that its name says.")
    return found
