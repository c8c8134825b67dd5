"""Writes a model folder's signatures as a SavedModel for TensorFlow Serving."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from seq2seq_ctx.config.settings import as_dict
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.inference import exported, files, servable
from seq2seq_ctx.inference.folder import ModelFolder
from seq2seq_ctx.inference.paths import copy_tree, locate
from seq2seq_ctx.inference.signatures import Signatures


def export(
    model_dir: str | os.PathLike[str],
    export_dir: str | os.PathLike[str],
    decoding: str = "default",
    model_params: Mapping[str, Any] | None = None,
) -> Path:
    """Adds the next numbered version to `export_dir`, whole or not at all, and returns its path.

    `decoding` is the preset that `serving_default` and `nbest` use.
    """
    base = locate(export_dir)
    if (base / "saved_model.pb").exists():
        raise ModelError(f"{base} is one version of an export. Give the folder above it.")
    signatures = Signatures(ModelFolder(model_dir), model_params or {}, decoding, tiled=True)
    functions = {name: signatures[name].get_concrete_function() for name in signatures.names}
    # Serving loads a numbered folder as soon as it exists, so the number comes last.
    beside = base if isinstance(base, Path) else Path(tempfile.gettempdir())
    staging = beside / f"incomplete-{uuid.uuid4().hex}"
    try:
        tf.saved_model.save(_state_of(signatures, functions), str(staging), functions)
        manifest = {
            "format_version": exported.FORMAT_VERSION,
            "acts": signatures.labels,
            "decoding": as_dict(signatures.decoding),
        }
        files.write_json(staging / exported.MANIFEST, manifest)
        servable.write_warmup(staging, functions)
        servable.check(staging)
        return _publish(staging, base)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _state_of(signatures: Signatures, functions: Mapping[str, Any]) -> tf.Module:
    """Keras's wrappers around variables would be saved in a way that Serving cannot restore."""
    generator, classifiers = signatures.responder.generator, signatures.encoders.classifiers
    layers: list[Any] = [*classifiers, generator]
    vocabularies = dict.fromkeys([*(x.vocabulary for x in layers), generator.source_vocabulary])
    read = {tensor.ref() for each in functions.values() for tensor in each.captured_inputs}
    variables = {v.handle.ref(): v for each in functions.values() for v in each.variables}
    module = tf.Module()
    module.weights = [v for handle, v in variables.items() if handle in read]  # tiles, not kernels
    module.tables = [table for vocabulary in vocabularies for table in vocabulary.tables]
    return module


def _publish(staging: Path, base: Path) -> Path:
    while True:
        version = base / str(max(exported.versions(base), default=0) + 1)
        if staging.parent != base:  # a bucket cannot rename a folder, so there the graph comes last
            copy_tree(staging, version)
            return version
        try:
            return staging.rename(version)
        except OSError as error:
            if error.errno != errno.ENOTEMPTY:  # which means that another export took the number
                raise
