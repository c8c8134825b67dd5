"""Keeps a run from harming, or being misled by, what a model folder already holds."""

import contextlib
import fcntl
import logging
from collections.abc import Iterator
from pathlib import Path

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import entries
from seq2seq_ctx.errors import ConfigError, DataError, ModelError
from seq2seq_ctx.inference import files
from seq2seq_ctx.inference.folder import ModelFolder

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def sole_trainer(folder: ModelFolder) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    folder.path.mkdir(parents=True, exist_ok=True)
    with (folder.path / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ModelError(f"Another run is training in {folder.path}.") from None
        yield


def require_same_model(folder: ModelFolder, config: Config, way_out: str, prefix: str = "") -> None:
    """Compares the settings that trained weights depend on, among keys that start with `prefix`."""
    changes = [
        f"{old.key.removeprefix('model_params.')} is {old.value} there and {new.value} here"
        for old, new in zip(entries(folder.read_config()), entries(config), strict=True)
        if old.metadata.get("shapes") and old.key.startswith(prefix) and old.value != new.value
    ]
    if changes:
        raise ConfigError(f"{folder.path} holds another model: {'; '.join(changes)}. {way_out}")


def record_data(folder: ModelFolder, part: str, digest: str) -> None:
    files.write_json(_digest_file(folder, part), digest)


def require_same_data(folder: ModelFolder, part: str, digest: str, name: str) -> None:
    if (
        folder.checkpoint_file(part).exists()
        and files.read_json(_digest_file(folder, part)) != digest
    ):
        raise DataError(
            f"The {part} in {folder.path} was trained on other data than {name} holds now. "
            "Restore that data, or choose another --output_dir."
        )


def is_archived(folder: ModelFolder, part: str) -> bool:
    """Weights whose checkpoint was deleted cannot be trained on, and must not be overwritten."""
    archived = folder.weights_file(part).exists() and not folder.checkpoint_file(part).exists()
    if archived:
        _log.info("The %s is trained and has no checkpoint to resume, so it stays as it is.", part)
    return archived


def _digest_file(folder: ModelFolder, part: str) -> Path:
    return folder.checkpoint_file(part).with_suffix(".data.json")
