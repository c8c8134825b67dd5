"""Runs the context encoders over any number of turns, outside any graph and on either backend."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from seq2seq_ctx.assembly.contexts import Contexts
from seq2seq_ctx.examples import Tensor

_BLOCK = 512  # turns


class Describer:
    """From [N] texts to [N, width]: each one's context vector and, last, its act if it steers."""

    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        self._kept = contexts.width if contexts.config.ranker.enabled else contexts.size
        self.width = self._kept + int(contexts.config.steering)
        texts = [tf.TensorSpec([None], tf.string)]
        self._run: Callable[[np.ndarray], Any]
        if keras.backend.backend() == "tensorflow":
            self._run = tf.function(
                lambda block: self._described(contexts.featurize(block)), texts, autograph=False
            )
            return
        import jax

        featurize = tf.function(contexts.featurize, texts, autograph=False)
        described = jax.jit(self._described)

        def run(block: np.ndarray) -> Any:
            full = np.resize(block, _BLOCK)  # so that it is compiled once
            return np.asarray(described(jax.tree.map(np.asarray, featurize(full))))[: len(block)]

        self._run = run

    def __call__(self, texts: np.ndarray) -> np.ndarray:
        return by_length(self._run, texts, self.width, _BLOCK)

    def eagerly(self, turns: tf.RaggedTensor) -> tf.Tensor:
        return tf.constant(self(turns.values.numpy()))

    def _described(self, features: list[Any]) -> Tensor:
        vectors = self._contexts.vectors(features)
        acts = ops.cast(self._contexts.acts(vectors), "float32")[:, None]
        return ops.concatenate([vectors[:, : self._kept], acts], axis=1)[:, : self.width]


def by_length(
    encode: Callable[[np.ndarray], Any], texts: np.ndarray, width: int, size: int
) -> np.ndarray:
    """[N, width] vectors of [N] texts, encoded `size` at a time. Like lengths need less padding."""
    vectors = np.empty((len(texts), width), np.float32)
    order = np.argsort([len(text) for text in texts], kind="stable")
    for start in range(0, len(texts), size) if width else ():
        block = order[start : start + size]
        vectors[block] = encode(texts[block])
    return vectors
