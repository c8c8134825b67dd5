"""A transformer's blocks for replying, when their weights no longer change.

Each matrix is merged with its adapter, once. And all the blocks run one traced function, which is
given a block's weights, so that TensorFlow has one block to trace and optimise and not thirty.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import keras
import tensorflow as tf

from seq2seq_ctx.kernels.tiles import cut, held, product
from seq2seq_ctx.layers.llama import AdaptedDense, LlamaBlock, RootMeanSquareNorm


class MergedBlocks:
    """Holds copies of the matrices, which no later update reaches."""

    def __init__(self, tiled: bool) -> None:
        self._tiled = tiled
        self._matrices: dict[str, dict[str, list[tf.Variable]]] = {}
        self._shared: Any = None

    def __call__(self, block: LlamaBlock, *inputs: Any) -> Any:
        """What `block(*inputs)` gives."""
        if block.name not in self._matrices:
            with tf.init_scope():
                merged = {name: self._merged(x) for name, x in _within(block, AdaptedDense).items()}
            self._matrices.setdefault(block.name, merged)
        if self._shared is None:
            self._shared = tf.function(
                lambda *arguments: self._run(block, *arguments),
                autograph=False,
                experimental_attributes={"_noinline": True},
            )
        scales = {name: x.scale for name, x in _within(block, RootMeanSquareNorm).items()}
        weights = tf.nest.map_structure(tf.convert_to_tensor, (self._matrices[block.name], scales))
        return self._shared(*weights, *inputs)

    def _merged(self, layer: AdaptedDense) -> list[tf.Variable]:
        matrix = layer.kernel + tf.matmul(layer.down, layer.up)
        return [held(tile) for tile in (cut(matrix) if self._tiled else [matrix])]

    def _run(self, block: LlamaBlock, matrices: Any, scales: Any, *inputs: Any) -> Any:
        layers = {name: functools.partial(product, tiles=tiles) for name, tiles in matrices.items()}
        layers |= {name: _call(getattr(block, name), scale=x) for name, x in scales.items()}
        return _call(block, **layers)(*inputs)


def _within(block: LlamaBlock, kind: type) -> dict[str, Any]:
    return {name: layer for name, layer in vars(block).items() if isinstance(layer, kind)}


def _call(layer: keras.layers.Layer, **replaced: Any) -> Callable[..., Any]:
    """The layer's own `call`, as it would run if those attributes were replaced."""
    return functools.partial(type(layer).call, SimpleNamespace(**vars(layer) | replaced))
