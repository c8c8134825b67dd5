"""The paper's two models: a CNN that learns dialogue acts, and a seq2seq model that it informs.

    each recent turn -> CNN -> 512 -> mean over the window ---.
    the last turn -> BiLSTM -> 512 for each token -> join, 1024 -> dense 256 -> attention decoder

The sizes are css.yml's. Axes: B batch, K beams, S source length, T reply length, C context size.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from seq2seq_ctx.config.network import ClassifierConfig
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import START, Prompt, ReplyExamples, Sequences, Tensor, Utterances
from seq2seq_ctx.layers.base import Model, serializable
from seq2seq_ctx.layers.basic import Dense, Embedding, merge_rows, within
from seq2seq_ctx.layers.convolution import MultiWidthCNN
from seq2seq_ctx.layers.decoder import RecurrentDecoder
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout
from seq2seq_ctx.layers.interfaces import Decoder, Encoded, Encoder, Memory
from seq2seq_ctx.layers.join import ContextJoin
from seq2seq_ctx.layers.softmax import AdaptiveSoftmax, NextToken
from seq2seq_ctx.models.encoders import choose_encoder


@serializable
class ActClassifier(Model):
    """The context encoder. It is trained first, on labelled utterances, and then frozen."""

    def __init__(
        self, config: ClassifierConfig, vocab_size: int, labels: Sequence[str], **kwargs: Any
    ) -> None:
        super().__init__(**{"name": "classifier"} | kwargs)
        self.config, self.labels, spans = config, tuple(labels), config.filter_widths
        self.cnn = MultiWidthCNN(vocab_size, config.embedding_dim, spans, config.num_filters)
        self.hidden = Dense(len(spans) * config.num_filters, config.hidden_units, name="hidden")
        self.acts = Dense(config.hidden_units, len(labels), name="acts")
        self.seeds, self.built = keras.random.SeedGenerator(0), True

    def vectors(self, words: Sequences) -> Tensor:
        """The [B, 512] hidden layer. Its mean over the window is the reply model's context."""
        real = within(ops.maximum(words.lengths, 1), words.ids)
        return ops.relu(self.hidden(self.cnn(words.ids, real)))

    def logits(self, vectors: Tensor, dropout: Dropout = NO_DROPOUT) -> Tensor:
        return self.acts(dropout(vectors, self.config.dropout_keep_prob))

    def heads(self, vectors: Tensor, utterances: Utterances, dropout: Dropout) -> list[Tensor]:
        """The logits of each head, the best informed last. The paper has this one alone."""
        return [self.logits(vectors, dropout)]

    def call(self, utterances: Utterances, training: bool = False) -> Tensor:
        """[B, labels] logits."""
        dropout = Dropout.drawn(self.seeds, training)
        return self.heads(self.vectors(utterances.words), utterances, dropout)[-1]


class Encoding(NamedTuple):
    """All that the decoder needs of a prompt."""

    state: Any  # where it starts
    memory: Any  # what it attends over
    extras: Any = None  # a subclass's own


@serializable
class CSS(Model):
    """The reply model. With a `context_size` of 0 it is the paper's baselines, or tf-seq2seq's."""

    def __init__(
        self,
        config: ModelConfig,
        vocab_size: int,
        context_size: int,
        source_vocab_size: int | None = None,
        encoder: Encoder | None = None,
        decoder: Decoder | None = None,
        sentence_size: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "generator"} | kwargs)
        self.config, width, scale = config, config.embedding_dim, config.embedding_init_scale
        self.embedding = self.source_embedding = Embedding(
            vocab_size, width, scale, name="embedding"
        )
        if not config.share_embedding:
            self.source_embedding = Embedding(
                source_vocab_size or vocab_size, width, scale, name="source"
            )
        self.encoder = choose_encoder(config, encoder)  # a bidirectional LSTM

        # One short row is passed through each part, to build it and to find its widths.
        row, one = ops.zeros((1, 2, width)), ops.ones((1,), "int32")
        encoded, units = self.encoder(row, one), config.decoder.num_units
        joins = config.fuse and config.decoder_class == "AttentionDecoder"
        sizes = encoded.values.shape[2], context_size, units, sentence_size
        self.join = ContextJoin(*sizes) if joins else None
        memory = self._memory(encoded, one, ops.zeros((1, context_size)))
        widths = [x.shape[1] for x in encoded.final], memory.keys.shape[2], memory.values.shape[2]
        self.decoder = decoder or RecurrentDecoder(config, *widths, name="decoder")
        self._add_output_layers(self.decoder(row, encoded.final, memory).shape[2], vocab_size)
        self.seeds, self.built = keras.random.SeedGenerator(0), True

    def _add_output_layers(self, outputs: int, vocab_size: int, extras: int = 0) -> None:
        """`outputs` is the width of the decoder's. A subclass may give the mix `extras` too."""
        config, units = self.config, self.decoder.feature_size or outputs
        inputs, cutoffs = outputs + extras, config.cutoffs if config.softmax == "adaptive" else ()
        self.mix = Dense(inputs, units, name="decoder_mix") if inputs > units else None
        self.softmax = AdaptiveSoftmax(units, vocab_size, cutoffs, config.tail_dims, name="softmax")

    def encode(self, prompt: Prompt, dropout: Dropout = NO_DROPOUT) -> Encoding:
        lengths = ops.maximum(prompt.source.lengths, 1)
        encoded = self.encoder(self.source_embedding(prompt.source.ids), lengths, dropout=dropout)
        memory = self.decoder.prepare(self._memory(encoded, lengths, prompt.context))
        return Encoding(self.decoder.initial_state(encoded.final, memory), memory)

    def _memory(self, encoded: Encoded, lengths: Tensor, context: Tensor) -> Memory:
        keys, values, _ = encoded
        if self.join is not None:
            keys = values = self.join(values, context)  # [B, S, 512] and [B, 512] to [B, S, 256]
        return Memory(keys, values, within(lengths, values))

    def embed(self, previous: Tensor, encoding: Encoding) -> Tensor:
        """What the decoder is fed after the [B, K] tokens."""
        return self.embedding(previous)

    def features(self, outputs: Tensor, dropout: Dropout = NO_DROPOUT) -> Tensor:
        """Mixes N of the decoder's outputs, with their readouts, into what the softmax reads."""
        mixed = outputs if self.mix is None else ops.tanh(self.mix(outputs))
        return dropout(mixed, self.config.decoder.dropout_output_keep_prob)

    def step(self, previous: Tensor, state: Any, encoding: Encoding) -> tuple[NextToken, Any]:
        """For search: predicts what follows the [B * K] tokens."""
        outputs, state = self.decoder.step(self.embedding(previous), state, encoding.memory)
        return self.softmax.next_token(self.features(outputs)), state

    def teacher_force(
        self, encoding: Encoding, replies: Tensor, dropout: Dropout = NO_DROPOUT
    ) -> tuple[Tensor, Tensor]:
        """The [B, T] tokens before those of the replies, and the decoder's outputs after each."""
        previous = ops.pad(replies[:, :-1], [[0, 0], [1, 0]], constant_values=START)
        inputs = self.embed(previous, encoding)
        return previous, self.decoder.unroll(inputs, encoding.state, encoding.memory, dropout)

    def log_probs(
        self,
        previous: Tensor,
        outputs: Tensor,
        replies: Sequences,
        encoding: Encoding,
        dropout: Dropout = NO_DROPOUT,
    ) -> Tensor:
        """From what `teacher_force` gave, each token's [B, T] log-probability; 0 on padding."""
        real = self.kernels.select(merge_rows(within(replies.lengths, replies.ids)))
        features = self.features(real.take(merge_rows(outputs)), dropout)
        log_probs = self.softmax(features, real.take(merge_rows(replies.ids)))
        return ops.reshape(real.put(log_probs), ops.shape(replies.ids))

    def call(
        self, examples: ReplyExamples, training: bool = False, dropout: Dropout | None = None
    ) -> Tensor:
        """The [B, T] log-probability of each token of the replies; 0 on padding."""
        dropout = dropout or Dropout.drawn(self.seeds, training)
        encoding, replies = self.encode(examples.prompts, dropout), examples.replies
        previous, outputs = self.teacher_force(encoding, replies.ids, dropout)
        return self.log_probs(previous, outputs, replies, encoding, dropout)

    def compute_loss(self, x: ReplyExamples, y: None, y_pred: Tensor, *_: Any, **__: Any) -> Tensor:
        """For Keras's `fit` and `evaluate`: nats for each token."""
        return -ops.sum(y_pred) / ops.cast(ops.sum(x.replies.lengths), "float32")
