"""Writes a model folder's signatures as a SavedModel for TensorFlow Serving."""

import contextlib
import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from seq2seq_ctx.config.settings import as_dict
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference import exported, servable
from seq2seq_ctx.inference.answering import FaqSignatures, open_signatures
from seq2seq_ctx.inference.signatures import Signatures
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.storage.paths import AnyPath, copy_tree, is_local, locate

_INCOMPLETE = "incomplete-"


def export(
    model_dir: str | os.PathLike[str],
    export_dir: str | os.PathLike[str],
    decoding: str = "default",
    model_params: Mapping[str, Any] | None = None,
    custom_objects: Mapping[str, type] | None = None,
) -> AnyPath:
    """Adds the next numbered version to `export_dir`, whole or not at all, and returns its path.

    `decoding` is the preset that `serving_default` and `nbest` use.
    """
    base = locate(export_dir)
    if (base / "saved_model.pb").exists():
        raise ModelError(f"{base} is one version of an export. Give the folder above it.")
    folder = ModelFolder(model_dir)
    signatures = open_signatures(folder, model_params or {}, custom_objects or {}, decoding, True)
    # Serving loads a numbered folder as soon as it exists, so the number comes last.
    try:
        with _staging(Path(base if is_local(base) else tempfile.gettempdir())) as staging:
            _write(signatures, staging)
            return _publish(staging, base)
    except (OSError, tf.errors.OpError) as error:
        cause = getattr(error, "strerror", None) or _system_message(str(error))
        raise ModelError(f"Cannot write the export to {base}: {cause}.") from error


def _write(signatures: Signatures | FaqSignatures, version: Path) -> None:
    functions = {name: signatures[name].get_concrete_function() for name in signatures.exported}
    tf.saved_model.save(_state_of(signatures.tables(), functions), str(version), functions)
    manifest = {
        "format_version": exported.FORMAT_VERSION,
        "acts": signatures.labels,
        "decoding": as_dict(signatures.decoding),
        "pretrained": signatures.load.pretrained,
    }
    files.write_json(version / exported.MANIFEST, manifest)
    servable.write_warmup(version, functions)
    servable.check(version)


@contextlib.contextmanager
def _staging(parent: Path) -> Iterator[Path]:
    """A place to write in, which is locked while in use. Clears those of killed exports."""
    for leftover in parent.glob(_INCOMPLETE + "[0-9a-f]" * 32):
        with contextlib.suppress(OSError), files.locked(leftover):
            shutil.rmtree(leftover)
    folder = parent / f"{_INCOMPLETE}{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        with files.locked(folder):
            yield folder / "version"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _system_message(text: str) -> str:
    """TensorFlow's errors give an op and a path before the system's own words."""
    lines = text.strip().splitlines() or [""]
    line = next((line for line in lines if "; " in line), lines[0])
    return line.rpartition("; ")[2].partition(" [Op:")[0].strip(" .")


def _state_of(tables: list[Any], functions: Mapping[str, Any]) -> tf.Module:
    """Keras's wrappers around variables would be saved in a way that Serving cannot restore."""
    read = {tensor.ref() for each in functions.values() for tensor in each.captured_inputs}
    variables = {v.handle.ref(): v for each in functions.values() for v in each.variables}
    module = tf.Module()
    module.weights = [v for handle, v in variables.items() if handle in read]  # tiles, not kernels
    module.tables = tables
    return module


def _publish(staging: Path, base: AnyPath) -> AnyPath:
    while True:
        version = base / str(max(exported.versions(base), default=0) + 1)
        if not is_local(base):  # a bucket cannot rename a folder: the graph comes last
            copy_tree(staging, version)
            return version
        try:
            return staging.rename(version)
        except OSError as error:
            if error.errno != errno.ENOTEMPTY:  # which means that another export took the number
                raise
