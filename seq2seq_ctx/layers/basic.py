"""Dense, embedding and dropout, in the forms that suit a hand-written training loop."""

import itertools

import keras
import tensorflow as tf

from seq2seq_ctx.layers.execution import current, matmul

_fold_in = tf.random.experimental.stateless_fold_in


class Dropout:
    """Draws each mask from a seed alone, so that a resumed run repeats the original.

    With no seed it drops nothing, which is how models run outside training.
    """

    def __init__(self, seed: tf.Tensor | None = None, strength: tf.Tensor | float = 1.0) -> None:
        """`seed` is [2] int32. `strength`, from 0 to 1, scales every share that is dropped."""
        self._seed, self._strength = seed, strength
        self._uses = itertools.count()
        self.training = seed is not None

    def __call__(self, values: tf.Tensor, keep: float) -> tf.Tensor:
        mask = self.mask(tf.shape(values), keep)
        return values if mask is None else values * mask

    def at(self, time: tf.Tensor) -> "Dropout":
        """For the body of a loop, which is traced once but must draw anew at each `time`."""
        if not self.training:
            return self
        return Dropout(_fold_in(self._next_seed(), time), self._strength)

    def mask(self, shape: tf.Tensor, keep: float) -> tf.Tensor | None:
        """Zeros and 1 / keep, or None if nothing is to be dropped."""
        if not self.training or keep == 1:
            return None
        keep = 1 - (1 - keep) * self._strength
        draws = tf.random.stateless_uniform(shape, self._next_seed())
        return tf.cast(draws < keep, tf.float32) * (1 / keep)

    def _next_seed(self) -> tf.Tensor:
        return _fold_in(self._seed, tf.constant(next(self._uses)))


NO_DROPOUT = Dropout()


class Dense(keras.layers.Layer):
    """A dense layer over the last axis, as one flat matrix product.

    Keras's own broadcasts the kernel over a [B, T, D] input, and so takes B gradients of it.
    """

    def __init__(self, inputs: int, units: int, name: str, use_bias: bool = True) -> None:
        super().__init__(name=name)
        self.kernel = self.add_weight((inputs, units), "glorot_uniform", name="kernel")
        self.bias: keras.Variable = (
            self.add_weight((units,), "zeros", name="bias") if use_bias else None
        )
        self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        outputs = project(inputs, self.kernel)
        return outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias)


def project(inputs: tf.Tensor, kernel: tf.Tensor, transpose: bool = False) -> tf.Tensor:
    """[..., I] times [I, O], or times a transposed [O, I]."""
    if inputs.shape.rank != 2:
        flat = project(tf.reshape(inputs, [-1, inputs.shape[-1]]), kernel, transpose)
        return tf.reshape(flat, [*tf.unstack(tf.shape(inputs))[:-1], flat.shape[-1]])
    if (tiles := current().tiles) and isinstance(kernel, keras.Variable):
        return tiles.product(inputs, kernel, transpose)
    return matmul(inputs, kernel, transpose_b=transpose)


class Embedding(keras.layers.Layer):
    """Word vectors. The gradient holds only the rows that were read."""

    def __init__(self, size: int, width: int, scale: float, name: str) -> None:
        super().__init__(name=name)
        self.table = self.add_weight(
            (size, width), keras.initializers.RandomUniform(-scale, scale), name="table"
        )
        self.built = True

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, ids)
