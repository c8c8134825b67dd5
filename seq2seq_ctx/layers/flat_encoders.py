"""The convolutional and the pooling encoder (Gehring et al. 2016). Padding reaches neither."""

import keras
import tensorflow as tf

from seq2seq_ctx.config.network import FlatEncoderConfig
from seq2seq_ctx.layers.basic import Dense, Dropout
from seq2seq_ctx.layers.convolution import neighbours
from seq2seq_ctx.layers.encoder import Encoded


class ConvEncoder(keras.layers.Layer):
    """One tower of convolutions gives the keys, and another the values."""

    def __init__(self, inputs: int, config: FlatEncoderConfig, name: str) -> None:
        super().__init__(name=name)

        def tower(part: str, units: int, span: int, layers: int) -> list[Dense]:
            widths = [inputs] + [units] * (layers - 1)
            return [Dense(span * w, units, f"{name}_{part}{n}") for n, w in enumerate(widths)]

        self.config = config
        self.keys = tower("keys", config.key_units, config.key_span, config.key_layers)
        self.values = tower("values", config.value_units, config.value_span, config.value_layers)
        self.key_size, self.value_size = config.key_units, config.value_units
        self.final_sizes = [config.value_units]
        self.built = True

    def encode(self, embedded: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> Encoded:
        real, config = _real(embedded, lengths), self.config
        inputs = dropout(_positioned(embedded, config), config.embedding_dropout_keep_prob)

        def climb(tower: list[Dense], span: int) -> tf.Tensor:
            below = inputs
            for level, layer in enumerate(tower):
                sums = layer(tf.concat(neighbours(below * real, span), axis=-1))
                below = tf.tanh(sums + below if level else sums)
            return below

        keys, values = climb(self.keys, config.key_span), climb(self.values, config.value_span)
        return Encoded(keys, values, (_mean(values, real),))


class PoolingEncoder(keras.layers.Layer):
    """The keys are the pooled word vectors, and the values the vectors themselves."""

    def __init__(self, inputs: int, config: FlatEncoderConfig, name: str) -> None:
        super().__init__(name=name)
        self.config = config
        self.key_size = self.value_size = inputs
        self.final_sizes = [inputs]
        self.built = True

    def encode(self, embedded: tf.Tensor, lengths: tf.Tensor, dropout: Dropout) -> Encoded:
        real, config = _real(embedded, lengths), self.config
        values = dropout(_positioned(embedded, config), config.dropout_keep_prob) * real
        pools, inside = (tf.stack(neighbours(x, config.pool_size)) for x in (values, real))
        if config.pooling_fn == "max_pooling1d":
            keys = tf.reduce_max(tf.where(inside > 0, pools, -1e9), axis=0) * real
        else:
            keys = tf.reduce_sum(pools, axis=0) / tf.maximum(tf.reduce_sum(inside, axis=0), 1)
        return Encoded(keys, values, (_mean(keys, real),))


def _positioned(embedded: tf.Tensor, config: FlatEncoderConfig) -> tf.Tensor:
    """The fixed position code of Sukhbaatar et al. (2015)."""
    if not config.positions:
        return embedded
    width, count = embedded.shape[2], config.num_positions
    places = tf.cast(tf.minimum(tf.range(tf.shape(embedded)[1]) + 1, count), tf.float32)
    along, across = places[:, None] / (count + 1), tf.range(1.0, width + 1) / (width + 1)
    code = (1 - along) - across * (1 - 2 * along)
    return embedded * code if config.combiner == "multiply" else embedded + code


def _real(embedded: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    return tf.sequence_mask(lengths, tf.shape(embedded)[1], tf.float32)[..., None]


def _mean(values: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * real, axis=1) / tf.reduce_sum(real, axis=1)
