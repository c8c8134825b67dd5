"""Adam in one pass over each weight, and over only those rows of an embedding that were read."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from seq2seq_ctx.config.optimizer import Coefficients

Held = Sequence[keras.Variable]  # a weight, its mean gradient and its mean squared gradient


def update_whole(
    held: Held, gradient: tf.Tensor, rate: tf.Tensor, decay: tf.Tensor | None, given: Coefficients
) -> None:
    """`decay` is the share of the weight that is removed first."""
    weight, mean, square = (variable.value for variable in held)
    if decay is not None:
        tf.raw_ops.ResourceApplyGradientDescent(var=weight.handle, alpha=decay, delta=weight)
    tf.raw_ops.ResourceApplyAdam(
        var=weight.handle,
        m=mean.handle,
        v=square.handle,
        beta1_power=0.0,  # the rate already allows for these
        beta2_power=0.0,
        lr=rate,
        beta1=given.beta1,
        beta2=given.beta2,
        epsilon=given.epsilon,
        grad=gradient,
    )


def update_rows(
    held: Held, rows: tf.Tensor, rule: Callable[[list[tf.Tensor]], list[tf.Tensor]]
) -> None:
    """Applies `rule` to those rows alone."""
    new = rule([tf.gather(variable.value, rows) for variable in held])
    for variable, values in zip(held, new, strict=True):
        tf.raw_ops.ResourceScatterUpdate(resource=variable.handle, indices=rows, updates=values)
