"""Chooses the devices to train on. Only a TPU that the user names is ever looked up."""

import json
import logging
import os

import tensorflow as tf

from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.layers.execution import Execution
from seq2seq_ctx.training.devices import Devices

_log = logging.getLogger(__name__)


def choose_devices(config: Config, strategy: tf.distribute.Strategy | None = None) -> Devices:
    """Several workers must call this before TensorFlow has done anything else."""
    strategy = strategy or _strategy(strategy_name(config), config.tpu or "local")
    tpu = isinstance(strategy, tf.distribute.TPUStrategy)
    gpu = not tpu and bool(tf.config.get_visible_devices("GPU"))
    usual = "bfloat16" if tpu else "float16" if gpu else "float32"
    dtype = usual if config.precision == "auto" else config.precision
    kind = "TPU" if tpu else "GPU" if gpu else "CPU"
    execution = Execution(dtype, fixed_shapes=tpu or config.xla, gpu=gpu)
    _log.info(
        "Training on %d x %s (%s), in %s%s.",
        strategy.num_replicas_in_sync,
        kind,
        "single" if strategy is tf.distribute.get_strategy() else type(strategy).__name__,
        dtype,
        ", under XLA" if execution.fixed_shapes else "",
    )
    return Devices(strategy, execution)


def strategy_name(config: Config) -> str:
    if config.strategy != "auto":
        return config.strategy
    kinds = [device.device_type for device in tf.config.get_visible_devices()]
    if config.tpu or any(kind.startswith("TPU") for kind in kinds):
        return "tpu"
    if _workers() > 1:
        return "multi_worker"
    return "mirrored" if kinds.count("GPU") > 1 else "single"


def _strategy(name: str, tpu: str) -> tf.distribute.Strategy:
    if name == "single":
        return tf.distribute.get_strategy()
    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy(devices)
    if name == "multi_worker":
        if not _workers():
            raise ConfigError("strategy is multi_worker, but TF_CONFIG names no workers.")
        return tf.distribute.MultiWorkerMirroredStrategy()
    try:
        # With no name, the resolver would read TPU_NAME and ask a metadata server about it.
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=tpu)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except (tf.errors.OpError, RuntimeError, ValueError) as error:
        raise ConfigError(
            f"Cannot start the TPU {tpu!r}, which needs the package tensorflow-tpu: "
            f"{str(error).strip().splitlines()[0]:.200}"
        ) from error


def _workers() -> int:
    try:
        cluster = dict(json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {}))
    except (ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"TF_CONFIG is not a JSON object with a cluster: {error}.") from error
    if others := set(cluster) - {"chief", "worker"}:
        raise ConfigError(
            f"TF_CONFIG has {min(others)} tasks, but training takes only workers and a chief."
        )
    return sum(map(len, cluster.values()))
