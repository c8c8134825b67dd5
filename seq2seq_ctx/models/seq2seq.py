"""The reply model. The baselines, css, css_plus and tf-seq2seq's models differ by config only."""

from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers import recurrence
from seq2seq_ctx.layers.attention import Memory, MemoryBuilder, attend, dot_scores
from seq2seq_ctx.layers.basic import NO_DROPOUT, Dense, Dropout, Embedding
from seq2seq_ctx.layers.bridge import Bridge, reads_whole_state
from seq2seq_ctx.layers.decoder import Decoder
from seq2seq_ctx.layers.encoder import RecurrentEncoder
from seq2seq_ctx.layers.execution import Selection
from seq2seq_ctx.layers.flat_encoders import ConvEncoder, PoolingEncoder
from seq2seq_ctx.layers.lookahead import Lookahead
from seq2seq_ctx.layers.pointer import Copies, Keys, Pointer
from seq2seq_ctx.layers.recurrence import State
from seq2seq_ctx.layers.softmax import AdaptiveSoftmax, NextToken
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.text.featurizer import Featurizer, Prompt
from seq2seq_ctx.text.sequences import Sequences
from seq2seq_ctx.text.vocabulary import START, UNKNOWN, Vocabulary


class Encoding(NamedTuple):
    memory: Memory | None  # None for a decoder with no attention
    state: State  # where the decoder starts
    keys: Keys | None  # of the words that may be copied
    act: tf.Tensor | None  # [B, I], added to each of the decoder's inputs


class Seq2Seq(keras.layers.Layer):
    """With copying, id `vocabulary.size + n` is the window's nth word, if it has no other id."""

    def __init__(
        self, encoders: ContextEncoders, vocabulary: Vocabulary, source: Vocabulary | None = None
    ) -> None:
        """The `encoders` give the config and two sizes. They are no part of this model."""
        super().__init__(name="generator")
        config, source = encoders.config, source or vocabulary
        self.config, self.vocabulary, self.source_vocabulary = config, vocabulary, source
        width, scale = config.embedding_dim, config.embedding_init_scale
        self.embedding = Embedding(vocabulary.size, width, scale, "embedding")
        self.source_embedding = (
            None if config.share_embedding else Embedding(source.size, width, scale, "source")
        )
        self.encoder = _encoder(config)
        attending = config.decoder_class == "AttentionDecoder"
        values = config.decoder.num_units if config.fuse else self.encoder.value_size
        self._readout = values if attending else 0
        pointed = width + config.copy_units if config.copy_window else 0
        self.decoder = Decoder(width, self._readout, pointed, config.decoder, "decoder")
        units = self.decoder.cells.output_size
        sizes = self.encoder.key_size, self.encoder.value_size, encoders.size, units
        self.memory = MemoryBuilder(config, *sizes, "memory") if attending else None
        self._scorer = self.memory.scorer if self.memory else dot_scores
        self.bridge = Bridge(config, self.encoder.final_sizes, self.decoder.cells.carried_sizes)
        cutoffs = config.cutoffs if config.softmax == "adaptive" else ()
        self.softmax = AdaptiveSoftmax(units, vocabulary.size, cutoffs, config.tail_dims, "softmax")
        cues = units + self._readout + width
        self.pointer = Pointer(vocabulary, config, cues, units, "pointer") if pointed else None
        acts = len(encoders.labels)
        self.steering = Dense(acts, width, "steering", use_bias=False) if config.steering else None
        self.built = True

    @property
    def featurizer(self) -> Featurizer:
        return Featurizer(self.config, self.vocabulary, self.source_vocabulary)

    @property
    def outside_ids(self) -> range:
        size = self.vocabulary.size
        return range(size, size + self.config.copy_max_len if self.pointer else size)

    def encode(self, prompt: Prompt, dropout: Dropout = NO_DROPOUT) -> Encoding:
        source = prompt.source.at_least_one()

        def turned(values: tf.Tensor) -> tf.Tensor:
            backwards = self.config.reverse_source
            return tf.reverse_sequence(values, source.lengths, 1) if backwards else values

        embedded = (self.source_embedding or self.embedding)(turned(source.ids))
        keys, values, final = self.encoder.encode(embedded, source.lengths, dropout)
        memory = self.memory and self.memory(
            turned(keys), turned(values), source.mask(), prompt.context
        )
        state = State(self.bridge.cross(final), tf.zeros([tf.size(source.lengths), self._readout]))
        window = self.pointer and self.pointer.keys(
            prompt.window, self.known(prompt.window.words.ids), self.embedding
        )
        act = self.steering and self.steering(tf.one_hot(prompt.act, self.steering.kernel.shape[0]))
        return Encoding(memory, state, window, act)

    def start(self, encoding: Encoding) -> State:
        """What the first `step` takes."""
        return Lookahead(self.decoder.cells).prime(encoding.state)

    def step(self, tokens: tf.Tensor, state: State, encoding: Encoding) -> tuple[NextToken, State]:
        """Predicts what follows the [N] tokens. The K rows of one input are neighbours."""
        previous = tf.reshape(tokens, [tf.shape(encoding.state.readout)[0], -1])  # [B, K]
        cells, embedded = Lookahead(self.decoder.cells), _rows(self._inputs(previous, encoding))
        output, state, *_ = recurrence.step(cells, embedded, state, encoding.memory, self._scorer)
        features, head, copies = self._features(output, state.readout, previous, encoding)
        with tf.control_dependencies([head]):  # which keeps every core busy, as search does not
            state = cells.prime(state)
        next_token = self.softmax.next_token(features, head)
        return copies.next_token(next_token, self.outside_ids) if copies else next_token, state

    def log_probs(
        self, encoding: Encoding, replies: Sequences, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """The [B, T] log-probability of each token of the replies; 0 on padding."""
        previous, outputs, readouts = self._teacher_force(encoding, replies, dropout)
        real = Selection(_rows(replies.mask()))  # only these reach the output layer
        features, head, copies = self._features(
            _rows(outputs), _rows(readouts), previous, encoding, real, dropout
        )
        ids = real.take(_rows(replies.ids))
        log_probs = self.softmax(features, head, self.known(ids), training=dropout.training)
        if copies:
            log_probs = copies.log_probs(ids, log_probs, self.vocabulary.size)
        return tf.reshape(real.put(log_probs), tf.shape(replies.ids))

    def attention(self, encoding: Encoding, replies: Sequences) -> tf.Tensor:
        """The [B, T, S] weights on the source with which each token of the replies is predicted."""
        assert encoding.memory
        outputs = self._teacher_force(encoding, replies, NO_DROPOUT)[1]
        return attend(outputs, encoding.memory, self._scorer)[1]

    def known(self, ids: tf.Tensor) -> tf.Tensor:
        """Reads the words outside the vocabulary as UNKNOWN."""
        return tf.where(ids < self.vocabulary.size, ids, UNKNOWN) if self.pointer else ids

    def _inputs(self, previous: tf.Tensor, encoding: Encoding) -> tf.Tensor:
        embedded = self.embedding(self.known(previous))
        return embedded if encoding.act is None else embedded + encoding.act[:, None]

    def _teacher_force(
        self, encoding: Encoding, replies: Sequences, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the [B, T] previous tokens, and the decoder's [B, T, D] outputs and readouts."""
        previous = tf.pad(replies.ids[:, :-1], [[0, 0], [1, 0]], constant_values=START)
        outputs, readouts = self.decoder.unroll(
            self._inputs(previous, encoding), encoding.state, encoding.memory, self._scorer, dropout
        )
        return previous, outputs, readouts

    def _features(
        self,
        outputs: tf.Tensor,
        readouts: tf.Tensor,
        previous: tf.Tensor,
        encoding: Encoding,
        rows: Selection | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[tf.Tensor, tf.Tensor, Copies | None]:
        """From [B * K, D] outputs and readouts after [B, K] tokens, for all rows or some."""
        taken = rows.take if rows else lambda values: values
        if self.pointer is None or encoding.keys is None:
            features = self.decoder.features([taken(outputs), taken(readouts)], dropout)
            return features, self.softmax.head(features), None
        batch, width = tf.unstack(tf.shape(previous))
        cues = tf.concat([outputs, readouts, _rows(self._inputs(previous, encoding))], axis=1)
        pointed = self.pointer.point(
            tf.reshape(cues, [batch, width, cues.shape[1]]), previous, encoding.keys
        )
        scores, readout = (taken(_rows(each)) for each in pointed)
        features = self.decoder.features([taken(cues), readout], dropout)
        head, inputs = self.softmax.head(features), taken(tf.range(batch * width)) // width
        ids, trust = (tf.gather(x, inputs) for x in (encoding.keys.ids, encoding.keys.trust))
        # The softmax knows which words would fit here; the pointer says which are likelier.
        scores += trust * self.softmax.rough_log_probs(head, self.pointer.proxies(ids))
        return features, head, self.pointer.copies(features, scores, ids)


def _encoder(config: ModelConfig) -> RecurrentEncoder | ConvEncoder | PoolingEncoder:
    kind, width = config.encoder_class, config.embedding_dim
    if kind == "ConvEncoder":
        return ConvEncoder(width, config.flat_encoder, "encoder")
    if kind == "PoolingEncoder":
        return PoolingEncoder(width, config.flat_encoder, "encoder")
    return RecurrentEncoder(kind, width, config.encoder, reads_whole_state(config), "encoder")


def _rows(values: tf.Tensor) -> tf.Tensor:
    """[B, K, ...] as [B * K, ...]."""
    batch, width, *rest = tf.unstack(tf.shape(values))
    flat = tf.reshape(values, [batch * width, *rest])
    flat.set_shape([None, *values.shape[2:]])
    return flat
