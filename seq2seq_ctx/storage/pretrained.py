"""Fetches pretrained models, and reads the copies that a model folder keeps of them.

Only JSON and safetensors files are ever read, so a model can bring no code with it.
"""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

import ml_dtypes
import numpy as np
import requests
import safetensors

from seq2seq_ctx.assembly.published import Published, check_language_model, check_sentence_encoder
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import DECODER, SENTENCES, ModelFolder
from seq2seq_ctx.storage.paths import AnyPath, locate, resolved

CONFIG, TOKENIZER, WEIGHTS = FILES = "config.json", "tokenizer.json", "model.safetensors"
POOLING = "1_Pooling/config.json"  # which only a sentence encoder has

_PROBE_SECONDS = 4
_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16, "I64": np.int64}


def find_all(config: Config) -> dict[str, AnyPath]:
    """The folder of each model that the config names, by its role. Refuses an unfit one."""
    roles = {
        SENTENCES: (
            config.params.sentence_encoder,
            "context.sentence_encoder",
            check_sentence_encoder,
        ),
        DECODER: (config.params.pretrained, "decoder.pretrained", check_language_model),
    }
    found = {}
    for role, (name, key, check) in roles.items():
        if name:
            kept = ModelFolder(config.init_from).pretrained(role) if config.init_from else None
            found[role] = kept or locate(fetch(name, key))
            with opened(found[role]) as published:
                check(published._replace(name=name))
    return found


def fetch(name: str, key: str) -> Path:
    """The folder of that name, or else the hub's model, which is downloaded once.

    `key` is the setting that names it.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return _complete(folder, name)
    import huggingface_hub as hub

    wanted = [*FILES, POOLING]
    with contextlib.suppress(OSError, ValueError, ModelError):
        cached = hub.snapshot_download(name, allow_patterns=wanted, local_files_only=True)
        return _complete(Path(cached), name)
    try:
        # With no network, the hub's client would go on trying for minutes.
        address = hub.hf_hub_url(name, CONFIG)
        if not hub.constants.HF_HUB_OFFLINE:
            requests.head(address, timeout=_PROBE_SECONDS)
        return _complete(Path(hub.snapshot_download(name, allow_patterns=wanted)), name)
    except (OSError, ValueError, hub.errors.HTTPError) as error:
        raise ModelError(
            f"{key} is {name}, which is no folder and could not be downloaded "
            f"({type(error).__name__}). Put that model's {', '.join(FILES)} in a folder, and name "
            f"it with --model_params '{{{key}: FOLDER}}'."
        ) from error


def keep(source: AnyPath, target: AnyPath) -> None:
    """Copies the files that are read, and no others."""
    if resolved(source) == resolved(target):
        return
    (target / POOLING).unlink(missing_ok=True)
    for name in (*FILES, POOLING):
        if (source / name).exists():
            with (source / name).open("rb") as original, files.replacing(target / name) as copy:
                shutil.copyfileobj(original, copy)


@contextlib.contextmanager
def opened(folder: AnyPath) -> Iterator[Published]:
    """A weight or a setting that is found lacking inside this block is reported as damage."""
    config = files.read_json(folder / CONFIG)
    pooling = files.read_json(folder / POOLING) if (folder / POOLING).exists() else {}
    with files.reading(folder / WEIGHTS):
        digest, weights = _read_weights(folder / WEIGHTS)
    tokenizer = files.read_json(folder / TOKENIZER)
    with files.reading(folder):
        yield Published(str(folder), pooling | config, tokenizer, weights, digest)


def _read_weights(path: AnyPath) -> tuple[str, files.Arrays]:
    content = path.read_bytes()
    try:
        tensors = safetensors.deserialize(content)
    except safetensors.SafetensorError as error:
        raise ValueError(error) from error
    return hashlib.sha256(content).hexdigest(), {
        name: np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]]).reshape(tensor["shape"])
        for name, tensor in tensors
    }


def _complete(folder: Path, name: str) -> Path:
    if missing := [file for file in FILES if not (folder / file).exists()]:
        raise ModelError(
            f"{name} has no {missing[0]}. A pretrained model needs {', '.join(FILES)}."
        )
    return folder
