"""Attention over the memory: multiplicative, as in the paper, or additive."""

from typing import Any, NamedTuple

from keras import ops

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import Dense
from seq2seq_ctx.layers.interfaces import Memory


class Projected(NamedTuple):
    """A memory whose keys have been through their dense layer, once for all the steps."""

    keys: Tensor
    values: Tensor  # [B, S, E]
    score_offsets: Tensor  # [B, 1, S], hugely negative on padding


def read(scores: Tensor, memory: Projected) -> tuple[Tensor, Tensor]:
    """From [B, K, S] scores to the [B, K, E] readouts and the [B, K, S] weights."""
    weights = ops.softmax(scores + memory.score_offsets)
    return ops.matmul(weights, memory.values), weights


@serializable
class DotAttention(Layer):
    def __init__(self, keys: int, outputs: int, units: int, scaled: bool, **kwargs: Any) -> None:
        """Takes the widths of the memory's keys, of the decoder's outputs and of attention."""
        super().__init__(**kwargs)
        # Unscaled, a high learning rate saturates the softmax on the source's END, where no
        # gradient reaches it again, and the model goes on with no attention at all.
        self.scale = units**-0.5 if scaled else 1.0
        self.key = Dense(keys, units, name="memory_key")
        self.query = Dense(outputs, units, name="memory_query")
        self.built = True

    def project(self, memory: Memory) -> Projected:
        # key . (output W + b) = (key W') . output + key . b, so the query's layer can be applied
        # to the keys, here, and the decoder's loop is spared a matrix product.
        keys = self.key(memory.keys) * self.scale
        offsets = ops.where(memory.real, ops.sum(keys * self.query.bias, axis=-1), -1e9)
        keys = self.kernels.product(keys, self.query.kernel, transposed=True)
        return Projected(ops.swapaxes(keys, 1, 2), memory.values, ops.expand_dims(offsets, 1))

    def scores(self, outputs: Tensor, keys: Tensor) -> Tensor:
        return ops.matmul(outputs, keys)

    def call(self, outputs: Tensor, memory: Projected) -> tuple[Tensor, Tensor]:
        """Attends from [B, K, D] decoder outputs, K of them for each input."""
        return read(self.scores(outputs, memory.keys), memory)


@serializable
class AdditiveAttention(DotAttention):
    """Bahdanau et al. 2015."""

    def __init__(self, keys: int, outputs: int, units: int, scaled: bool, **kwargs: Any) -> None:
        super().__init__(keys, outputs, units, scaled, **kwargs)
        self.vector = Dense(units, 1, use_bias=False, name="memory_vector")

    def project(self, memory: Memory) -> Projected:
        offsets = ops.expand_dims(ops.where(memory.real, 0.0, -1e9), 1)
        return Projected(self.key(memory.keys), memory.values, offsets)

    def scores(self, outputs: Tensor, keys: Tensor) -> Tensor:
        joined = ops.tanh(self.query(outputs)[:, :, None] + keys[:, None])  # [B, K, S, A]
        return self.vector(joined)[..., 0] * self.scale
