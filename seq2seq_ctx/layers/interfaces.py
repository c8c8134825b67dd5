"""The parts of a reply model that a Python caller may replace. See docs/extending.md.

Axes: B batch, K beams, S source length, T reply length, I embedding size.
"""

from typing import Any, NamedTuple

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout


class Encoded(NamedTuple):
    """Keys and values past a row's length mean nothing. They are usually one tensor."""

    keys: Tensor  # [B, S, any width], by which attention chooses
    values: Tensor  # [B, S, any width], which it reads
    final: tuple[Tensor, ...]  # [B, any width] each: what is known once a whole row is read


class Memory(NamedTuple):
    """What a decoder may attend over: the encoder's output, with the context joined to it."""

    keys: Tensor
    values: Tensor
    real: Tensor  # [B, S], False on padding


class Encoder(Layer):
    def call(self, embedded: Tensor, lengths: Tensor, dropout: Dropout = NO_DROPOUT) -> Encoded:
        """Reads [B, S, I] vectors, of which each row's first `lengths` (1 or more) are real."""
        raise NotImplementedError


class Decoder(Layer):
    """`unroll` must give what `step` would give, one time after another."""

    feature_size: int | None = None  # to which the model mixes the outputs down, if narrower

    def prepare(self, memory: Memory) -> Any:
        """Does once what every step would repeat. The other methods get the result as `memory`."""
        return memory

    def initial_state(self, final: tuple[Tensor, ...], memory: Any) -> Any:
        """Any nest of tensors with B rows. An axis that starts with length 0 may grow."""
        raise NotImplementedError

    def step(self, inputs: Tensor, state: Any, memory: Any) -> tuple[Tensor, Any]:
        """From [B * K, I] inputs to [B * K, width] outputs, and the next state.

        Search keeps a row of the state for each beam, those of one input side by side. The
        memory still has B rows.
        """
        raise NotImplementedError

    def unroll(self, inputs: Tensor, state: Any, memory: Any, dropout: Dropout) -> Tensor:
        """Teacher forcing: from [B, T, I] inputs to [B, T, width] outputs."""
        raise NotImplementedError

    def call(
        self,
        inputs: Tensor,
        final: tuple[Tensor, ...],
        memory: Memory,
        dropout: Dropout = NO_DROPOUT,
    ) -> Tensor:
        prepared = self.prepare(memory)
        return self.unroll(inputs, self.initial_state(final, prepared), prepared, dropout)


class ContextEncoder(Layer):
    """Gives each turn a vector, which is averaged over the window. It is never trained here."""

    def featurize(self, texts: Tensor) -> Any:
        """From [N] strings to any nest of numeric tensors with N rows, in TensorFlow ops.

        Give them fixed widths, or JAX will compile `call` for each width.
        """
        raise NotImplementedError

    def call(self, features: Any) -> Tensor:
        """Returns [N, width] vectors."""
        raise NotImplementedError
