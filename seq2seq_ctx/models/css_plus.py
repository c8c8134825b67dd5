"""Two things that the paper's reply model cannot do: copy words, and be steered to an act."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from keras import ops

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import UNKNOWN, Prompt, Sequences, Tensor
from seq2seq_ctx.layers.arithmetic import Selection
from seq2seq_ctx.layers.base import serializable
from seq2seq_ctx.layers.basic import Dense, merge_rows, take_rows, within
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout
from seq2seq_ctx.layers.interfaces import Decoder, Encoder
from seq2seq_ctx.layers.pointer import Copies, Keys, Pointer
from seq2seq_ctx.layers.softmax import NextToken
from seq2seq_ctx.models.css import CSS, Encoding


class Extras(NamedTuple):
    rows: Tensor  # [B], which only tells B
    keys: Keys | None  # of the words that may be copied
    act: Tensor | None  # [B, I], added to each of the decoder's inputs


@serializable
class CSSPlus(CSS):
    """With copying, id `vocab_size + n` is the window's nth word, if it has no other id."""

    def __init__(
        self,
        config: ModelConfig,
        vocab_size: int,
        context_size: int,
        acts: int,
        bands: Sequence[int],
        encoder: Encoder | None = None,
        decoder: Decoder | None = None,
        **kwargs: Any,
    ) -> None:
        """Takes the number of acts, and the vocabulary's `pointer.band_sizes`."""
        super().__init__(config, vocab_size, context_size, None, encoder, decoder, **kwargs)
        self.vocab_size, self.pointer, self.steering = vocab_size, None, None
        if config.copy_window:
            mixed, features = self.mix.kernel.shape  # type: ignore[union-attr]
            cues = mixed - config.copy_units
            self.pointer = Pointer(config, vocab_size, bands, cues, features, name="pointer")
        if config.steering:
            self.steering = Dense(acts, config.embedding_dim, use_bias=False, name="steering")

    def _add_output_layers(self, outputs: int, vocab_size: int, extras: int = 0) -> None:
        if self.config.copy_window:  # the mix also reads the token fed, and the pointer's readout
            extras = self.config.embedding_dim + self.config.copy_units
        super()._add_output_layers(outputs, vocab_size, extras)

    def encode(self, prompt: Prompt, dropout: Dropout = NO_DROPOUT) -> Encoding:
        keys = act = None
        if self.pointer is not None:
            keys = self.pointer.keys(
                prompt.window, self.known(prompt.window.words.ids), self.embedding
            )
        if self.steering is not None:
            act = self.steering(ops.one_hot(prompt.act, self.steering.kernel.shape[0]))
        return super().encode(prompt, dropout)._replace(extras=Extras(prompt.act, keys, act))

    def known(self, ids: Tensor) -> Tensor:
        """Reads the words outside the vocabulary as UNKNOWN."""
        return ops.where(ids < self.vocab_size, ids, UNKNOWN)

    def embed(self, previous: Tensor, encoding: Encoding) -> Tensor:
        embedded, act = self.embedding(self.known(previous)), encoding.extras.act
        return embedded if act is None else embedded + ops.expand_dims(act, 1)

    def step(self, previous: Tensor, state: Any, encoding: Encoding) -> tuple[NextToken, Any]:
        previous = ops.reshape(previous, (ops.shape(encoding.extras.rows)[0], -1))  # [B, K]
        inputs = merge_rows(self.embed(previous, encoding))
        outputs, state = self.decoder.step(inputs, state, encoding.memory)
        if self.pointer is None:
            return self.softmax.next_token(self.features(outputs)), state
        cues = ops.concatenate([outputs, inputs], axis=1)
        cues = ops.reshape(cues, (*ops.shape(previous), cues.shape[1]))
        features, head, copies = self._point(cues, previous, encoding, Selection(None), NO_DROPOUT)
        outside = range(self.vocab_size, self.vocab_size + self.config.copy_max_len)
        return copies.next_token(self.softmax.next_token(features, head), outside), state

    def log_probs(
        self,
        previous: Tensor,
        outputs: Tensor,
        replies: Sequences,
        encoding: Encoding,
        dropout: Dropout = NO_DROPOUT,
    ) -> Tensor:
        if self.pointer is None:
            return super().log_probs(previous, outputs, replies, encoding, dropout)
        real = self.kernels.select(merge_rows(within(replies.lengths, replies.ids)))
        cues = ops.concatenate([outputs, self.embed(previous, encoding)], axis=2)
        features, head, copies = self._point(cues, previous, encoding, real, dropout)
        ids = real.take(merge_rows(replies.ids))
        log_probs = copies.log_probs(
            ids, self.softmax(features, self.known(ids), head), self.vocab_size
        )
        return ops.reshape(real.put(log_probs), ops.shape(replies.ids))

    def _point(
        self, cues: Tensor, previous: Tensor, encoding: Encoding, rows: Selection, dropout: Dropout
    ) -> tuple[Tensor, Tensor, Copies]:
        """From [B, K, ...] cues to the features, head logits and copies of the rows selected."""
        assert self.pointer is not None
        keys, (batch, width) = encoding.extras.keys, ops.shape(previous)
        scores, readouts = (rows.take(merge_rows(x)) for x in self.pointer(cues, previous, keys))
        features = self.features(
            ops.concatenate([rows.take(merge_rows(cues)), readouts], 1), dropout
        )
        head = self.softmax.head(features)
        inputs = rows.take(ops.arange(batch * width, dtype="int32")) // width
        ids, trust = take_rows(keys.ids, inputs), take_rows(keys.trust, inputs)
        # The softmax knows which words would fit here; the pointer says which are likelier.
        scores += trust * self.softmax.rough_log_probs(head, self.pointer.proxies(ids))
        return features, head, self.pointer.copies(features, scores, ids)
