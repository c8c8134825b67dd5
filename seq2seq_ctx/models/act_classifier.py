"""The CNN that labels utterances: with dialogue acts, or with whatever else it was trained on."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from seq2seq_ctx.config.network import ClassifierConfig
from seq2seq_ctx.layers.basic import NO_DROPOUT, Dense, Dropout
from seq2seq_ctx.layers.convolution import MultiWidthCNN
from seq2seq_ctx.text.sequences import Sequences, Turns
from seq2seq_ctx.text.vocabulary import Vocabulary
from seq2seq_ctx.text.window import context_window

_BLOCK = 256


class ActClassifier(keras.layers.Layer):
    def __init__(
        self, config: ClassifierConfig, vocabulary: Vocabulary, labels: Sequence[str]
    ) -> None:
        super().__init__(name="classifier")
        self.config, self.vocabulary, self.labels = config, vocabulary, tuple(labels)
        self.cnn = MultiWidthCNN(
            vocabulary.size, config.embedding_dim, config.filter_widths, config.num_filters, "cnn"
        )
        pooled, units = len(config.filter_widths) * config.num_filters, config.hidden_units
        self.hidden = Dense(pooled, units, "hidden")
        self.acts = Dense(units, len(labels), "acts")
        if config.history:
            gist = max(1, units // 8)
            self.gist = Dense(units, gist, "gist")
            self.with_history = Dense(units + 2 * config.history * gist, units, "with_history")
            self.correction = Dense(units, len(labels), "correction")
        self.built = True

    def featurize(self, tokens: tf.RaggedTensor) -> Sequences:
        return Turns(self.vocabulary.encode(tokens)).utterances(self.config.max_seq_len)

    def vectors(self, utterances: Sequences) -> tf.Tensor:
        """The [B, C] hidden layer, which the reply model takes as context."""
        return tf.nn.relu(self.hidden(self.cnn(utterances.ids, utterances.at_least_one().mask())))

    def turn_vectors(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        """`vectors` for any number of tokenised turns, a few hundred at a time to bound memory."""
        utterances = self.featurize(tokens)
        count = tf.size(utterances.lengths)
        blocks = (count + _BLOCK - 1) // _BLOCK

        def add_block(block: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            rows = tf.range(block * _BLOCK, tf.minimum((block + 1) * _BLOCK, count))
            return block + 1, done.write(block, self.vectors(utterances.take(rows)))

        shape = [None, self.config.hidden_units]
        empty = tf.TensorArray(tf.float32, blocks, infer_shape=False, element_shape=shape)
        _, done = tf.while_loop(
            lambda n, _: n < blocks, add_block, (0, empty), parallel_iterations=1
        )
        return tf.ensure_shape(done.concat(), shape)

    def logits(self, vectors: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[N, labels] scores of each utterance alone."""
        return self.acts(dropout(vectors, self.config.dropout_keep_prob))

    def logits_in_conversation(
        self,
        vectors: tf.Tensor,
        earlier: tf.Tensor,
        speakers: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
    ) -> tf.Tensor:
        """Scores N utterances in reading order, given the [N] speakers.

        The [N] counts in `earlier` say how many of the rows before each are of its conversation.
        """
        alone, history = self.logits(vectors, dropout), self.config.history
        if not history:
            return alone
        rows = tf.range(tf.shape(vectors)[0])
        turns, real = (x[:, :-1] for x in context_window(rows - earlier, rows, history + 1))
        own = tf.gather(speakers, turns) == speakers[:, None]
        # An earlier turn's gist goes to one of two slots: the speaker's own, or another's.
        slots = tf.cast(tf.stack([real & own, real & ~own], axis=2), vectors.dtype)
        gists = tf.gather(tf.tanh(self.gist(vectors)), turns)[:, :, None] * slots[..., None]
        joined = tf.concat([vectors, tf.reshape(gists, [-1, gists.shape[1:].num_elements()])], 1)
        hidden = tf.nn.relu(self.with_history(joined))
        return alone + self.correction(dropout(hidden, self.config.dropout_keep_prob))
