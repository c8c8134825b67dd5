"""How the layers compute on the device in use. Weights and results do not depend on it."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from seq2seq_ctx.layers.tiles import Tiles


class Execution(NamedTuple):
    dtype: str = "float32"  # of matrix products; all else stays in float32
    fixed_shapes: bool = False  # no shape may depend on the data, as XLA needs
    gpu: bool = False
    tiles: Tiles | None = None  # only for weights that are final

    @property
    def on_accelerator(self) -> bool:
        return self.fixed_shapes or self.gpu

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


_PLAIN = Execution()
_CURRENT = contextvars.ContextVar("execution", default=_PLAIN)
current = _CURRENT.get


def lowered(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, current().dtype)


def matmul(left: tf.Tensor, right: tf.Tensor, **transposes: bool) -> tf.Tensor:
    return tf.cast(tf.matmul(lowered(left), lowered(right), **transposes), tf.float32)


class Selection:
    """The rows that an [N] mask marks. With fixed shapes the others are computed too, in vain."""

    def __init__(self, mask: tf.Tensor) -> None:
        self._mask = mask
        self._places = None if current().fixed_shapes else tf.where(mask)

    def take(self, values: tf.Tensor) -> tf.Tensor:
        return values if self._places is None else tf.gather(values, self._places[:, 0])

    def put(self, values: tf.Tensor) -> tf.Tensor:
        """Lays results for the rows taken among zeros for the rest."""
        trailing = list(values.shape[1:])
        if self._places is None:
            return tf.where(tf.reshape(self._mask, [-1] + [1] * len(trailing)), values, 0.0)
        return tf.scatter_nd(self._places, values, [tf.size(self._mask, tf.int64), *trailing])
