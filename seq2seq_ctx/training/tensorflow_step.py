"""One update in TensorFlow, as each replica of a tf.distribute strategy runs it."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from seq2seq_ctx.training.optimizer import Gradient, global_norm, is_table
from seq2seq_ctx.training.step import StepNumbers, Update


class TensorFlowStep:
    def __init__(self, update: Update, compiled: Callable[[Any], Any]) -> None:
        """`compiled` wraps the parts of the work between which a replica talks to the others."""
        self._update, self._compiled, self._optimizer = update, compiled, update.optimizer

    def __call__(self, examples: Any, numbers: StepNumbers) -> list[tf.Tensor]:
        """Returns the whole batch's summed loss, and the norm of its gradient."""
        replica = tf.distribute.get_replica_context()
        draw = numbers.step * replica.num_replicas_in_sync + replica.replica_id_in_sync_group
        if replica.num_replicas_in_sync * self._update.passes == 1:
            loss, gradients = self._compiled(self._gradients)(examples, numbers, draw, True)
        else:
            loss, gradients = summed(self._compiled(self._accumulated)(examples, numbers, draw))
        return [loss, self._compiled(self._apply)(gradients, numbers)]

    def _accumulated(self, examples: Any, numbers: StepNumbers, draw: tf.Tensor) -> Any:
        passes = self._update.passes
        if passes == 1:
            return self._gradients(examples, numbers, draw, False)

        def add(done: tf.Tensor, totals: Any) -> tuple[tf.Tensor, Any]:
            part = tf.nest.map_structure(lambda stacked: stacked[done], examples)
            found = self._gradients(part, numbers, draw * passes + done, False)
            return done + 1, tf.nest.map_structure(_added, totals, found)

        zeros = 0.0, [self._fields(None, weight, False) for weight in self._optimizer.weights]
        first = 0, zeros
        _, totals = tf.while_loop(lambda done, _: done < passes, add, first, parallel_iterations=1)
        return totals

    def _gradients(
        self, examples: Any, numbers: StepNumbers, draw: tf.Tensor, alone: bool
    ) -> tuple[tf.Tensor, list[dict[str, tf.Tensor]]]:
        key = tf.random.experimental.stateless_fold_in(tf.stack([self._update.seed, draw]), 0)[0]
        with tf.GradientTape() as tape:
            loss = self._update.loss(examples, key, numbers)
        weights = self._optimizer.weights
        found = tape.gradient(loss, [w.value for w in weights], numbers.loss_scale / numbers.units)
        return loss, [self._fields(*pair, alone) for pair in zip(found, weights, strict=True)]

    def _fields(self, gradient: Any, weight: keras.Variable, alone: bool) -> dict[str, tf.Tensor]:
        """Those of a `Gradient`. Unless it is `alone`, in a form that can be added to another."""
        gradient, sparse = tf.zeros(weight.shape) if gradient is None else gradient, {}
        is_sparse = isinstance(gradient, tf.IndexedSlices)
        if is_table(weight) and self._optimizer.config.clip_embed_gradients:
            sparse["squares"] = tf.reduce_sum(tf.square(gradient.values if is_sparse else gradient))
        if not (alone and is_sparse and self._optimizer.takes_rows(weight)):
            return sparse | {"values": tf.convert_to_tensor(gradient)}
        rows, slots = tf.unique(gradient.indices)
        values = tf.math.unsorted_segment_sum(gradient.values, slots, tf.size(rows))
        return sparse | {"values": values, "rows": rows}

    def _apply(self, fields: list[dict[str, tf.Tensor]], numbers: StepNumbers) -> tf.Tensor:
        gradients = [Gradient(**each) for each in fields]
        norm = global_norm(gradients)

        def apply() -> None:
            self._optimizer.apply(gradients, norm, numbers.step, numbers.rate, numbers.loss_scale)

        if self._update.scales_loss:  # gradients that overflowed are not used
            tf.cond(tf.math.is_finite(norm), apply, lambda: None)
        else:
            apply()
        return norm / numbers.loss_scale


def summed(values: Any) -> Any:
    """Over all replicas; each of them must call this."""
    replica = tf.distribute.get_replica_context()
    return replica.all_reduce("sum", values) if replica.num_replicas_in_sync > 1 else values


def _added(total: tf.Tensor, more: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(total + more, total.shape)
