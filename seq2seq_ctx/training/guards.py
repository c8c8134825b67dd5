"""Keeps a run from harming, or being misled by, what a model folder already holds."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

from seq2seq_ctx.assembly.parts import Parts
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import shape_changes
from seq2seq_ctx.errors import ConfigError, DataError, ModelError
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.storage.paths import AnyPath, copy_tree, is_local
from seq2seq_ctx.training.devices import Devices

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def sole_trainer(folder: ModelFolder) -> Iterator[None]:
    """A bucket has no locks."""
    if not is_local(folder.path):
        yield
        return
    folder.path.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(files.locked(folder.path))
        except BlockingIOError:
            raise ModelError(f"Another run is training in {folder.path}.") from None
        yield


@contextlib.contextmanager
def workers_own(folder: ModelFolder, devices: Devices) -> Iterator[ModelFolder]:
    """Only the chief writes to the model folder. Every other worker is given a passing copy."""
    with tempfile.TemporaryDirectory() as spare:
        if not devices.is_chief:
            copy_tree(folder.path, Path(spare))
        devices.mean(0.0)  # waits until all have copied
        yield folder if devices.is_chief else ModelFolder(spare)


def require_same_model(folder: ModelFolder, config: Config, way_out: str, prefix: str = "") -> None:
    if changes := shape_changes(folder.read_config(), config, prefix):
        raise ConfigError(f"{folder.path} holds another model: {changes}. {way_out}")


def require_same_parts(folder: ModelFolder, parts: Parts, way_out: str) -> None:
    if (there := folder.read_parts()) != (here := parts.record()):
        raise ConfigError(
            f"{folder.path} holds another model: its own parts are {there or 'none'}, and here "
            f"they are {here or 'none'}. {way_out}"
        )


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


def _digest_file(folder: ModelFolder, part: str) -> AnyPath:
    return folder.checkpoint_file(part).with_name(f"{part}.data.json")
