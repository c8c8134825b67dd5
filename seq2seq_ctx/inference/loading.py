"""Opens a model folder or an export as a `Bot`."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seq2seq_ctx import backends, runtime
from seq2seq_ctx.config.schema import FAQ
from seq2seq_ctx.errors import ConfigError, ModelError
from seq2seq_ctx.inference.answering import open_signatures
from seq2seq_ctx.inference.bot import Bot
from seq2seq_ctx.inference.export import export
from seq2seq_ctx.inference.exported import find_version, open_export
from seq2seq_ctx.inference.trained import Trained
from seq2seq_ctx.storage.folder import ModelFolder


def load(
    path: str | os.PathLike[str],
    decoding: str,
    model_params: Mapping[str, Any],
    custom_objects: Mapping[str, type],
) -> Bot:
    folder = ModelFolder(path)
    if folder.manifest.exists():
        if backends.loaded() == backends.TENSORFLOW:
            tiled = runtime.has_one_thread_an_op()
            return Bot(open_signatures(folder, model_params, custom_objects, tiled=tiled), decoding)
        # Search is a TensorFlow graph, which Keras can build on that backend alone.
        trained, classes = None, custom_objects
        if folder.read_config().model != FAQ:
            trained = Trained(folder, model_params, custom_objects)
            classes = trained.parts.classes()
        with tempfile.TemporaryDirectory() as base:
            arguments = path, base, "default", model_params, classes
            version = backends.call_on(backends.TENSORFLOW, export, *arguments)
            return Bot(open_export(Path(version), trained), decoding)
    folder.refuse_tensorflow_1()
    version = find_version(folder.path)
    if version is None:
        found = (
            "is neither a model folder nor an export" if folder.path.exists() else "does not exist"
        )
        raise ModelError(f"{folder.path} {found}.")
    if model_params:
        raise ConfigError(
            f"{path} is an export, whose decoding is fixed. Set {min(model_params)} at export."
        )
    return Bot(open_export(version), decoding)
