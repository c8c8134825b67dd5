"""Each fast path gives what the plain form gives. test_optimizer.py does the same for Adam."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import PLUS
from untrained import some_examples, tiny_generator

from seq2seq_ctx import kernels
from seq2seq_ctx.config.decoding import Decoding, resolve
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.layers.dropout import Dropout


def assert_same_values_and_gradients(model, compute):
    def traced():
        @tf.function(autograph=False)
        def run():
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sin(values := compute()))
            found = tape.gradient(loss, model.trainable_weights)
            return [values, *(tf.convert_to_tensor(x) for x in found if x is not None)]

        return run()

    plain = traced()
    model.use_kernels(kernels.for_training())
    for ours, expected in zip(traced(), plain, strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5)


@pytest.mark.parametrize(
    "params",
    [
        {"decoder.params.rnn_cell.num_layers": 2},
        {"decoder.class": "BasicDecoder", "context.enabled": False},
        PLUS,
    ],
)
def test_loops_and_row_selection_leave_the_reply_model_as_it_is(params):
    # That mask is drawn for the rows selected, and so differs with them.
    generator = tiny_generator(params | {"decoder.params.rnn_cell.dropout_output_keep_prob": 1})
    model, examples = generator.model, some_examples(generator)
    assert_same_values_and_gradients(model, lambda: model(examples, dropout=Dropout(7)))


def test_pooling_only_real_tokens_leaves_the_classifier_as_it_is():
    tagger = tiny_generator().contexts.tagger
    words = tagger.featurize(tf.constant(["w1 w2 w1 w9", "", "w3 w4 w5 " * 20]))
    assert_same_values_and_gradients(tagger.model, lambda: tagger.model.vectors(words))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("shape", "products"), [((5, 3), 1), ((512, 256), 2), ((256, 2002), 4)])
def test_tiles_give_the_whole_product(shape, products, transposed):
    random, tiled = np.random.default_rng(0), kernels.for_replying(tiled=True)
    matrix, rows = random.normal(size=shape), random.normal(size=(2, 3, shape[0]))
    kernel = keras.Variable(matrix.T if transposed else matrix, dtype="float32")
    product = tf.function(lambda: tiled.product(tf.constant(rows, tf.float32), kernel, transposed))
    np.testing.assert_allclose(product(), rows @ matrix, atol=1e-3)
    ops = product.get_concrete_function().graph.get_operations()
    assert ["MatMul" in op.type for op in ops].count(True) == products


@pytest.mark.parametrize(
    "params", [PLUS, {"context.enabled": False, "decoder.class": "BasicDecoder"}]
)
def test_fast_search_finds_the_replies_and_scores_of_plain_search(params):
    generator = tiny_generator(params)
    decoding = resolve(Decoding(), "paper_beam", {"inference.max_length": 5})
    reply = Responder(generator).replier(decoding)
    plain = reply(dialogues := tf.constant(["w1 w2\nw60 w3", "w170"]))
    for part in (generator.model, generator.contexts):
        part.use_kernels(kernels.for_replying(tiled=True))
    fast = reply(dialogues)
    assert fast["replies"].numpy().tolist() == plain["replies"].numpy().tolist()
    np.testing.assert_allclose(fast["scores"], plain["scores"], rtol=1e-5)
