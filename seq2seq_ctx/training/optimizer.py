"""The optimisers, on TensorFlow's fused kernels.

Keras's make several passes over every weight, and clip each replica's gradient before the
replicas' are summed. Here clipping follows the sum, so more replicas make the same update.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import keras
import tensorflow as tf

from seq2seq_ctx.config.optimizer import OptimizerConfig

ops = tf.raw_ops


class Table(NamedTuple):
    """An embedding's gradient in a form of fixed shape, which can be added to another."""

    values: tf.Tensor  # [V, I]
    uses: tf.Tensor  # [V], how often each row was read
    squares: tf.Tensor  # the squared norm that it had before a repeated word's rows were summed

    @classmethod
    def of(cls, gradient: tf.IndexedSlices, size: int) -> "Table":
        values, rows = gradient.values, gradient.indices
        summands = (values, tf.ones_like(rows, tf.float32))
        sums = (tf.math.unsorted_segment_sum(each, rows, size) for each in summands)
        return cls(next(sums), next(sums), tf.reduce_sum(tf.square(values)))


Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices | Table


class Optimizer:
    def __init__(self, config: OptimizerConfig, weights: Sequence[keras.Variable]) -> None:
        self._config, self._kind = config, config.name.removeprefix("Lazy").lower()
        first = config.params.initial_accumulator_value
        starts = {
            "adam": {"mean": 0.0, "square": 0.0},
            "adagrad": {"sum": first},
            "ftrl": {"sum": first, "linear": 0.0},
            "momentum": {"velocity": 0.0},
            "rmsprop": {"square": 1.0, "velocity": 0.0},
            "sgd": {},
        }[self._kind]
        self._weights = [weight.value for weight in weights]
        self._slots = [
            [
                tf.Variable(tf.fill(weight.shape, start), trainable=False)
                for start in starts.values()
            ]
            for weight in weights
        ]
        self.variables = {
            f"{self._kind}/{name}/{weight.path}": variable
            for weight, slots in zip(weights, self._slots, strict=True)
            for name, variable in zip(starts, slots, strict=True)
        }

    def apply(
        self,
        gradients: Sequence[Gradient],
        step: tf.Tensor,
        rate: tf.Tensor,
        loss_scale: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Makes update number `step`, from 0, on this replica. Returns the gradients' norm.

        With the `loss_scale` that they were multiplied by, gradients that overflowed are not used.
        """
        config, unscale = self._config, 1.0 if loss_scale is None else 1 / loss_scale
        merged = [self._merged(gradient) for gradient in gradients]
        norm = tf.linalg.global_norm([values for values, _ in merged]) * unscale
        clipped = unscale * config.clip_gradients / tf.maximum(norm, config.clip_gradients)

        def update() -> None:
            for gradient, (values, rows), weight, slots in zip(
                gradients, merged, self._weights, self._slots, strict=True
            ):
                scale = clipped
                if config.clip_embed_gradients and (squares := _squares(gradient)) is not None:
                    scale = tf.minimum(scale, config.clip_embed_gradients / tf.sqrt(squares))
                if rows is not None and config.name == "LazyAdam":
                    self._lazy_adam(values * scale, rows, step, rate, weight, *slots)
                    continue
                if config.weight_decay and weight.shape.rank == 2:
                    decay = rate * config.weight_decay
                    ops.ResourceApplyGradientDescent(var=weight.handle, alpha=decay, delta=weight)
                self._update(values * scale, step, rate, *(v.handle for v in (weight, *slots)))

        if loss_scale is None:
            update()
        else:
            tf.cond(tf.math.is_finite(norm), update, lambda: None)
        return norm

    def _merged(self, gradient: Gradient) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The values and, for an embedding, which rows they are for: by number, or by a mask."""
        if isinstance(gradient, Table):
            return gradient.values, gradient.uses > 0
        if not isinstance(gradient, tf.IndexedSlices) or self._config.name != "LazyAdam":
            return tf.convert_to_tensor(gradient), None
        rows, slots = tf.unique(gradient.indices)
        return tf.math.unsorted_segment_sum(gradient.values, slots, tf.size(rows)), rows

    def _update(
        self, grad: tf.Tensor, step: tf.Tensor, lr: tf.Tensor, var: Any, *slots: Any
    ) -> None:
        given, shared = self._config.params, {"var": var, "lr": lr, "grad": grad}
        if self._kind == "adam":
            shared |= {"lr": self._corrected(lr, step), "beta1_power": 0.0, "beta2_power": 0.0}
            shared |= {"beta1": given.beta1, "beta2": given.beta2, "epsilon": given.epsilon}
            ops.ResourceApplyAdam(m=slots[0], v=slots[1], **shared)
        elif self._kind == "adagrad":
            ops.ResourceApplyAdagrad(accum=slots[0], **shared)
        elif self._kind == "ftrl":
            l1, l2 = given.l1_regularization_strength, given.l2_regularization_strength
            shared |= {"l1": l1, "l2": l2, "lr_power": given.learning_rate_power}
            ops.ResourceApplyFtrl(accum=slots[0], linear=slots[1], **shared)
        elif self._kind == "momentum":
            shared |= {"momentum": given.momentum, "use_nesterov": given.use_nesterov}
            ops.ResourceApplyMomentum(accum=slots[0], **shared)
        elif self._kind == "rmsprop":
            shared |= {"rho": given.decay, "momentum": given.momentum, "epsilon": given.epsilon}
            ops.ResourceApplyRMSProp(ms=slots[0], mom=slots[1], **shared)
        else:
            ops.ResourceApplyGradientDescent(var=var, alpha=lr, delta=grad)

    def _corrected(self, rate: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """Adam's rate, allowing for the zeros that both of its means start from."""
        given, count = self._config.params, tf.cast(step + 1, tf.float32)
        return rate * tf.sqrt(1 - given.beta2**count) / (1 - given.beta1**count)

    def _lazy_adam(
        self, values: tf.Tensor, rows: tf.Tensor, step: tf.Tensor, rate: tf.Tensor, *held: Any
    ) -> None:
        """Touches only the given rows of the `held` weight, mean and square."""
        given, masked = self._config.params, rows.dtype == tf.bool
        weight, mean, square = (each if masked else tf.gather(each, rows) for each in held)
        mean = given.beta1 * mean + (1 - given.beta1) * values
        square = given.beta2 * square + (1 - given.beta2) * tf.square(values)
        weight = weight - self._corrected(rate, step) * mean / (tf.sqrt(square) + given.epsilon)
        for variable, new in zip(held, (weight, mean, square), strict=True):
            if masked:
                new = tf.where(rows[:, None], new, variable)
                ops.AssignVariableOp(resource=variable.handle, value=new)
            else:
                ops.ResourceScatterUpdate(resource=variable.handle, indices=rows, updates=new)


def _squares(gradient: Gradient) -> tf.Tensor | None:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.reduce_sum(tf.square(gradient.values))
    return gradient.squares if isinstance(gradient, Table) else None
