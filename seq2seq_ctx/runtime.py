"""Process-wide settings that must be made around TensorFlow's import."""

import contextlib
import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def import_tensorflow() -> None:
    """Imports TensorFlow without its start-up chatter, unless TF_CPP_MIN_LOG_LEVEL asks for it."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with _stderr_held() if quiet else contextlib.nullcontext():
        import tensorflow as tf

        tf.config.list_physical_devices()
    if quiet:
        from absl import logging

        logging.set_verbosity(logging.ERROR)
        tf.get_logger().setLevel("ERROR")


def keep_freed_memory() -> None:
    """Stops glibc from unmapping each large tensor, which costs page faults at every step."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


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
