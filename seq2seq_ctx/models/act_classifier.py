"""The dialogue-act CNN."""

import keras
import tensorflow as tf

from seq2seq_ctx.config.schema import ClassifierConfig
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.layers.basic import NO_DROPOUT, Dense, Dropout
from seq2seq_ctx.layers.convolution import MultiWidthCNN
from seq2seq_ctx.text.sequences import Sequences, Turns
from seq2seq_ctx.text.vocabulary import Vocabulary

_BLOCK = 256


class ActClassifier(keras.layers.Layer):
    def __init__(self, config: ClassifierConfig, vocabulary: Vocabulary) -> None:
        super().__init__(name="classifier")
        self.config, self.vocabulary = config, vocabulary
        self.cnn = MultiWidthCNN(
            vocabulary.size, config.embedding_dim, config.filter_widths, config.num_filters, "cnn"
        )
        pooled = len(config.filter_widths) * config.num_filters
        self.hidden = Dense(pooled, config.hidden_units, "hidden")
        self.acts = Dense(config.hidden_units, len(ACTS), "acts")
        self.built = True

    def featurize(self, tokens: tf.RaggedTensor) -> Sequences:
        return Turns(self.vocabulary.encode(tokens)).utterances(self.config.max_seq_len)

    def vectors(self, utterances: Sequences) -> tf.Tensor:
        """The [B, C] hidden layer, which the reply model takes as context."""
        return tf.nn.relu(self.hidden(self.cnn(utterances.ids, utterances.mask())))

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

    def logits(self, utterances: Sequences, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[B, acts] scores, in the order of ACTS."""
        return self.acts(dropout(self.vectors(utterances), self.config.dropout_keep_prob))
