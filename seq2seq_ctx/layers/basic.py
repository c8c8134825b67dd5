"""Dense and embedding layers, and helpers for padded rows."""

from typing import Any

import keras
from keras import ops

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer, serializable

HIDDEN = -1e9  # added to a score, it gets no weight from a softmax


@serializable
class Dense(Layer):
    """As Keras's, but its product goes through `kernels`."""

    def __init__(self, inputs: int, units: int, use_bias: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.add_weight((inputs, units), "glorot_uniform", name="kernel")
        self.bias: keras.Variable = (
            self.add_weight((units,), "zeros", name="bias") if use_bias else None
        )
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        outputs = self.kernels.product(inputs, self.kernel)
        return outputs if self.bias is None else ops.add(outputs, self.bias)


@serializable
class Embedding(Layer):
    """Word vectors, which start uniform within plus or minus `scale`."""

    def __init__(self, size: int, width: int, scale: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = self.add_weight(
            (size, width), keras.initializers.RandomUniform(-scale, scale), name="table"
        )
        self.built = True

    def call(self, ids: Tensor) -> Tensor:
        return take_rows(self.table, ids)


def take_rows(values: Tensor, rows: Tensor) -> Tensor:
    return ops.take(values, rows, axis=0)


def within(lengths: Tensor, padded: Tensor) -> Tensor:
    """[B, L]: True at the first [B] `lengths` places of [B, L, ...] rows."""
    return ops.arange(ops.shape(padded)[1], dtype="int32") < ops.expand_dims(lengths, 1)


def merge_rows(values: Tensor) -> Tensor:
    """[B, K, ...] as [B * K, ...]."""
    batch, width, *rest = ops.shape(values)
    return ops.reshape(values, (batch * width, *rest))


def unit_length(vectors: Tensor) -> Tensor:
    """Zeros stay zeros."""
    return vectors * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + 1e-12)
