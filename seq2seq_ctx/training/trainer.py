"""The training loop, for the classifier and the reply model alike."""

import contextlib
import dataclasses
import functools
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Position
from seq2seq_ctx.errors import UserError
from seq2seq_ctx.inference import files
from seq2seq_ctx.inference.folder import ModelFolder, named_weights
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.progress import Budget, Monitor, Progress
from seq2seq_ctx.training.schedule import learning_rate
from seq2seq_ctx.training.tasks import Task
from seq2seq_ctx.training.update import Knobs, Updater

_KNOBS = Knobs(tf.TensorSpec([], tf.int32), *[tf.TensorSpec([], tf.float32)] * 4)
_RESCALE_EVERY = 1000  # steps, after which a larger loss scale is tried

_log = logging.getLogger(__name__)


class Trainer:
    """Batches and dropout masks follow from the seed and the step, so resuming changes nothing."""

    def __init__(self, task: Task, folder: ModelFolder, config: Config, devices: Devices) -> None:
        """The task's model must have been made in the devices' scope."""
        self._task, self._folder, self._config, self._devices = task, folder, config, devices
        self._updater = Updater(task, devices, config.accumulation_steps, config.tf_random_seed)
        self._variables = named_weights(task.model) | self._updater.optimizer.variables
        self._checkpoint = folder.checkpoint_file(task.model.name)
        self.progress = Progress()
        if self._checkpoint.exists():
            self.progress = Progress(**files.restore_variables(self._checkpoint, self._variables))
        if devices.mean(self.progress.step) != [self.progress.step]:
            raise UserError("The workers found different checkpoints. They must share output_dir.")

    def run(self, budget: Budget) -> None:
        """Trains until the budget is spent or the dev loss stalls; keeps the best weights."""
        if self.progress.finished(budget, self._config.early_stopping_patience):
            _log.info("The %s has already finished training.", self._task.model.name)
            return
        self._folder.write_config(self._config)
        if not self._checkpoint.exists():
            self._save()  # weights with no checkpoint would pass for a finished model
        task, share = self._task, self.progress.share_of(budget)
        monitor = Monitor(task.model.name, task.unit, self._folder.path / "logs", share)
        with contextlib.closing(monitor), _deferred_interrupts() as interrupted:
            self._tell(self.progress.step)
            self._loop(budget, monitor, interrupted)

    def _tell(self, step: int) -> None:
        for watch in self._task.watchers:
            watch(step)

    def _loop(self, budget: Budget, monitor: Monitor, interrupted: threading.Event) -> None:
        config, progress, devices = self._config, self.progress, self._devices
        saved, started = progress.seconds, time.perf_counter()
        stream = functools.partial(
            self._task.batcher.endless, config.tf_random_seed, Position(*progress.position)
        )
        dataset = devices.feed(stream, config.accumulation_steps)
        batches, specs = iter(dataset), [dataset.element_spec.examples, _KNOBS]
        update = devices.function(self._updater.on_replica, specs)
        while not progress.finished(budget, config.early_stopping_patience):
            rate = learning_rate(self._task.optimizer, progress.step, progress.share_of(budget))
            batch = next(batches)
            _, units, (chunk, number), epochs = devices.first(batch)
            loss, norm = self._step(update, batch.examples, int(units), float(epochs), rate)
            seconds, stopping = devices.mean(time.perf_counter() - started, interrupted.is_set())
            progress.advance(loss, int(units), float(epochs), (int(chunk), int(number)), seconds)
            share, step = progress.share_of(budget), progress.step
            scalars = {"loss": loss / int(units), "learning_rate": rate, "gradient_norm": norm}
            monitor.stepped(progress, share, scalars)
            self._tell(step)
            on_the_way = progress.evaluation_due(budget, config.eval_every_n_steps)
            if evaluating := share >= 1 or (on_the_way and config.schedule != "train"):
                monitor.evaluated(self._evaluate())
            every = config.save_checkpoints_steps
            due = (
                step % every == 0
                if every
                else progress.seconds - saved >= config.save_checkpoints_secs
            )
            if evaluating or stopping or due:
                self._save()
                saved = progress.seconds
            if stopping:
                raise KeyboardInterrupt(f"Saved at step {step}. Run again to resume.")
            started = time.perf_counter()

    def _step(
        self, update: Any, examples: Any, units: int, epochs: float, rate: float
    ) -> tuple[float, float]:
        """Returns the summed loss and the gradient's norm. A float16 overflow is tried again."""
        progress, ramp, scaling = (
            self.progress,
            self._task.dropout_ramp_epochs,
            self._updater.scales_loss,
        )
        strength = min(epochs / ramp, 1) if ramp else 1
        if scaling and progress.step % _RESCALE_EVERY == _RESCALE_EVERY - 1:
            progress.loss_scale *= 2
        while True:
            knobs = (progress.step, units, rate, strength, progress.loss_scale if scaling else 1)
            tensors = (tf.constant(x, spec.dtype) for x, spec in zip(knobs, _KNOBS, strict=True))
            loss, norm = map(float, update(examples, Knobs(*tensors)))
            if math.isfinite(loss + norm):
                return loss, norm
            if not scaling or progress.loss_scale <= 1:
                raise UserError(
                    f"Training diverged at step {progress.step + 1}: the loss or its gradient is "
                    "not finite. The last checkpoint is untouched. Lower optimizer.learning_rate."
                )
            progress.loss_scale /= 2

    def _save(self) -> None:
        if self._task.keep and self.progress.step:
            self._task.keep(self.progress.step)
        files.save_variables(self._checkpoint, self._variables, dataclasses.asdict(self.progress))

    def _evaluate(self) -> dict[str, float]:
        figures = self._task.evaluate()
        if not math.isfinite(figures["loss"]):
            raise UserError("Training diverged: the dev loss is not finite. Nothing was saved.")
        point = self.progress.record(figures)
        if point is self.progress.best() and not self._task.keep:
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
