"""The convolutional and the pooling encoder (Gehring et al. 2016). Padding reaches neither."""

from typing import Any

from keras import ops

from seq2seq_ctx.config.network import FlatEncoderConfig
from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import serializable
from seq2seq_ctx.layers.basic import Dense, within
from seq2seq_ctx.layers.convolution import neighbours
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout
from seq2seq_ctx.layers.interfaces import Encoded, Encoder


@serializable
class ConvEncoder(Encoder):
    """One tower of convolutions gives the keys, and another the values."""

    def __init__(self, inputs: int, config: FlatEncoderConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)

        def tower(part: str, units: int, span: int, layers: int) -> list[Dense]:
            widths = [inputs] + [units] * (layers - 1)
            return [Dense(span * w, units, name=f"encoder_{part}{n}") for n, w in enumerate(widths)]

        self.config = config
        self.keys = tower("keys", config.key_units, config.key_span, config.key_layers)
        self.values = tower("values", config.value_units, config.value_span, config.value_layers)
        self.built = True

    def call(self, embedded: Tensor, lengths: Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        real, config = _real(embedded, lengths), self.config
        inputs = dropout(_positioned(embedded, config), config.embedding_dropout_keep_prob)

        def climb(tower: list[Dense], span: int) -> Tensor:
            below = inputs
            for level, layer in enumerate(tower):
                sums = layer(ops.concatenate(neighbours(below * real, span), axis=-1))
                below = ops.tanh(sums + below if level else sums)
            return below

        keys, values = climb(self.keys, config.key_span), climb(self.values, config.value_span)
        return Encoded(keys, values, (_mean(values, real),))


@serializable
class PoolingEncoder(Encoder):
    """The keys are the pooled word vectors, and the values the vectors themselves."""

    def __init__(self, config: FlatEncoderConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.built = True

    def call(self, embedded: Tensor, lengths: Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        real, config = _real(embedded, lengths), self.config
        values = dropout(_positioned(embedded, config), config.dropout_keep_prob) * real
        pools, inside = (ops.stack(neighbours(x, config.pool_size)) for x in (values, real))
        if config.pooling_fn == "max_pooling1d":
            keys = ops.max(ops.where(inside > 0, pools, -1e9), axis=0) * real
        else:
            keys = ops.sum(pools, axis=0) / ops.maximum(ops.sum(inside, axis=0), 1)
        return Encoded(keys, values, (_mean(keys, real),))


def _positioned(embedded: Tensor, config: FlatEncoderConfig) -> Tensor:
    """The fixed position code of Sukhbaatar et al. (2015)."""
    if not config.positions:
        return embedded
    (_, length, width), count = ops.shape(embedded), config.num_positions
    places = ops.cast(ops.minimum(ops.arange(length, dtype="int32") + 1, count), "float32")
    along, across = places[:, None] / (count + 1), ops.arange(1.0, width + 1) / (width + 1)
    code = (1 - along) - across * (1 - 2 * along)
    return embedded * code if config.combiner == "multiply" else embedded + code


def _real(embedded: Tensor, lengths: Tensor) -> Tensor:
    return ops.cast(within(lengths, embedded), "float32")[..., None]


def _mean(values: Tensor, real: Tensor) -> Tensor:
    return ops.sum(values * real, axis=1) / ops.sum(real, axis=1)
