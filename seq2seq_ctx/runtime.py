"""Process-wide settings that must be made around TensorFlow's import."""

import atexit
import contextlib
import ctypes
import gc
import importlib.util
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from seq2seq_ctx.errors import ConfigError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_OP_THREADS = "TF_NUM_INTRAOP_THREADS"

_threads_were_limited = False


def import_tensorflow(keras_backend: str = "tensorflow") -> None:
    """Imports it without its start-up chatter, unless TF_CPP_MIN_LOG_LEVEL asks for that.

    Keras comes with it, and takes that backend if it has none yet.
    """
    if keras_backend == "jax" and not all(map(importlib.util.find_spec, ("jax", "scipy"))):
        raise ConfigError(
            "A TPU, or KERAS_BACKEND=jax, needs JAX and SciPy: pip install jax scipy."
        )
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with _stderr_held() if quiet else contextlib.nullcontext(), _backend_named(keras_backend):
        import keras
        import tensorflow as tf

        tf.config.list_physical_devices()
    if keras.backend.backend() == "jax":
        with contextlib.suppress(RuntimeError):  # TensorFlow has already started
            tf.config.set_visible_devices([], "GPU")  # or it would take their memory from JAX
    if quiet:
        import absl.logging

        absl.logging.set_verbosity(absl.logging.ERROR)
        tf.get_logger().setLevel("ERROR")


def log_to_stderr() -> None:
    log = logging.getLogger("seq2seq_ctx")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)


def keep_freed_memory(however_large: bool = False) -> None:
    """Stops glibc from unmapping each large tensor, which costs page faults at every step.

    A full softmax's tensors are past the most that glibc keeps, unless all threads share one heap.
    That must be asked for before TensorFlow is imported.
    """
    settings = {_M_MMAP_THRESHOLD: 32 << 20, _M_TRIM_THRESHOLD: 256 << 20}
    if however_large:
        settings |= {_M_MMAP_MAX: 0, _M_ARENA_MAX: 1, _M_TRIM_THRESHOLD: 2**31 - 1}
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, value in settings.items():
            mallopt(setting, value)


def without_onednn() -> None:
    """For a process that trains a small model, and must be asked for before TensorFlow is imported.

    oneDNN compiles a kernel for each new shape and keeps thousands. Such a model's batches all
    differ in shape, so that costs over a gigabyte, and more time than the kernels save.
    """
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def collect_garbage_seldom() -> None:
    """For a command's own process: importing and tracing make many objects, but little garbage."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or leaving would walk through them all, several times


def one_thread_an_op() -> None:
    """For a process that only replies or tags, whose ops are too small to share among threads.

    Other cores then run other tiles and other batches.
    """
    os.environ.setdefault(_OP_THREADS, "1")


def import_tensorflow_to_reply() -> None:
    """Sets a process up as the commands that reply do, unless it already uses TensorFlow or a GPU.

    The number of threads cannot change afterwards. So `threads_were_limited` tells training to
    take a process of its own.
    """
    global _threads_were_limited
    untouched = "tensorflow" not in sys.modules and _OP_THREADS not in os.environ
    import_tensorflow()
    import tensorflow as tf

    if untouched and not tf.config.list_physical_devices("GPU"):
        keep_freed_memory()
        tf.config.threading.set_intra_op_parallelism_threads(1)
        _threads_were_limited = True


def threads_were_limited() -> bool:
    return _threads_were_limited


def has_one_thread_an_op() -> bool:
    return _threads_were_limited or os.environ.get(_OP_THREADS) == "1"


def cpu_has_bfloat16() -> bool:
    features = Path("/proc/cpuinfo")
    return features.exists() and "_bf16" in features.read_text()


@contextlib.contextmanager
def _backend_named(backend: str) -> Iterator[None]:
    """The user's own KERAS_BACKEND comes back afterwards, since it says what is to train."""
    own = os.environ.get("KERAS_BACKEND")
    os.environ["KERAS_BACKEND"] = backend
    try:
        yield
    finally:
        del os.environ["KERAS_BACKEND"]
        os.environ.update({} if own is None else {"KERAS_BACKEND": own})


@contextlib.contextmanager
def _stderr_held() -> Iterator[None]:
    """Native libraries log to descriptor 2 as they load, whatever the log level."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
