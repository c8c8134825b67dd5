"""Adam, on TensorFlow's fused kernel, with an option to touch only the embedding rows in use.

Keras's Adam makes several passes over every weight, and clips each replica's gradient before
the replicas' are summed. Here clipping follows the sum, so more replicas make the same update.
"""

from collections.abc import Sequence
from typing import TypeAlias

import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import OptimizerConfig

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices

_BETA1 = 0.9


def learning_rate(config: OptimizerConfig, step: int, progress: float) -> float:
    """Rises over the first steps, holds, then falls to zero as `progress` reaches 1."""
    rising = (step + 1) / (config.warmup_steps + 1)
    falling = (1 - progress) / config.decay_share if config.decay_share else 1
    return config.learning_rate * max(0, min(rising, 1) * min(falling, 1))


class Adam:
    def __init__(self, config: OptimizerConfig, weights: Sequence[keras.Variable]) -> None:
        self._config = config
        self._weights = [weight.value for weight in weights]
        self._means = [tf.Variable(tf.zeros(w.shape), trainable=False) for w in weights]
        self._squares = [tf.Variable(tf.zeros(w.shape), trainable=False) for w in weights]
        self.variables = {
            f"adam/{kind}/{weight.path}": variable
            for kind, variables in (("mean", self._means), ("square", self._squares))
            for weight, variable in zip(weights, variables, strict=True)
        }

    def apply(self, gradients: Sequence[Gradient], step: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        """Makes update number `step`, from 0, on this replica. Returns the gradients' norm."""
        config = self._config
        replica = tf.distribute.get_replica_context()
        if replica.num_replicas_in_sync > 1:
            gradients = replica.all_reduce("sum", list(gradients))
        gradients = [self._merged(gradient) for gradient in gradients]
        norm = tf.linalg.global_norm(gradients)
        scale = config.clip_gradients / tf.maximum(norm, config.clip_gradients)
        count = tf.cast(step + 1, tf.float32)
        rate_corrected = rate * tf.sqrt(1 - config.beta2**count) / (1 - _BETA1**count)
        for slots in zip(gradients, self._weights, self._means, self._squares, strict=True):
            gradient, weight, mean, square = slots
            if isinstance(gradient, tf.IndexedSlices):
                self._update_rows(gradient, scale, rate_corrected, weight, mean, square)
                continue
            if config.weight_decay and weight.shape.rank == 2:
                tf.raw_ops.ResourceApplyGradientDescent(
                    var=weight.handle, alpha=rate * config.weight_decay, delta=weight
                )
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=0.0,  # the rate is already corrected for both biases
                beta2_power=0.0,
                lr=rate_corrected,
                beta1=_BETA1,
                beta2=config.beta2,
                epsilon=config.epsilon,
                grad=gradient * scale,
            )
        return norm

    def _merged(self, gradient: Gradient) -> Gradient:
        """Adds up the slices that a repeated word leaves in an embedding's gradient."""
        if not isinstance(gradient, tf.IndexedSlices) or self._config.name != "LazyAdam":
            return tf.convert_to_tensor(gradient)
        rows, slots = tf.unique(gradient.indices)
        return tf.IndexedSlices(
            tf.math.unsorted_segment_sum(gradient.values, slots, tf.size(rows)), rows
        )

    def _update_rows(
        self,
        gradient: tf.IndexedSlices,
        scale: tf.Tensor,
        rate: tf.Tensor,
        weight: tf.Variable,
        mean: tf.Variable,
        square: tf.Variable,
    ) -> None:
        rows, values, beta2 = gradient.indices, gradient.values * scale, self._config.beta2
        new_mean = _BETA1 * tf.gather(mean, rows) + (1 - _BETA1) * values
        new_square = beta2 * tf.gather(square, rows) + (1 - beta2) * tf.square(values)
        change = rate * new_mean / (tf.sqrt(new_square) + self._config.epsilon)
        tf.raw_ops.ResourceScatterUpdate(resource=mean.handle, indices=rows, updates=new_mean)
        tf.raw_ops.ResourceScatterUpdate(resource=square.handle, indices=rows, updates=new_square)
        tf.raw_ops.ResourceScatterSub(resource=weight.handle, indices=rows, updates=change)
