"""Convolutions of several widths over words, pooled over time (Kim 2014)."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import Dense, Embedding


def neighbours(values: Tensor, span: int) -> list[Tensor]:
    """`span` shifted copies of [B, L, ...] values, padded with zeros, as a convolution reads."""
    margins = [[0, 0], [(span - 1) // 2, span // 2]] + [[0, 0]] * (len(values.shape) - 2)
    padded = ops.pad(values, margins)
    return [padded[:, shift : shift + 1 - span or None] for shift in range(span)]


@serializable
class MultiWidthCNN(Layer):
    """Each filter is centred on each real token, so padding changes nothing."""

    def __init__(
        self, vocab_size: int, width: int, spans: Sequence[int], filters: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.spans = tuple(spans)
        self.embedding = Embedding(vocab_size, width, 0.1, name="cnn_embedding")
        self.filters = [Dense(span * width, filters, name=f"cnn_width{span}") for span in spans]
        self.built = True

    def call(self, ids: Tensor, real: Tensor) -> Tensor:
        """Pools [B, L] ids, real where [B, L] says, into [B, widths * filters].

        Filters that overhang an utterance read id 0, which must also be what `ids` is padded with.
        """
        pool = self.kernels.pool or MultiWidthCNN.pool
        return ops.relu(ops.concatenate(pool(self, ids, real), axis=-1))

    def pool(self, ids: Tensor, real: Tensor) -> list[Tensor]:
        """Each width's [B, filters] largest sums."""
        pooled = []
        for span, filters in zip(self.spans, self.filters, strict=True):
            frames = self.embedding(ops.stack(neighbours(ids, span), axis=2))  # [B, L, span, I]
            sums = filters(ops.reshape(frames, (*ops.shape(ids), filters.kernel.shape[0])))
            pooled.append(ops.max(ops.where(real[..., None], sums, -1e9), axis=1))
        return pooled
