"""The training loop, for the classifier and the reply model alike."""

import contextlib
import dataclasses
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batch, Position
from seq2seq_ctx.errors import UserError
from seq2seq_ctx.inference import files
from seq2seq_ctx.inference.folder import ModelFolder, named_weights
from seq2seq_ctx.layers.basic import Dropout
from seq2seq_ctx.training.optimizer import Adam, learning_rate
from seq2seq_ctx.training.progress import Budget, Monitor, Progress
from seq2seq_ctx.training.tasks import Task

_log = logging.getLogger(__name__)


class Trainer:
    """Batches and dropout masks follow from the seed and the step, so resuming changes nothing."""

    def __init__(
        self, task: Task, folder: ModelFolder, config: Config, strategy: tf.distribute.Strategy
    ) -> None:
        """The task's model must have been made in the strategy's scope."""
        self._task, self._folder, self._config, self._strategy = task, folder, config, strategy
        with strategy.scope():
            self._optimizer = Adam(task.optimizer, task.model.trainable_weights)
        self._variables = named_weights(task.model) | self._optimizer.variables
        self._checkpoint = folder.checkpoint_file(task.model.name)
        self.progress = Progress()
        if self._checkpoint.exists():
            self.progress = Progress(**files.restore_variables(self._checkpoint, self._variables))

    def run(self, budget: Budget) -> None:
        """Trains until the budget is spent or the dev loss stalls; keeps the best weights."""
        if self.progress.finished(budget, self._config.early_stopping_patience):
            _log.info("The %s has already finished training.", self._task.model.name)
            return
        if not self._checkpoint.exists():
            self._save()  # weights with no checkpoint would pass for a finished model
        task, share = self._task, self.progress.share_of(budget)
        monitor = Monitor(task.model.name, task.unit, self._folder.path / "logs", share)
        with contextlib.closing(monitor), _deferred_interrupts() as interrupted:
            self._loop(budget, monitor, interrupted)

    def _loop(self, budget: Budget, monitor: Monitor, interrupted: threading.Event) -> None:
        config, progress = self._config, self.progress
        saved = started = time.perf_counter()
        dataset = self._task.batcher.endless(config.tf_random_seed, Position(*progress.position))
        batches = iter(self._strategy.distribute_datasets_from_function(lambda _: dataset))
        train_step = tf.function(self._train_step, autograph=False)
        while not progress.finished(budget, config.early_stopping_patience):
            rate = learning_rate(self._task.optimizer, progress.step, progress.share_of(budget))
            results = train_step(batches, tf.constant(progress.step, tf.int64), tf.constant(rate))
            loss, units, norm, epochs, chunk, batch = (result.numpy().item() for result in results)
            if not math.isfinite(loss + norm):
                raise UserError(
                    f"Training diverged at step {progress.step + 1}: the loss or its gradient is "
                    "not finite. The last checkpoint is untouched. Lower optimizer.learning_rate."
                )
            progress.advance(loss, units, epochs, (chunk, batch), time.perf_counter() - started)
            share = progress.share_of(budget)
            scalars = {"loss": loss / units, "learning_rate": rate, "gradient_norm": norm}
            monitor.stepped(progress, share, scalars)
            evaluating = share >= 1 or progress.step % config.eval_every_n_steps == 0
            if evaluating:
                monitor.evaluated(self._evaluate())
            stopping = interrupted.is_set()
            if evaluating or stopping or started - saved >= config.save_checkpoints_secs:
                self._save()
                saved = time.perf_counter()
            if stopping:
                raise KeyboardInterrupt(f"Saved at step {progress.step}. Run again to resume.")
            started = time.perf_counter()

    def _train_step(
        self, batches: Iterator[Batch], step: tf.Tensor, rate: tf.Tensor
    ) -> list[tf.Tensor]:
        def on_replica(batch: Batch) -> list[tf.Tensor]:
            replica = tf.distribute.get_replica_context()
            draw = step * replica.num_replicas_in_sync
            draw += tf.cast(replica.replica_id_in_sync_group, tf.int64)
            ramp = self._task.dropout_ramp_epochs
            strength = tf.cast(tf.minimum(batch.epochs / ramp, 1), tf.float32) if ramp else 1.0
            dropout = Dropout(tf.stack([self._config.tf_random_seed, draw]), strength)
            with tf.GradientTape() as tape:
                loss, units = self._task.loss(batch.examples, dropout)
            loss_sum, units = replica.all_reduce("sum", [loss, tf.cast(units, tf.float32)])
            weights = [weight.value for weight in self._task.model.trainable_weights]
            # Dividing by all replicas' units makes the sum of their gradients the true mean.
            norm = self._optimizer.apply(tape.gradient(loss, weights, 1 / units), step, rate)
            return [loss_sum, tf.cast(units, tf.int64), norm, batch.epochs, *batch.following]

        results = self._strategy.run(on_replica, args=(next(batches),))
        return self._strategy.experimental_local_results(results)[-1]

    def _save(self) -> None:
        files.save_variables(self._checkpoint, self._variables, dataclasses.asdict(self.progress))

    def _evaluate(self) -> dict[str, float]:
        figures = self._task.evaluate()
        if not math.isfinite(figures["loss"]):
            raise UserError("Training diverged: the dev loss is not finite. Nothing was saved.")
        point = self.progress.record(figures)
        if point is self.progress.best():
            self._folder.save_weights(self._task.model)
        return point


@contextlib.contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into an event, so that the loop can stop between two steps."""
    event = threading.Event()
    main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main_thread else ()
    handlers = {number: signal.signal(number, lambda *_: event.set()) for number in numbers}
    try:
        yield event
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
