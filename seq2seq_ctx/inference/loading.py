"""Opens a model folder or an export as a `Bot`."""

import os
from collections.abc import Mapping
from typing import Any

from seq2seq_ctx import runtime
from seq2seq_ctx.config.settings import flatten
from seq2seq_ctx.errors import ConfigError, ModelError
from seq2seq_ctx.inference.bot import Bot
from seq2seq_ctx.inference.exported import find_version, open_export
from seq2seq_ctx.inference.folder import ModelFolder
from seq2seq_ctx.inference.signatures import Signatures


def load(path: str | os.PathLike[str], decoding: str, model_params: Mapping[str, Any]) -> Bot:
    folder, params = ModelFolder(path), flatten(model_params)
    if folder.manifest.exists():
        return Bot(Signatures(folder, params, tiled=runtime.has_one_thread_an_op()), decoding)
    folder.refuse_tensorflow_1()
    version = find_version(folder.path)
    if version is None:
        found = (
            "is neither a model folder nor an export" if folder.path.exists() else "does not exist"
        )
        raise ModelError(f"{folder.path} {found}.")
    if params:
        raise ConfigError(
            f"{path} is an export, whose decoding is fixed. Set {min(params)} at export."
        )
    return Bot(open_export(version), decoding)
