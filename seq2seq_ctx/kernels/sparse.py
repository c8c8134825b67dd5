"""Computing only for the rows and words that count, in shapes that depend on the data."""

import tensorflow as tf

from seq2seq_ctx.layers.arithmetic import Selection
from seq2seq_ctx.layers.convolution import MultiWidthCNN


class MarkedRows(Selection):
    """Leaves the other rows out, so that a tail of the softmax sees only its own few words."""

    def __init__(self, mask: tf.Tensor) -> None:
        super().__init__(mask)
        self._places = tf.where(mask)

    def take(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self._places[:, 0])

    def put(self, values: tf.Tensor) -> tf.Tensor:
        shape = [tf.size(self.mask, tf.int64), *values.shape[1:]]
        return tf.scatter_nd(self._places, values, shape)


def pool_real_tokens(cnn: MultiWidthCNN, ids: tf.Tensor, real: tf.Tensor) -> list[tf.Tensor]:
    """`MultiWidthCNN.pool`, which skips padding."""
    widest = max(cnn.spans)
    padded = tf.pad(ids, [[0, 0], [widest // 2, widest // 2]])
    places = tf.cast(tf.where(real), tf.int32)  # [N, 2], one row for each real token
    rows = places[:, 0]
    centres = rows * tf.shape(padded)[1] + places[:, 1] + widest // 2
    # Words repeat, so each different one is multiplied by each offset's weights just once.
    words, slots = tf.unique(tf.reshape(padded, [-1]))
    vectors = cnn.embedding(words)  # [U, I]
    pooled = []
    for span, filters in zip(cnn.spans, cnn.filters, strict=True):
        kernel = tf.reshape(filters.kernel, [span, vectors.shape[1], -1])
        products = tf.reshape(tf.matmul(vectors[None], kernel), [-1, kernel.shape[2]])
        offsets = tf.range(span)
        frames = tf.gather(slots, centres[:, None] + (offsets - (span - 1) // 2))  # [N, span]
        terms = tf.reshape(frames + offsets * tf.size(words), [-1])
        sums = tf.sparse.segment_sum(products, terms, tf.range(tf.size(terms)) // span)
        pooled.append(tf.math.segment_max(sums, rows) + filters.bias)
    return pooled
