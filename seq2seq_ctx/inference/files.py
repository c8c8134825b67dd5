"""Writes that either finish or leave the old file as it was, and named arrays on disk."""

import contextlib
import fcntl
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from seq2seq_ctx.errors import ModelError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
            if isinstance(path, Path):  # and not in a bucket
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Raises BlockingIOError if another holds the lock, which lasts no longer than its process."""
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, default=str) + "\n")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports any failure to read or parse `path` as damage to that file."""
    try:
        yield
    except FileNotFoundError as error:
        raise ModelError(f"{path} is missing.") from error
    except KeyError as error:
        raise ModelError(f"{path} is damaged, or is not ours: it has no {error}.") from error
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ModelError(f"{path} is damaged: {error}") from error


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def save_variables(path: Path, variables: Mapping[str, Any], notes: Mapping[str, Any]) -> None:
    """Saves each variable under its name, with `notes` as JSON."""
    arrays = {name: variable.numpy() for name, variable in variables.items()}
    with replacing(path) as file:
        np.savez(file, notes=json.dumps(notes), **arrays)


def read_notes(path: Path) -> dict[str, Any]:
    with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
        return json.loads(saved["notes"].item())


def restore_variables(
    path: Path, variables: Mapping[str, Any], whole: bool = True
) -> dict[str, Any]:
    """Assigns every variable, from the `whole` file or a part, or fails. Returns the notes."""
    with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
        spare = set(saved) - {"notes", *variables} if whole else set()
        if unmatched := sorted(spare | set(variables) - set(saved)):
            raise ModelError(f"{path} is not from this model: they differ in {unmatched[0]}.")
        for name, variable in variables.items():
            array = saved[name]
            if array.shape != tuple(variable.shape):
                raise ModelError(
                    f"{path} does not fit this config and vocabulary: its {name} has shape "
                    f"{array.shape}, not {tuple(variable.shape)}."
                )
            variable.assign(array)
        return json.loads(saved["notes"].item())


def check_format(path: Path, version: Any, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise ModelError(
            f"{path} has format {version}, but this release reads up to {newest}. "
            "Upgrade seq2seq_ctx."
        )
