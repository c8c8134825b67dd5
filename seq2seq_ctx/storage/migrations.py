"""Reads what format 1 of the model folder kept differently. See docs/formats.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from seq2seq_ctx.config.optimizer import OptimizerConfig
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.paths import AnyPath

_DELETED = "block_own_ngrams common_words echo_penalty own_word_penalty rarity_weight "
_DELETED += "repeat_penalty topic_weight"


def settings(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 may hold settings of decoding that no longer exist."""
    deleted = {f"model_params.inference.{name}" for name in _DELETED.split()}
    return {key: value for key, value in dict(saved).items() if key not in deleted}


def optimizer_state(arrays: files.Arrays, config: OptimizerConfig, rate: float) -> files.Arrays:
    """Format 1 has the state of TensorFlow's optimisers, where we now keep that of Keras's."""
    migrated = {}
    for name, array in arrays.items():
        if name.startswith("momentum/velocity/"):  # a sum of gradients, and now of steps
            name, array = name.replace("velocity", "step", 1), -rate * array
        # With no momentum, Keras keeps nothing for it.
        if config.params.momentum or not name.startswith(("momentum/step/", "rmsprop/velocity/")):
            migrated[name] = array
    return migrated


def differs_from_its_checkpoint(weights: AnyPath, checkpoint: AnyPath) -> bool:
    """Format 1 does not say which classifier a reply model was trained with.

    But if a classifier was at its best at its last step, its checkpoint holds the same weights.
    """
    if not checkpoint.exists():
        return False
    notes = files.read_notes(checkpoint)
    best = min(notes["curve"], key=lambda point: point["dev_loss"], default=None)
    if best is None or best["step"] != notes["step"]:
        return False
    last, kept = files.read_arrays(checkpoint), files.read_arrays(weights)
    return not all(np.array_equal(array, last.get(name, ())) for name, array in kept.items())
