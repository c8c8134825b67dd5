"""What the training loop asks of the devices that it runs on, whichever backend drives them."""

import abc
import contextlib
import logging
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from seq2seq_ctx import runtime
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batch, Batcher
from seq2seq_ctx.data.layout import Layout
from seq2seq_ctx.evaluation.likelihood import Meter
from seq2seq_ctx.layers.arithmetic import Kernels
from seq2seq_ctx.training.step import StepNumbers, Update

Source = Callable[[Layout], tf.data.Dataset]  # each local replica's share of a batch in turn
Stepper = Callable[[Any, StepNumbers], tuple[float, float]]  # to the summed loss, and the norm

_log = logging.getLogger(__name__)


class Devices(abc.ABC):
    kernels: Kernels  # for a model that is trained
    frozen_kernels = Kernels()  # for the context encoders
    adam_kernels: Any = None
    is_chief = True

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        """Within which a model that is to be trained is made, and its optimiser."""
        return contextlib.nullcontext()

    def mean(self, *values: float) -> list[float]:
        """Over all workers, which must decide alike whatever their own clocks and signals say."""
        return list(values)

    @abc.abstractmethod
    def training(self, update: Update, source: Source) -> tuple[Iterable[Batch], Stepper]:
        """The batches, each with the examples of all local replicas, and what makes an update."""

    @abc.abstractmethod
    def measuring(
        self, model: keras.Model, measure: Callable[[Any], Any], source: Source
    ) -> Callable[[], Iterable[Any]]:
        """Returns a function that gives what `measure` does for each whole batch."""

    def evaluator(
        self, model: keras.Model, meter: Meter, batcher: Batcher
    ) -> Callable[[], dict[str, Any]]:
        measures = self.measuring(model, meter.measure, lambda layout: batcher.once(layout).cache())

        def evaluate() -> dict[str, Any]:
            columns = zip(*measures(), strict=True)
            return meter.figures(*(np.sum(each, axis=0, dtype=np.float64) for each in columns))

        return evaluate


def settle_precision(
    config: Config, replicas: int, kind: str, how: str, gpu_generation: float = 0
) -> str:
    """The type of the matrix products on that `kind` of device. Logs the whole choice.

    `gpu_generation` is NVIDIA's compute capability.
    """
    usual = {"TPU": "bfloat16", "GPU": "float16"}.get(kind, "float32")
    if config.params.pretrained and kind != "TPU":
        # Its states outgrow float16, and its products are large enough for a CPU's bfloat16.
        fast = gpu_generation >= 8 if kind == "GPU" else runtime.cpu_has_bfloat16()
        usual = "bfloat16" if fast else "float32"
    dtype = usual if config.precision == "auto" else config.precision
    _log.info("Training on %d x %s (%s), in %s.", replicas, kind, how, dtype)
    return dtype
