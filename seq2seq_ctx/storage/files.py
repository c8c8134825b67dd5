"""Writes that either finish or leave the old file as it was, and named arrays on disk."""

import contextlib
import fcntl
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np

from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.storage.paths import AnyPath, as_os_errors, is_local

Arrays = dict[str, np.ndarray]


@contextlib.contextmanager
def replacing(path: AnyPath) -> Iterator[IO[bytes]]:
    partial = path.parent / f"{path.name}.partial"
    with as_os_errors():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if is_local(path):
                with open(partial, "wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
            else:  # a whole file is one request, as a bucket prefers
                yield (content := io.BytesIO())
                partial.write_bytes(content.getvalue())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(folder: AnyPath) -> Iterator[None]:
    """Raises BlockingIOError if another holds the lock, which lasts no longer than its process."""
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def write_text(path: AnyPath, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: AnyPath, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, default=str) + "\n")


@contextlib.contextmanager
def reading(path: AnyPath) -> Iterator[None]:
    """Reports any failure to read or parse `path` as damage to that file."""
    try:
        with as_os_errors():
            yield
    except FileNotFoundError as error:
        raise ModelError(f"{path} is missing.") from error
    except KeyError as error:
        raise ModelError(f"{path} is damaged, or is not ours: it has no {error}.") from error
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ModelError(f"{path} is damaged: {error}") from error


def read_json(path: AnyPath) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def save_variables(path: AnyPath, variables: Mapping[str, Any], notes: Mapping[str, Any]) -> None:
    """Saves each variable under its name, with `notes` as JSON."""
    arrays = {name: variable.numpy() for name, variable in variables.items()}
    with replacing(path) as file:
        np.savez(file, notes=json.dumps(notes), **arrays)


def read_notes(path: AnyPath) -> dict[str, Any]:
    with _archive(path) as saved:
        return json.loads(saved["notes"].item())


def read_arrays(path: AnyPath) -> Arrays:
    with _archive(path) as saved:
        return {name: saved[name] for name in saved if name != "notes"}


def assign(variables: Mapping[str, Any], arrays: Arrays, path: AnyPath, whole: bool = True) -> None:
    """Assigns every variable, from the `whole` of the arrays of that file or a part, or fails."""
    spare = set(arrays) - set(variables) if whole else set()
    if unmatched := sorted(spare | set(variables) - set(arrays)):
        raise ModelError(f"{path} is not from this model: they differ in {unmatched[0]}.")
    for name, variable in variables.items():
        if arrays[name].shape != tuple(variable.shape):
            raise ModelError(
                f"{path} does not fit this config and vocabulary: its {name} has shape "
                f"{arrays[name].shape}, not {tuple(variable.shape)}."
            )
        variable.assign(arrays[name])


def check_format(path: AnyPath, version: Any, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise ModelError(
            f"{path} has format {version}, but this release reads up to {newest}. "
            "Upgrade seq2seq_ctx."
        )


@contextlib.contextmanager
def _archive(path: AnyPath) -> Iterator[Any]:
    with (
        reading(path),
        open(path, "rb") if is_local(path) else io.BytesIO(path.read_bytes()) as file,
        np.load(file, allow_pickle=False) as saved,
    ):
        yield saved
