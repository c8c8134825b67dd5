"""One update of the weights, which is the same however its batch is shared out."""

from typing import Any, NamedTuple

import tensorflow as tf

from seq2seq_ctx.layers.basic import Dropout
from seq2seq_ctx.training.devices import Devices, summed
from seq2seq_ctx.training.optimizer import Gradient, Optimizer, Table
from seq2seq_ctx.training.tasks import Task


class Knobs(NamedTuple):
    """The numbers that change from step to step, as float32 or int32 scalars."""

    step: Any
    units: Any  # in the whole batch: dividing by them makes the shares' gradients sum to the mean
    rate: Any
    dropout_strength: Any
    loss_scale: Any


class Updater:
    def __init__(self, task: Task, devices: Devices, passes: int, seed: int) -> None:
        self._task, self._devices, self._passes, self._seed = task, devices, passes, seed
        with devices.scope():
            self.optimizer = Optimizer(task.optimizer, task.model.trainable_weights)
        # float16 has too little range for small gradients. bfloat16 has that of float32.
        self.scales_loss = devices.execution.dtype == "float16"

    def on_replica(self, examples: Any, knobs: Knobs) -> list[tf.Tensor]:
        """Returns the whole batch's summed loss, and the norm of its gradient."""
        replica, compiled = tf.distribute.get_replica_context(), self._devices.compiled
        draw = knobs.step * replica.num_replicas_in_sync + replica.replica_id_in_sync_group
        loss, gradients = summed(compiled(self._accumulated)(examples, knobs, draw))
        scale = knobs.loss_scale if self.scales_loss else None
        return [loss, compiled(self.optimizer.apply)(gradients, knobs.step, knobs.rate, scale)]

    def _accumulated(self, examples: Any, knobs: Knobs, draw: tf.Tensor) -> Any:
        if self._passes == 1:
            return self._gradients(examples, knobs, draw)

        def add(done: tf.Tensor, totals: Any) -> tuple[tf.Tensor, Any]:
            part = tf.nest.map_structure(lambda stacked: stacked[done], examples)
            found = self._gradients(part, knobs, draw * self._passes + done)
            return done + 1, tf.nest.map_structure(_added, totals, found)

        zeros = 0.0, [_zeros(weight) for weight in self._task.model.trainable_weights]
        return tf.while_loop(
            lambda done, _: done < self._passes, add, (0, zeros), parallel_iterations=1
        )[1]

    def _gradients(
        self, examples: Any, knobs: Knobs, draw: tf.Tensor
    ) -> tuple[tf.Tensor, list[Gradient]]:
        dropout = Dropout(tf.stack([self._seed, draw]), knobs.dropout_strength)
        weights = self._task.model.trainable_weights
        with tf.GradientTape() as tape:
            loss = self._task.loss(examples, dropout)
        found = tape.gradient(loss, [w.value for w in weights], knobs.loss_scale / knobs.units)
        shares = self._passes * self._devices.strategy.num_replicas_in_sync
        stays_sparse = shares == 1 and not self._devices.execution.fixed_shapes

        def summable(gradient: Any, weight: Any) -> Gradient:
            if gradient is None:
                return _zeros(weight)
            if not _is_table(weight):
                return tf.convert_to_tensor(gradient)
            return gradient if stays_sparse else Table.of(gradient, weight.shape[0])

        return loss, list(map(summable, found, weights))


def _is_table(weight: Any) -> bool:
    return weight.name == "table"


def _zeros(weight: Any) -> Gradient:
    zeros = tf.zeros(weight.shape)
    return Table(zeros, zeros[:, 0], tf.zeros([])) if _is_table(weight) else zeros


def _added(total: tf.Tensor, more: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(total + more, total.shape)
