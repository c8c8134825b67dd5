"""The TPU chips of this machine, or its GPUs or its CPU, through JAX."""

import importlib.util
from collections.abc import Callable, Iterable
from typing import Any

import jax
import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.data.batching import Batch
from seq2seq_ctx.data.layout import Layout
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.layers.arithmetic import Kernels
from seq2seq_ctx.training.devices import Devices, Source, Stepper, settle_precision
from seq2seq_ctx.training.jax_step import JaxStep, measurer, mesh_of
from seq2seq_ctx.training.step import Update
from seq2seq_ctx.training.tensorflow_devices import count_workers


class JaxDevices(Devices):
    def __init__(self, config: Config) -> None:
        if config.strategy == "multi_worker" or (config.strategy == "auto" and count_workers() > 1):
            raise ConfigError("JAX trains on one machine. For several, use the TensorFlow backend.")
        devices = _tpu_chips() if config.wants_tpu else _other_devices()
        devices = devices[:1] if config.strategy == "single" else devices
        kind = "TPU" if config.wants_tpu else devices[0].platform.upper()
        self._mesh = mesh_of(devices)
        generation = float(getattr(devices[0], "compute_capability", 0)) if kind == "GPU" else 0
        self.kernels = Kernels(settle_precision(config, len(devices), kind, "JAX", generation))

    def training(self, update: Update, source: Source) -> tuple[Iterable[Batch], Stepper]:
        def told_once(shares: Batch) -> Batch:
            facts = jax.tree.map(lambda each: each[0], shares._replace(examples=None))
            return facts._replace(examples=shares.examples)

        batches = self._feed(source, update.passes).as_numpy_iterator()
        return map(told_once, batches), JaxStep(update, self._mesh)

    def measuring(
        self, model: keras.Model, measure: Callable[[Any], Any], source: Source
    ) -> Callable[[], Iterable[Any]]:
        dataset, function = self._feed(source), measurer(model, measure, self._mesh)
        return lambda: map(function, dataset.as_numpy_iterator())

    def _feed(self, source: Source, passes: int = 1) -> tf.data.Dataset:
        replicas = self._mesh.size
        return source(Layout(replicas, range(replicas), passes, True)).batch(replicas).prefetch(2)


def _tpu_chips() -> list[Any]:
    try:
        return jax.local_devices(backend="tpu")
    except RuntimeError as error:
        raise ConfigError(
            "A TPU was asked for, but JAX finds none. Run on a TPU VM or Colab's TPU runtime, with "
            f"jax[tpu] installed. JAX says: {str(error).strip().splitlines()[0]:.200}"
        ) from error


def _other_devices() -> list[Any]:
    # Starting libtpu asks a metadata server, which only a user who asked for a TPU has agreed to.
    if not jax.config.jax_platforms and importlib.util.find_spec("libtpu"):
        jax.config.update("jax_platforms", "cpu")
    return jax.local_devices()
