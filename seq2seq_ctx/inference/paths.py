"""Paths on any file system that `tf.io.gfile` knows, such as gs://bucket/model."""

import contextlib
import dataclasses
import io
import os
import posixpath
import typing
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

gfile = tf.io.gfile


def locate(path: str | os.PathLike[str]) -> Path:
    name = os.fspath(path).removeprefix("file://")
    return typing.cast(Path, Url(name.rstrip("/"))) if "://" in name else Path(name).expanduser()


def copy_tree(source: Path, target: Path) -> None:
    """The files at the top come last."""
    for folder, _, names in gfile.walk(str(source), topdown=False) if source.exists() else ():
        inside = target / folder.removeprefix(str(source)).strip("/")
        inside.mkdir(parents=True, exist_ok=True)
        for name in names:
            gfile.copy(posixpath.join(folder, name), str(inside / name))


@dataclasses.dataclass(frozen=True)
class Url:
    """As much of `Path` as model folders and exports need. `Path` itself would fold the "//"."""

    text: str

    def __str__(self) -> str:
        return self.text

    __fspath__ = __str__

    def __truediv__(self, name: str | Path) -> "Url":
        return Url(f"{self.text}/{name}".rstrip("/"))

    @property
    def name(self) -> str:
        return posixpath.basename(self.text)

    @property
    def parent(self) -> "Url":
        return Url(posixpath.dirname(self.text))

    def with_name(self, name: str) -> "Url":
        return self.parent / name

    def resolve(self) -> "Url":
        return self

    def exists(self) -> bool:
        with _as_os_errors():
            return gfile.exists(self.text)

    def glob(self, pattern: str) -> list["Url"]:
        with _as_os_errors():
            return [Url(name) for name in gfile.glob(f"{self.text}/{pattern}")]

    def mkdir(self, **_: bool) -> None:
        with _as_os_errors():
            gfile.makedirs(self.text)

    def read_bytes(self) -> bytes:
        with _as_os_errors(), gfile.GFile(self.text, "rb") as file:
            return file.read()

    @contextlib.contextmanager
    def open(self, mode: str) -> Iterator[io.BytesIO]:
        """A whole file is one request, as a bucket prefers. `mode` is "rb" or "wb"."""
        content = io.BytesIO(self.read_bytes() if mode == "rb" else b"")
        yield content
        if mode == "wb":
            with _as_os_errors(), gfile.GFile(self.text, "wb") as file:
                file.write(content.getvalue())

    def replace(self, target: "Url") -> "Url":
        with _as_os_errors():
            gfile.rename(self.text, target.text, overwrite=True)
        return target

    def unlink(self, missing_ok: bool = False) -> None:
        if self.exists() or not missing_ok:
            with _as_os_errors():
                gfile.remove(self.text)


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        kind = FileNotFoundError if isinstance(error, tf.errors.NotFoundError) else OSError
        raise kind(error.message) from error
