"""Convolutions of several widths over words, pooled over time (Kim 2014)."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from seq2seq_ctx.layers.basic import Dense, Embedding
from seq2seq_ctx.layers.execution import current


def neighbours(values: tf.Tensor, span: int) -> list[tf.Tensor]:
    """`span` shifted copies of [B, L, ...] values, padded with zeros, as a convolution reads."""
    margins = [[0, 0], [(span - 1) // 2, span // 2]] + [[0, 0]] * (values.shape.rank - 2)
    padded = tf.pad(values, margins)
    return [padded[:, shift : shift + 1 - span or None] for shift in range(span)]


class MultiWidthCNN(keras.layers.Layer):
    """Each filter is centred on each real token, so padding costs nothing and changes nothing."""

    def __init__(
        self, vocab_size: int, width: int, spans: Sequence[int], filters: int, name: str
    ) -> None:
        super().__init__(name=name)
        self.spans = tuple(spans)
        self.embedding = Embedding(vocab_size, width, 0.1, f"{name}_embedding")
        self.filters = [Dense(span * width, filters, f"{name}_width{span}") for span in spans]
        self.built = True

    def call(self, ids: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
        """Pools [B, L] ids, real where [B, L] says, into [B, widths * filters].

        Filters that overhang an utterance read id 0, which must also be what `ids` is padded with.
        """
        pool = self._pool_every_place if current().on_accelerator else self._pool_real_tokens
        return tf.nn.relu(tf.concat(pool(ids, real), axis=-1))

    def _pool_every_place(self, ids: tf.Tensor, real: tf.Tensor) -> list[tf.Tensor]:
        pooled = []
        for span, filters in zip(self.spans, self.filters, strict=True):
            frames = self.embedding(tf.stack(neighbours(ids, span), axis=2))  # [B, L, span, I]
            sums = filters(
                tf.reshape(frames, [*tf.unstack(tf.shape(ids)), filters.kernel.shape[0]])
            )
            pooled.append(tf.reduce_max(tf.where(real[..., None], sums, -1e9), axis=1))
        return pooled

    def _pool_real_tokens(self, ids: tf.Tensor, real: tf.Tensor) -> list[tf.Tensor]:
        widest = max(self.spans)
        padded = tf.pad(ids, [[0, 0], [widest // 2, widest // 2]])
        places = tf.cast(tf.where(real), tf.int32)  # [N, 2], one row for each real token
        rows = places[:, 0]
        centres = rows * tf.shape(padded)[1] + places[:, 1] + widest // 2
        # Words repeat, so each different one is multiplied by each offset's weights just once.
        words, slots = tf.unique(tf.reshape(padded, [-1]))
        vectors = self.embedding(words)  # [U, I]
        pooled = []
        for span, filters in zip(self.spans, self.filters, strict=True):
            kernel = tf.reshape(filters.kernel, [span, vectors.shape[1], -1])
            products = tf.reshape(tf.matmul(vectors[None], kernel), [-1, kernel.shape[2]])
            offsets = tf.range(span)
            frames = tf.gather(slots, centres[:, None] + (offsets - (span - 1) // 2))  # [N, span]
            terms = tf.reshape(frames + offsets * tf.size(words), [-1])
            sums = tf.sparse.segment_sum(products, terms, tf.range(tf.size(terms)) // span)
            pooled.append(tf.math.segment_max(sums, rows) + filters.bias)
        return pooled
