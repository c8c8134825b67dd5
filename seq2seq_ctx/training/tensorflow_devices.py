"""CPUs and GPUs, on one machine or several, through tf.distribute."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

from seq2seq_ctx import kernels
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batch
from seq2seq_ctx.data.layout import Layout
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.kernels import adam
from seq2seq_ctx.training.devices import Devices, Source, Stepper, settle_precision
from seq2seq_ctx.training.step import StepNumbers, Update
from seq2seq_ctx.training.tensorflow_step import TensorFlowStep, summed

NUMBERS = StepNumbers(tf.TensorSpec([], tf.int32), *[tf.TensorSpec([], tf.float32)] * 4)


class TensorFlowDevices(Devices):
    def __init__(self, config: Config) -> None:
        """Several workers must make this before TensorFlow has done anything else."""
        name = strategy_name(config)
        self.strategy, self._xla = _strategy(name), config.xla
        self._has_workers = name == "multi_worker"
        self.is_chief = not self._has_workers or self.strategy.extended.should_checkpoint
        gpus = tf.config.get_visible_devices("GPU")
        gpu, generation = bool(gpus), min(map(_generation, gpus), default=0)
        replicas = self.strategy.num_replicas_in_sync
        how = f"TensorFlow, {name}{', under XLA' if config.xla else ''}"
        dtype = settle_precision(config, replicas, "GPU" if gpu else "CPU", how, generation)
        self.kernels = kernels.for_training(dtype, gpu, config.xla)
        self.frozen_kernels = kernels.for_training(gpu=gpu)
        self.adam_kernels = None if config.xla else adam

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return self.strategy.scope()

    def mean(self, *values: float) -> list[float]:
        if not self._has_workers:
            return list(values)
        own = self.strategy.run(lambda: tf.constant(values, tf.float64))
        return self.strategy.reduce("mean", own, axis=None).numpy().tolist()

    def training(self, update: Update, source: Source) -> tuple[Iterable[Batch], Stepper]:
        dataset = self._feed(source, update.passes)
        specs = [dataset.element_spec.examples, NUMBERS]
        function = self.function(TensorFlowStep(update, self._compiled), specs)

        def step(examples: Any, numbers: StepNumbers) -> tuple[float, float]:
            loss, norm = function(examples, StepNumbers(*map(tf.constant, numbers)))
            return float(loss), float(norm)

        return (self._first(batch)._replace(examples=batch.examples) for batch in dataset), step

    def measuring(
        self, model: keras.Model, measure: Callable[[Any], Any], source: Source
    ) -> Callable[[], Iterable[Any]]:
        dataset = self._feed(source)
        function = self.function(
            lambda examples: summed(self._compiled(measure)(examples)), [dataset.element_spec]
        )
        return lambda: map(function, dataset)

    def function(self, on_replica: Callable[..., Any], specs: list[Any]) -> Any:
        """Runs `on_replica` on every replica, and returns the first one's results.

        Under XLA it is traced for each shape, so that XLA is told them all.
        """

        def run(*arguments: Any) -> Any:
            return self._first(self.strategy.run(on_replica, arguments))

        return tf.function(run, None if self._xla else specs, autograph=False)

    def _feed(self, source: Source, passes: int = 1) -> Any:
        """Every worker makes the same batches, and keeps the shares of its own replicas."""

        def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            replicas = context.num_replicas_in_sync
            each = replicas // context.num_input_pipelines
            local = range(context.input_pipeline_id * each, (context.input_pipeline_id + 1) * each)
            return source(Layout(replicas, local, passes, self._xla))

        return self.strategy.distribute_datasets_from_function(for_worker)

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return tf.function(function, jit_compile=True, autograph=False) if self._xla else function

    def _first(self, values: Any) -> Any:
        return self.strategy.experimental_local_results(values)[0]


def strategy_name(config: Config) -> str:
    if config.strategy != "auto":
        return config.strategy
    if count_workers() > 1:
        return "multi_worker"
    kinds = [device.device_type for device in tf.config.get_visible_devices()]
    return "mirrored" if kinds.count("GPU") > 1 else "single"


def count_workers() -> int:
    try:
        cluster = dict(json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {}))
    except (ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"TF_CONFIG is not a JSON object with a cluster: {error}.") from error
    if others := set(cluster) - {"chief", "worker"}:
        raise ConfigError(
            f"TF_CONFIG has {min(others)} tasks, but training takes only workers and a chief."
        )
    return sum(map(len, cluster.values()))


def _generation(gpu: tf.config.PhysicalDevice) -> int:
    return tf.config.experimental.get_device_details(gpu).get("compute_capability", [0])[0]


def _strategy(name: str) -> tf.distribute.Strategy:
    if name == "single":
        return tf.distribute.get_strategy()
    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy(devices)
    if not count_workers():
        raise ConfigError("strategy is multi_worker, but TF_CONFIG names no workers.")
    return tf.distribute.MultiWorkerMirroredStrategy()
