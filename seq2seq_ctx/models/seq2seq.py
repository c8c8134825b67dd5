"""The reply model. The two baselines and the context model differ by config only."""

from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers.attention import Memory, MemoryBuilder, attend
from seq2seq_ctx.layers.basic import NO_DROPOUT, Dense, Dropout, Embedding
from seq2seq_ctx.layers.decoder import AttentionDecoder
from seq2seq_ctx.layers.encoder import BidirectionalLSTM
from seq2seq_ctx.layers.recurrence import State
from seq2seq_ctx.layers.softmax import AdaptiveSoftmax, NextToken
from seq2seq_ctx.text.featurizer import Prompt
from seq2seq_ctx.text.sequences import Sequences
from seq2seq_ctx.text.vocabulary import START, Vocabulary


class Encoding(NamedTuple):
    memory: Memory
    state: State  # where the decoder starts


class DialogueSeq2Seq(keras.layers.Layer):
    def __init__(self, config: ModelConfig, vocabulary: Vocabulary) -> None:
        super().__init__(name="generator")
        self.config, self.vocabulary = config, vocabulary
        width, units = config.embedding_dim, config.decoder.num_units
        state_size = 2 * config.encoder.num_units
        context_size = config.classifier.hidden_units if config.use_context else 0
        self.embedding = Embedding(vocabulary.size, width, config.embedding_init_scale, "embedding")
        self.encoder = BidirectionalLSTM(width, config.encoder.num_units, "encoder")
        self.memory = MemoryBuilder(
            state_size,
            context_size,
            units,
            config.attention_units,
            config.scale_attention,
            "memory",
        )
        self.bridge = (
            None if config.bridge == "ZeroBridge" else Dense(state_size, 2 * units, "bridge")
        )
        self.decoder = AttentionDecoder(width, config.decoder, "decoder")
        cutoffs = config.cutoffs if config.softmax == "adaptive" else ()
        self.softmax = AdaptiveSoftmax(units, vocabulary.size, cutoffs, config.tail_dims, "softmax")
        self.built = True

    def encode(self, prompt: Prompt, dropout: Dropout = NO_DROPOUT) -> Encoding:
        cell, source = self.config.encoder, prompt.source
        embedded = dropout(self.embedding(source.ids), cell.dropout_input_keep_prob)
        states, final_state = self.encoder(embedded, source.lengths, training=dropout.training)
        states = dropout(states, cell.dropout_output_keep_prob)
        memory = self.memory(states, source.mask(), prompt.context)
        zeros = tf.zeros([tf.size(source.lengths), self.config.decoder.num_units])
        if self.bridge is None:
            return Encoding(memory, State(zeros, zeros, zeros))
        cell_state, output = tf.split(self.bridge(final_state), 2, axis=-1)
        return Encoding(memory, State(cell_state, output, zeros))

    def step(self, tokens: tf.Tensor, state: State, memory: Memory) -> tuple[NextToken, State]:
        """Predicts what follows the [N] tokens."""
        features, state = self.decoder.step(self.embedding(tokens), state, memory)
        return self.softmax.next_token(features), state

    def log_probs(
        self, encoding: Encoding, replies: Sequences, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """The [B, T] log-probability of each token of the replies; 0 on padding."""
        outputs, readouts = self._teacher_force(encoding, replies, dropout)
        places = tf.where(replies.mask())  # only real tokens reach the output layer
        features = self.decoder.features(outputs, readouts, places[:, ::-1], dropout)
        log_probs = self.softmax(
            features, tf.gather_nd(replies.ids, places), training=dropout.training
        )
        return tf.scatter_nd(places, log_probs, tf.shape(replies.ids, tf.int64))

    def attention(self, encoding: Encoding, replies: Sequences) -> tf.Tensor:
        """The [B, T, S] weights on the source with which each token of the replies is predicted."""
        outputs, _ = self._teacher_force(encoding, replies, NO_DROPOUT)
        return attend(tf.transpose(outputs, [1, 0, 2]), encoding.memory)[1]

    def _teacher_force(
        self, encoding: Encoding, replies: Sequences, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        previous = tf.pad(tf.transpose(replies.ids)[:-1], [[1, 0], [0, 0]], constant_values=START)
        return self.decoder.unroll(
            self.embedding(previous), encoding.state, encoding.memory, dropout
        )
