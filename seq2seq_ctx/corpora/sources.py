"""Finds the files that a user names: a file, a folder or a glob, gzipped or zipped or not."""

import contextlib
import dataclasses
import functools
import glob
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from seq2seq_ctx.corpora.lines import MAX_LINE, read_lines
from seq2seq_ctx.errors import DataError

MAX_EXPANSION = 500  # times a compressed file's size; ordinary text expands 3 to 20 times
_ALWAYS_ALLOWED = 1 << 24  # bytes


@dataclasses.dataclass
class Dropped:
    """How often something was left out, and where first, by the reason."""

    counts: Counter[str] = dataclasses.field(default_factory=Counter)
    places: dict[str, str] = dataclasses.field(default_factory=dict)

    def add(self, reason: str, place: str) -> None:
        self.counts[reason] += 1
        self.places.setdefault(reason, place)

    def report(self) -> list[str]:
        return [
            f"{reason}: {count:,} (first at {self.places[reason]})"
            for reason, count in self.counts.most_common()
        ]


class Source(NamedTuple):
    name: str
    open_stored: Callable[[], IO[bytes]]

    @property
    def path(self) -> PurePosixPath:
        """The name in lower case, as it would be once unpacked."""
        return PurePosixPath(self.name.lower().removesuffix(".gz"))

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _unpacking(self.name), self.open_stored() as file:
            gzipped = self.name.lower().endswith(".gz")
            yield io.BufferedReader(_Gunzipped(file, self.name)) if gzipped else file

    def lines(self, encoding: str, limit: int = MAX_LINE) -> Iterator[str]:
        with self.open() as file:
            yield from read_lines(file, encoding, self.name, limit)


def find_files(pattern: str) -> list[Path]:
    """In order of name. Inside a folder, hidden files and folders are passed over."""
    path = Path(pattern).expanduser()
    found = []
    for match in [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True)):
        inside = glob.glob(f"{glob.escape(str(match))}/**", recursive=True)
        found += [Path(name) for name in inside] if match.is_dir() else [match]
    if not (files := sorted({each for each in found if not each.is_dir()})):
        raise DataError(
            f"{pattern} holds no files." if path.exists() else f"{pattern} does not exist."
        )
    return files


@contextlib.contextmanager
def opened(pattern: str) -> Iterator[list[Source]]:
    """The files that `pattern` names, with each zip replaced by its members."""
    with contextlib.ExitStack() as archives:
        sources = []
        for path in find_files(pattern):
            if path.suffix.lower() != ".zip":
                sources.append(Source(str(path), functools.partial(_open, path)))
                continue
            with _unpacking(str(path)):
                sources += _members(archives.enter_context(zipfile.ZipFile(path)))
        yield sources


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _members(archive: zipfile.ZipFile) -> Iterator[Source]:
    members = sorted(archive.infolist(), key=lambda member: member.filename)
    unpacked = sum(member.file_size for member in members)
    check_expansion(str(archive.filename), Path(str(archive.filename)).stat().st_size, unpacked)
    for member in members:
        name = f"{archive.filename}/{member.filename}"
        if member.flag_bits & 1:
            raise DataError(f"{name} is protected by a password. Unpack it first.")
        if not member.is_dir() and "/." not in f"/{member.filename.removeprefix('./')}":
            yield Source(name, functools.partial(archive.open, member))


@contextlib.contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
    ) as error:
        raise DataError(f"{name} cannot be unpacked: {error}.") from error


def check_expansion(name: str, stored: int, unpacked: int) -> None:
    if unpacked > max(_ALWAYS_ALLOWED, MAX_EXPANSION * stored):
        raise DataError(
            f"{name} expands to over {MAX_EXPANSION} times its size, which is the limit. "
            "If that is right, unpack it first."
        )


class _Gunzipped(io.RawIOBase):
    """A gzip file does not say how large it is, so its expansion is checked as it is read."""

    def __init__(self, stored: IO[bytes], name: str) -> None:
        self._stored, self._name, self._file = stored, name, gzip.GzipFile(fileobj=stored)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        check_expansion(self._name, self._stored.tell(), self._file.tell())
        return self._file.readinto(buffer)
