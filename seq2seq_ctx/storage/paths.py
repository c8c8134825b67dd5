"""Paths on any file system that `tf.io.gfile` knows, such as gs://bucket/model."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf
from etils import epath
from etils.epath import backend, gpath

type AnyPath = Path | epath.Path


class _Remote(gpath.PosixGPath):
    """By itself, epath takes only four schemes. It would fold the "//" of any other."""

    _backend = backend.tf_backend

    @property
    def _path_str(self) -> str:
        return re.sub(":/+", "://", super()._path_str, count=1)


def locate(path: str | os.PathLike[str]) -> AnyPath:
    name = os.fspath(path).removeprefix("file://")
    if "://" not in name:
        return Path(name).expanduser()
    with as_os_errors():
        _Remote(name).exists()  # an unknown scheme, or a lack of credentials, shows here
    return _Remote(name)


def is_local(path: AnyPath) -> bool:
    return not isinstance(path, _Remote)


def resolved(path: AnyPath) -> AnyPath:
    return path.resolve() if is_local(path) else path


def copy_tree(source: AnyPath, target: AnyPath, skipped: tuple[str, ...] = ()) -> None:
    """The files at the top come last. `skipped` names folders at the top."""
    for folder, _, names in tf.io.gfile.walk(str(source), topdown=False) if source.exists() else ():
        relative = folder.removeprefix(str(source)).strip("/")
        if relative.partition("/")[0] in skipped:
            continue
        inside = target / relative
        inside.mkdir(parents=True, exist_ok=True)
        for name in names:
            tf.io.gfile.copy(f"{folder}/{name}", str(inside / name))


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        kind = FileNotFoundError if isinstance(error, tf.errors.NotFoundError) else OSError
        raise kind(error.message) from error
