"""The recurrent decoders. Search and teacher forcing run the same `step`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from keras import ops

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.attention import AdditiveAttention, DotAttention, Projected
from seq2seq_ctx.layers.base import serializable
from seq2seq_ctx.layers.bridge import Bridge
from seq2seq_ctx.layers.cells import Carried, Cells
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout
from seq2seq_ctx.layers.interfaces import Decoder, Memory


class DecoderState(NamedTuple):
    carried: Carried
    readouts: tuple[Tensor, ...]  # attention's last [N, E] weighted sum, or none with no attention


@serializable
class RecurrentDecoder(Decoder):
    """Its cells are fed a token and the last readout. An output is theirs and the new readout."""

    def __init__(
        self, config: ModelConfig, final: Sequence[int], keys: int, values: int, **kwargs: Any
    ) -> None:
        """Takes the widths of the encoder's final state, and of the memory's keys and values."""
        super().__init__(**kwargs)
        settings, attends = config.decoder, config.decoder_class == "AttentionDecoder"
        self.readout_size = values if attends else 0
        inputs = config.embedding_dim + self.readout_size
        self.cells = Cells(inputs, settings, "kernel", name=self.name)
        self.feature_size: int = self.cells.output_size
        carried = [settings.num_units] * settings.num_layers * self.cells.carried_by_each
        self.bridge = Bridge(config.bridge, final, carried, config.bridge_activation)
        kind = DotAttention if config.attention == "AttentionLayerDot" else AdditiveAttention
        sizes = keys, self.feature_size, config.attention_units
        self.attention = kind(*sizes, config.scale_attention) if attends else None
        self.built = True

    def prepare(self, memory: Memory) -> Projected | None:
        return None if self.attention is None else self.attention.project(memory)

    def initial_state(self, final: Carried, memory: Projected | None) -> DecoderState:
        nothing_read = ops.zeros((ops.shape(final[0])[0], self.readout_size))
        return DecoderState(self.bridge(final), () if memory is None else (nothing_read,))

    def step(
        self,
        inputs: Tensor,
        state: DecoderState,
        memory: Projected | None,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[Tensor, DecoderState]:
        output, carried = self.cells([inputs, *state.readouts], state.carried, dropout=dropout)
        if self.attention is None or memory is None:
            return output, DecoderState(carried, ())
        by_input = ops.reshape(output, (ops.shape(memory.values)[0], -1, self.feature_size))
        readout = ops.reshape(self.attention(by_input, memory)[0], (-1, self.readout_size))
        return ops.concatenate([output, readout], axis=1), DecoderState(carried, (readout,))

    def unroll(
        self, inputs: Tensor, state: DecoderState, memory: Projected | None, dropout: Dropout
    ) -> Tensor:
        inputs, masks = ops.swapaxes(inputs, 0, 1), []  # [T, B, I]
        steps, rows, _ = ops.shape(inputs)
        if dropout.training and self.cells.config.num_layers == 1:
            # One layer drops only its inputs, and drawing all their masks at once is faster.
            keep = self.cells.config.dropout_input_keep_prob
            inputs = dropout(inputs, keep)
            masks = [dropout(ops.ones((steps, rows, x.shape[1])), keep) for x in state.readouts]
            fast, dropout = self.cells.fast_path(0, dropout), NO_DROPOUT
            if fast and not isinstance(self.attention, AdditiveAttention):
                return ops.swapaxes(fast(inputs, state.carried, memory, *masks), 0, 1)

        def advance(carried: tuple[DecoderState, Tensor], now: list[Tensor]) -> tuple[Any, Tensor]:
            (state, time), (inputs, *masks) = carried, now
            for mask in masks:
                state = state._replace(readouts=(state.readouts[0] * mask,))
            outputs, state = self.step(inputs, state, memory, dropout.at(time))
            return (state, time + 1), outputs

        first, width = (state, ops.zeros((), "int32")), self.feature_size + self.readout_size
        return ops.swapaxes(self.kernels.scan(advance, first, [inputs, *masks], width), 0, 1)

    def attention_weights(self, outputs: Tensor, memory: Projected) -> Tensor:
        """The [B, T, S] weights that gave the readouts in what `unroll` returned."""
        assert self.attention is not None
        return self.attention(outputs[..., : self.feature_size], memory)[1]
