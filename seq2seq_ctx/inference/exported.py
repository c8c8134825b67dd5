"""Finds and opens exports: numbered SavedModel folders under one base, as TF Serving reads them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from seq2seq_ctx.errors import ModelError, UserError
from seq2seq_ctx.inference.batches import Load
from seq2seq_ctx.inference.trained import Trained
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.paths import AnyPath

FORMAT_VERSION = 1
MANIFEST = "assets.extra/seq2seq_ctx.json"

# Those of a subword model or a sentence encoder, and of any export of release 0.1.0.
_TEXT_OPS = re.compile(rb"WordpieceTokenizeWithOffsets|NormalizeUTF8")


def versions(base: AnyPath) -> dict[int, AnyPath]:
    return {int(path.name): path for path in base.glob("*") if path.name.isdecimal()}


def find_version(path: AnyPath) -> AnyPath | None:
    """`path` if it is one version, its highest version if it is a base, and otherwise None."""
    if (path / "saved_model.pb").exists():
        return path
    numbered = versions(path)
    return numbered[max(numbered)] if numbered else None


class Export:
    """The signatures of a loaded SavedModel, whose variables live as long as this object."""

    def __init__(
        self, loaded: Any, labels: Sequence[str], load: Load, source: Trained | None
    ) -> None:
        self._loaded, self._source = loaded, source
        self.signatures, self.load = loaded.signatures, load
        self.names, self.labels = tuple(loaded.signatures), tuple(labels)
        self.declines = any("answered" in x.structured_outputs for x in self.signatures.values())

    def trained(self) -> Trained:
        if self._source is None:
            raise ModelError("An export holds no Keras model. Load the model folder for that.")
        return self._source

    def __getitem__(self, signature: str) -> Any:
        return self.signatures[signature]


def call(function: Any, inputs: Mapping[str, list[Any]]) -> dict[str, np.ndarray]:
    """Runs a signature, live or exported, on lists of bytes or integers."""
    tensors = {
        name: tf.constant(column, tf.string if isinstance(column[0], bytes) else tf.int64)
        for name, column in inputs.items()
    }
    try:
        return {name: tensor.numpy() for name, tensor in function(**tensors).items()}
    except tf.errors.ResourceExhaustedError as error:
        raise UserError("Out of memory. Give shorter texts, or keep fewer beams.") from error


def read_meta_graph(version: AnyPath) -> Any:
    saved = saved_model_pb2.SavedModel.FromString((version / "saved_model.pb").read_bytes())
    return saved.meta_graphs[0]


def open_export(version: AnyPath, source: Trained | None = None) -> Export:
    """`source` has the models that it was made from, if they are at hand."""
    with files.reading(version / MANIFEST):
        manifest = files.read_json(version / MANIFEST)
        files.check_format(version, manifest["format_version"], FORMAT_VERSION)
        labels, beam_width = manifest["acts"], manifest["decoding"]["beam_search.beam_width"]
        load = Load(max(1, beam_width), manifest.get("pretrained", False))
    try:
        if _TEXT_OPS.search((version / "saved_model.pb").read_bytes()):
            import tensorflow_text  # noqa: F401  Registers them.
        return Export(tf.saved_model.load(str(version)), labels, load, source)
    except (OSError, DecodeError, tf.errors.OpError) as error:
        raise ModelError(f"{version} is damaged: {str(error).splitlines()[0]}") from error
