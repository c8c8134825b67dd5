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

import numpy as np

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Position
from seq2seq_ctx.errors import UserError
from seq2seq_ctx.storage import files, migrations, models
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.storage.weights import identity, weights_of
from seq2seq_ctx.training.devices import Devices, Stepper
from seq2seq_ctx.training.optimizer import Optimizer
from seq2seq_ctx.training.plans import Plan
from seq2seq_ctx.training.progress import Budget, Monitor, Progress
from seq2seq_ctx.training.schedule import learning_rate
from seq2seq_ctx.training.step import StepNumbers, Update

_RESCALE_EVERY = 1000  # steps, after which a larger loss scale is tried

_log = logging.getLogger(__name__)


class Trainer:
    """Batches and dropout masks follow from the seed and the step, so resuming changes nothing."""

    def __init__(self, plan: Plan, folder: ModelFolder, config: Config, devices: Devices) -> None:
        """The plan's model must have been made in the devices' scope."""
        self._plan, self._folder, self._config, self._devices = plan, folder, config, devices
        model, weights = plan.learner.model, weights_of(plan.learner)
        with devices.scope():
            optimizer = Optimizer(model.config.optimizer, weights, devices.adam_kernels)
        self._update = Update(
            model, plan.objective, optimizer, config.accumulation_steps, config.tf_random_seed
        )
        self._variables, self._identity = weights | optimizer.variables, identity(plan.learner)
        self._checkpoint = folder.checkpoint_file(model.name)
        self.progress = self._restore() if self._checkpoint.exists() else Progress()
        if devices.mean(self.progress.step) != [self.progress.step]:
            raise UserError("The workers found different checkpoints. They must share output_dir.")

    def run(self, budget: Budget) -> Progress:
        """Trains until the budget is spent or the dev loss stalls; keeps the best weights."""
        name, progress = self._update.model.name, self.progress
        if progress.finished(budget, self._config.early_stopping_patience):
            _log.info("The %s has already finished training.", name)
            return progress
        self._folder.write_config(self._config, self._plan.parts)
        if not self._checkpoint.exists():
            self._save()  # weights with no checkpoint would pass for a finished model
        monitor = Monitor(
            name, self._plan.unit, self._folder.path / "logs", progress.share_of(budget)
        )
        with contextlib.closing(monitor), _deferred_interrupts() as interrupted:
            self._tell(progress.step)
            self._loop(budget, monitor, interrupted)
        return progress

    def _tell(self, step: int) -> None:
        for watch in self._plan.watchers:
            watch(step)

    def _loop(self, budget: Budget, monitor: Monitor, interrupted: threading.Event) -> None:
        config, progress, devices = self._config, self.progress, self._devices
        saved, started = progress.seconds, time.perf_counter()
        stream = functools.partial(
            self._plan.batcher.endless, config.tf_random_seed, Position(*progress.position)
        )
        batches, stepper = devices.training(self._update, stream)
        for examples, units, (chunk, number), epochs in batches:
            rate = learning_rate(
                self._update.optimizer.config, progress.step, progress.share_of(budget)
            )
            loss, norm = self._step(stepper, examples, int(units), float(epochs), rate)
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
            if progress.finished(budget, config.early_stopping_patience):
                return
            started = time.perf_counter()

    def _step(
        self, stepper: Stepper, examples: Any, units: int, epochs: float, rate: float
    ) -> tuple[float, float]:
        """Returns the summed loss and the gradient's norm. A float16 overflow is tried again."""
        progress, ramp = self.progress, self._plan.dropout_ramp_epochs
        scaling = self._update.scales_loss
        strength = min(epochs / ramp, 1) if ramp else 1
        if scaling and progress.step % _RESCALE_EVERY == _RESCALE_EVERY - 1:
            progress.loss_scale *= 2
        while True:
            floats = map(np.float32, (units, rate, strength, progress.loss_scale if scaling else 1))
            loss, norm = stepper(examples, StepNumbers(np.int32(progress.step), *floats))
            if math.isfinite(loss + norm):
                return loss, norm
            if not scaling or progress.loss_scale <= 1:
                raise UserError(
                    f"Training diverged at step {progress.step + 1}: the loss or its gradient is "
                    "not finite. The last checkpoint is untouched. Lower optimizer.learning_rate."
                )
            progress.loss_scale /= 2

    def _save(self) -> None:
        if self._plan.keep and self.progress.step:
            self._plan.keep(self.progress.step)
        notes = dataclasses.asdict(self.progress) | {"identity": self._identity}
        files.save_variables(self._checkpoint, self._variables, notes)

    def _restore(self) -> Progress:
        path, config = self._checkpoint, self._update.optimizer.config
        notes, arrays = files.read_notes(path), files.read_arrays(path)
        if "identity" not in notes:  # format 1
            arrays = migrations.optimizer_state(
                arrays, config, learning_rate(config, notes["step"], 0)
            )
        files.assign(self._variables, arrays, path)
        models.require_same(self._folder, self._plan.learner, notes.pop("identity", {}), path)
        return Progress(**notes)

    def _evaluate(self) -> dict[str, float]:
        figures = self._plan.evaluate()
        if not math.isfinite(figures["loss"]):
            raise UserError("Training diverged: the dev loss is not finite. Nothing was saved.")
        point = self.progress.record(figures)
        if point is self.progress.best() and not self._plan.keep:
            models.save(self._folder, self._plan.learner)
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
