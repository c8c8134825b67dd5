"""The reply model. The baselines, the context model and css_plus differ by config only."""

from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq_ctx.layers.attention import Memory, MemoryBuilder, attend
from seq2seq_ctx.layers.basic import NO_DROPOUT, Dense, Dropout, Embedding
from seq2seq_ctx.layers.decoder import AttentionDecoder
from seq2seq_ctx.layers.encoder import BidirectionalLSTM
from seq2seq_ctx.layers.pointer import Copies, Keys, Pointer
from seq2seq_ctx.layers.recurrence import State
from seq2seq_ctx.layers.softmax import AdaptiveSoftmax, NextToken
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.text.featurizer import Prompt
from seq2seq_ctx.text.sequences import Sequences
from seq2seq_ctx.text.vocabulary import START, UNKNOWN, Vocabulary


class Encoding(NamedTuple):
    memory: Memory
    state: State  # where the decoder starts
    keys: Keys | None  # of the words that may be copied
    act: tf.Tensor | None  # [B, I], added to each of the decoder's inputs


class DialogueSeq2Seq(keras.layers.Layer):
    """With copying, id `vocabulary.size + n` is the window's nth word, if it has no other id."""

    def __init__(self, encoders: ContextEncoders, vocabulary: Vocabulary) -> None:
        """The `encoders` give the config and two sizes. They are no part of this model."""
        super().__init__(name="generator")
        config, acts = encoders.config, len(encoders.tagger.labels)
        self.config, self.vocabulary = config, vocabulary
        width, units = config.embedding_dim, config.decoder.num_units
        state_size = 2 * config.encoder.num_units
        self.embedding = Embedding(vocabulary.size, width, config.embedding_init_scale, "embedding")
        self.encoder = BidirectionalLSTM(width, config.encoder.num_units, "encoder")
        self.memory = MemoryBuilder(
            state_size,
            encoders.size,
            units,
            config.attention_units,
            config.scale_attention,
            "memory",
        )
        self.bridge = (
            None if config.bridge == "ZeroBridge" else Dense(state_size, 2 * units, "bridge")
        )
        pointed = config.copy_units if config.copy_window else 0
        self.decoder = AttentionDecoder(width, config.decoder, pointed, "decoder")
        cutoffs = config.cutoffs if config.softmax == "adaptive" else ()
        self.softmax = AdaptiveSoftmax(units, vocabulary.size, cutoffs, config.tail_dims, "softmax")
        self.pointer = (
            Pointer(vocabulary, width, units, pointed, config.copy_window, "pointer")
            if pointed
            else None
        )
        self.steering = Dense(acts, width, "steering", use_bias=False) if config.steering else None
        self.built = True

    @property
    def outside_ids(self) -> range:
        size = self.vocabulary.size
        return range(size, size + self.config.copy_max_len if self.pointer else size)

    def encode(self, prompt: Prompt, dropout: Dropout = NO_DROPOUT) -> Encoding:
        cell, source = self.config.encoder, prompt.source
        embedded = dropout(self.embedding(source.ids), cell.dropout_input_keep_prob)
        states, final_state = self.encoder(embedded, source.lengths, training=dropout.training)
        states = dropout(states, cell.dropout_output_keep_prob)
        memory = self.memory(states, source.mask(), prompt.context)
        zeros = tf.zeros([tf.size(source.lengths), self.config.decoder.num_units])
        cell, output = tf.split(self.bridge(final_state), 2, 1) if self.bridge else (zeros, zeros)
        keys = self.pointer and self.pointer.keys(prompt.window, self.embedding)
        act = self.steering and self.steering(tf.one_hot(prompt.act, self.steering.kernel.shape[0]))
        return Encoding(memory, State(cell, output, zeros), keys, act)

    def step(self, tokens: tf.Tensor, state: State, encoding: Encoding) -> tuple[NextToken, State]:
        """Predicts what follows the [N] tokens. The K rows of one input are neighbours."""
        previous = tf.reshape(tokens, [tf.shape(encoding.memory.values)[0], -1])  # [B, K]
        embedded = self._inputs(previous, encoding)
        state = self.decoder.step(
            tf.reshape(embedded, [-1, embedded.shape[2]]), state, encoding.memory
        )
        features, head, copies = self._features(state.output, state.readout, previous, encoding)
        next_token = self.softmax.next_token(features, head)
        return copies.next_token(next_token, self.outside_ids) if copies else next_token, state

    def log_probs(
        self, encoding: Encoding, replies: Sequences, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """The [B, T] log-probability of each token of the replies; 0 on padding."""
        previous, outputs, readouts = self._teacher_force(encoding, replies, dropout)
        outputs, readouts = (tf.reshape(x, [-1, x.shape[2]]) for x in (outputs, readouts))
        real = tf.where(tf.reshape(replies.mask(), [-1]))  # only these reach the output layer
        features, head, copies = self._features(
            outputs, readouts, previous, encoding, real[:, 0], dropout
        )
        ids = tf.gather_nd(tf.reshape(replies.ids, [-1]), real)
        log_probs = self.softmax(features, head, self.known(ids), training=dropout.training)
        if copies:
            log_probs = copies.log_probs(ids, log_probs, self.vocabulary.size)
        flat = tf.scatter_nd(real, log_probs, [tf.size(replies.ids, tf.int64)])
        return tf.reshape(flat, tf.shape(replies.ids))

    def attention(self, encoding: Encoding, replies: Sequences) -> tf.Tensor:
        """The [B, T, S] weights on the source with which each token of the replies is predicted."""
        return attend(self._teacher_force(encoding, replies, NO_DROPOUT)[1], encoding.memory)[1]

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
        inputs = self._inputs(previous, encoding)
        return previous, *self.decoder.unroll(inputs, encoding.state, encoding.memory, dropout)

    def _features(
        self,
        outputs: tf.Tensor,
        readouts: tf.Tensor,
        previous: tf.Tensor,
        encoding: Encoding,
        rows: tf.Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> tuple[tf.Tensor, tf.Tensor, Copies | None]:
        """From [B * K, D] outputs and readouts after [B, K] tokens, for all rows or some."""

        def taken(values: tf.Tensor) -> tf.Tensor:
            return values if rows is None else tf.gather(values, rows)

        parts = [taken(outputs), taken(readouts)]
        if self.pointer is None or encoding.keys is None:
            features = self.decoder.features(parts, dropout)
            return features, self.softmax.head(features), None
        batch, width = tf.unstack(tf.shape(previous))
        outputs = tf.reshape(outputs, [batch, width, outputs.shape[1]])
        pointed = tf.nest.map_structure(
            lambda x: taken(tf.reshape(x, [batch * width, *tf.unstack(tf.shape(x))[2:]])),
            self.pointer.point(outputs, previous, encoding.keys),
        )
        features = self.decoder.features([*parts, pointed.readout], dropout)
        head, inputs = self.softmax.head(features), taken(tf.range(batch * width)) // width
        ids, trust = (tf.gather(x, inputs) for x in (encoding.keys.ids, encoding.keys.trust))
        # The softmax knows which words would fit here; the pointer says which are likelier.
        scores = pointed.scores + trust * self.softmax.rough_log_probs(
            head, self.pointer.proxies(ids)
        )
        return features, head, self.pointer.copies(features, scores, ids)
