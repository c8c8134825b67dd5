"""Dialogue models that know their conversation.

>>> bot = seq2seq_ctx.load("runs/css")
>>> bot.reply(["Hi.", "Hello.", "How are you?"]).text
"""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from seq2seq_ctx import runtime
from seq2seq_ctx.config.loader import load_config
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import flatten

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seq2seq_ctx.inference.bot import Bot


def load(
    path: str | os.PathLike[str],
    decoding: str = "default",
    model_params: Mapping[str, Any] | None = None,
) -> "Bot":
    """Opens a model folder or an export.

    `decoding` is what `reply` uses when given none, and `model_params` may set `inference.*` keys.
    """
    runtime.import_tensorflow()
    from seq2seq_ctx.inference import loading

    return loading.load(path, decoding, model_params or {})


def train(config_paths: str = "", **flags: Any) -> dict[str, Any]:
    """Does what the train command does with these flags. Returns the model's summary.json."""
    runtime.log_to_stderr()
    return run_training(load_config(config_paths, **flags))


def run_training(config: Config) -> dict[str, Any]:
    """`train`, for a config that is already loaded."""
    runtime.keep_freed_memory(however_large=config.params.softmax == "full")
    runtime.import_tensorflow()
    from seq2seq_ctx.training import job

    return job.train(config)


def export(
    model_dir: str | os.PathLike[str],
    export_dir: str | os.PathLike[str],
    decoding: str = "default",
    model_params: Mapping[str, Any] | None = None,
) -> os.PathLike[str]:
    """Does what the export command does. Returns the new version's folder."""
    runtime.import_tensorflow()
    from seq2seq_ctx.inference.export import export

    return export(model_dir, export_dir, decoding, flatten(model_params or {}))


def curves(*model_dirs: str | os.PathLike[str]) -> "Figure":
    """A plot of the models' training and dev losses."""
    runtime.import_tensorflow()
    from seq2seq_ctx.evaluation.curves import plot_curves
    from seq2seq_ctx.inference.folder import ModelFolder

    folders = map(ModelFolder, model_dirs)
    return plot_curves({folder.path.name: folder.read_summary() for folder in folders})
