"""Keeps what the frozen context encoders made of each turn, so that they read it only once."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

Describe = Callable[[np.ndarray], np.ndarray]  # [N] texts -> [N, width] float32


class VectorCache:
    """Is filled as conversations are first met, so a short run pays only for those that it reads.

    The vectors lie in a file that has no name, which vanishes however the process ends. It takes
    at most half of the disk's free space, and whatever does not fit is computed each time.
    """

    def __init__(self, describe: Describe, width: int, conversations: int, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._describe, self._width = describe, width
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._room, self._used = shutil.disk_usage(folder).free // 2, 0
        self._offsets = np.full(conversations, -1, np.int64)
        self._lock = threading.Lock()

    def __call__(self, numbers: tf.Tensor, turns: tf.RaggedTensor) -> tf.Tensor:
        """In tf.data: [N, width] for all the N turns of the conversations with those numbers."""
        arguments = [numbers, turns.values, turns.row_lengths()]
        vectors = tf.numpy_function(self._fetch, arguments, tf.float32, stateful=False)
        return tf.ensure_shape(vectors, [None, self._width])

    def _fetch(self, numbers: np.ndarray, texts: np.ndarray, counts: np.ndarray) -> np.ndarray:
        vectors, ends = np.empty((len(texts), self._width), np.float32), np.cumsum(counts)
        with self._lock:
            new = np.repeat(self._offsets[numbers] < 0, counts)
            if new.any():
                vectors[new] = self._describe(texts[new])
            for number, start, end in zip(numbers, ends - counts, ends, strict=True):
                rows = vectors[start:end]
                if self._offsets[number] >= 0:
                    os.preadv(self._file.fileno(), [rows.data], self._offsets[number])
                elif self._used + rows.nbytes <= self._room:
                    self._keep(number, rows)
        return vectors

    def _keep(self, number: int, rows: np.ndarray) -> None:
        if os.pwrite(self._file.fileno(), rows.data, self._used) == rows.nbytes:
            self._offsets[number] = self._used
            self._used += rows.nbytes
