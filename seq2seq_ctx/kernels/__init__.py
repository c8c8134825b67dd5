"""Fast paths that only TensorFlow has. A model is handed them by `use_kernels`.

Each gives the results of the plain form in `layers/arithmetic.py`, which tests/test_kernels.py
checks, and is here because benchmarks/kernels.py finds it worth 15% or more.
"""

from seq2seq_ctx.kernels.loops import scan
from seq2seq_ctx.kernels.sparse import MarkedRows, pool_real_tokens, take_rows
from seq2seq_ctx.kernels.tiles import Tiles
from seq2seq_ctx.layers.arithmetic import Kernels, Selection


def for_training(dtype: str = "float32", gpu: bool = False, xla: bool = False) -> Kernels:
    select = Selection if xla else MarkedRows
    return Kernels(dtype, select, take_rows, scan, None if gpu or xla else pool_real_tokens)


def for_replying(tiled: bool = False) -> Kernels:
    """Tiles are faster where each op has one thread, and a little slower elsewhere."""
    return Kernels(
        "float32", MarkedRows, take_rows, scan, pool_real_tokens, Tiles() if tiled else None
    )
