"""Keeps a run from harming, or being misled by, what a model folder already holds."""

import contextlib
import fcntl
import hashlib
from collections.abc import Iterator

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import entries
from seq2seq_ctx.data.corpus import Conversations
from seq2seq_ctx.errors import ConfigError, DataError, ModelError
from seq2seq_ctx.inference import files
from seq2seq_ctx.inference.folder import ModelFolder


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


def require_same_data(folder: ModelFolder, part: str, train: Conversations) -> None:
    """Records the training split's hash on the first run, and compares it on later ones."""
    hashed = hashlib.sha256(train.turns.row_splits.numpy().tobytes())
    for texts in (train.turns.values, train.acts.values):
        hashed.update(tf.strings.reduce_join(texts, separator="\0").numpy())
    digest = hashed.hexdigest()
    path = folder.checkpoint_file(part).with_suffix(".data.json")
    if not folder.checkpoint_file(part).exists():
        files.write_json(path, digest)
    elif files.read_json(path) != digest:
        raise DataError(
            f"The {part} in {folder.path} was trained on other data than this. "
            "Restore that data, or choose another --output_dir."
        )
