"""Runs functions and feeds batches on whatever devices train, through tf.distribute."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq_ctx.data.batching import Batcher
from seq2seq_ctx.data.layout import Layout
from seq2seq_ctx.evaluation.likelihood import Meter
from seq2seq_ctx.layers.execution import Execution


class Devices(NamedTuple):
    strategy: tf.distribute.Strategy = tf.distribute.get_strategy()
    execution: Execution = Execution()

    @property
    def is_chief(self) -> bool:
        return not self._has_workers or self.strategy.extended.should_checkpoint

    @property
    def _has_workers(self) -> bool:
        return isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Within which a model that is to be trained is made."""
        with self.strategy.scope(), self.execution.active():
            yield

    def mean(self, *values: float) -> list[float]:
        """Over all workers, which must decide alike whatever their own clocks and signals say."""
        if not self._has_workers:
            return list(values)
        own = self.strategy.run(lambda: tf.constant(values, tf.float64))
        return self.strategy.reduce("mean", own, axis=None).numpy().tolist()

    def feed(self, make: Callable[[Layout], tf.data.Dataset], passes: int = 1) -> Any:
        """Every worker makes the same batches, and keeps the shares of its own replicas."""

        def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            replicas = context.num_replicas_in_sync
            each = replicas // context.num_input_pipelines
            local = range(context.input_pipeline_id * each, (context.input_pipeline_id + 1) * each)
            return make(Layout(replicas, local, passes, self.execution.fixed_shapes))

        return self.strategy.distribute_datasets_from_function(for_worker)

    def function(self, on_replica: Callable[..., Any], specs: list[Any]) -> Any:
        """Runs `on_replica` on every replica, and returns the first one's results.

        With fixed shapes it is traced for each, so that XLA is told them all.
        """

        def in_execution(*arguments: Any) -> Any:
            with self.execution.active():
                return on_replica(*arguments)

        def run(*arguments: Any) -> Any:
            return self.first(self.strategy.run(in_execution, arguments))

        return tf.function(run, None if self.execution.fixed_shapes else specs, autograph=False)

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """For the parts of a replica's work between which it talks to the others."""
        if not self.execution.fixed_shapes:
            return function
        return tf.function(function, jit_compile=True, autograph=False)

    def first(self, values: Any) -> Any:
        return self.strategy.experimental_local_results(values)[0]

    def evaluator(self, meter: Meter, batcher: Batcher) -> Callable[[], dict[str, Any]]:
        batches = self.feed(lambda layout: batcher.once(layout).cache())
        measure = self.function(
            lambda examples: summed(self.compiled(meter.measure)(examples)), [batches.element_spec]
        )

        def evaluate() -> dict[str, Any]:
            columns = zip(*(measure(batch) for batch in batches), strict=True)
            return meter.figures(*(np.sum(each, axis=0, dtype=np.float64) for each in columns))

        return evaluate


def summed(values: Any) -> Any:
    """Over all replicas; each of them must call this."""
    replica = tf.distribute.get_replica_context()
    return replica.all_reduce("sum", values) if replica.num_replicas_in_sync > 1 else values
