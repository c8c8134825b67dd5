"""Fast paths that only TensorFlow has. A model is handed them by `use_kernels`.

Each gives the results of the plain form in `layers/arithmetic.py`, which tests/test_kernels.py
checks. benchmarks/kernels.py finds each worth 15% or more, but for `scan`, which XLA needs.
"""

import dataclasses

from seq2seq_ctx.kernels.backprop import unroll_lstm
from seq2seq_ctx.kernels.blocks import MergedBlocks
from seq2seq_ctx.kernels.loops import scan
from seq2seq_ctx.kernels.sparse import MarkedRows, pool_real_tokens
from seq2seq_ctx.kernels.tiles import Tiles
from seq2seq_ctx.layers.arithmetic import Kernels


def for_training(dtype: str = "float32", gpu: bool = False, xla: bool = False) -> Kernels:
    if xla:
        return Kernels(dtype, scan=scan)
    return Kernels(dtype, MarkedRows, scan, None if gpu else pool_real_tokens, unroll_lstm)


def for_replying(tiled: bool = False) -> Kernels:
    """Tiles are faster where each op has one thread, and a little slower elsewhere."""
    return Kernels("float32", MarkedRows, scan, pool_real_tokens, tiles=Tiles() if tiled else None)


def for_fixed_weights(tiled: bool) -> Kernels:
    """As `for_replying`, for a model that nobody changes."""
    return dataclasses.replace(for_replying(tiled), block=MergedBlocks(tiled))
