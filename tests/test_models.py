import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import CONFIGS, PLUS, tiny_config

from seq2seq_ctx.config.decoding import Decoding, resolve
from seq2seq_ctx.config.loader import load_config
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.data.pipeline import reply_examples
from seq2seq_ctx.inference.folder import named_weights
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.layers.basic import Dropout
from seq2seq_ctx.layers.convolution import MultiWidthCNN
from seq2seq_ctx.layers.execution import Execution
from seq2seq_ctx.layers.softmax import AdaptiveSoftmax
from seq2seq_ctx.layers.tiles import Tiles
from seq2seq_ctx.models.act_classifier import ActClassifier
from seq2seq_ctx.models.context import ContextEncoders
from seq2seq_ctx.models.seq2seq import Seq2Seq
from seq2seq_ctx.text.history import split_turns
from seq2seq_ctx.text.vocabulary import START, Vocabulary, Word


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)


def numbered_words(count):
    return Vocabulary([Word(f"w{index}", count - index) for index in range(count)])


def untrained(params):
    config, vocabulary = tiny_config(params).params, numbered_words(200)
    encoders = ContextEncoders(config, (ActClassifier(config.classifier, vocabulary, ACTS),))
    return Responder(Seq2Seq(encoders, vocabulary), encoders)


def scores(responder, dialogues, replies):
    return responder.score(tf.constant(dialogues), tf.constant(replies))["score"].numpy()


def test_layer_sizes_are_the_papers():
    config = load_config(str(CONFIGS / "css.yml")).params
    classifier = ActClassifier(config.classifier, numbered_words(7), ACTS)
    models = classifier, Seq2Seq(ContextEncoders(config, (classifier,)), numbered_words(7))
    shapes = {name: w.shape for model in models for name, w in named_weights(model).items()}
    expected = {
        "cnn_embedding/table": (10, 128),
        **{f"cnn_width{width}/kernel": (width * 128, 128) for width in (3, 4, 5, 6, 8)},
        "hidden/kernel": (640, 512),
        "acts/kernel": (512, 10),
        "embedding/table": (10, 128),
        "encoder/forward": (4 * 256, 128 + 256 + 1),
        "encoder/backward": (4 * 256, 128 + 256 + 1),
        "memory_states/kernel": (512, 256),
        "memory_context/kernel": (512, 256),
        "decoder/kernel": (4 * 256, 128 + 256 + 256 + 1),
    }
    assert {name: shapes[name] for name in expected} == expected
    assert len(shapes) == sum(len(model.weights) for model in models)
    assert (config.classifier.max_seq_len, config.window, config.vocab_size) == (25, 4, 31_000)


@pytest.mark.parametrize(
    ("params", "remembers"),
    [
        ({}, True),
        ({"context.enabled": False}, False),
        ({"context.enabled": False, "source.join_window": True}, True),
    ],
)
def test_earlier_turn_counts_unless_outside_the_window_or_in_baseline_1(params, remembers):
    dialogues = ["w1\nw2\nw3\nw4\nw5", "w1\nw9 w8\nw3\nw4\nw5", "w9 w8\nw2\nw3\nw4\nw5"]
    base, changed, too_old = scores(untrained(params), dialogues, ["w6 w7"] * 3)
    assert (abs(base - changed) > 1e-4) == remembers
    assert too_old == pytest.approx(base, abs=1e-5)


@pytest.mark.parametrize("params", [{}, PLUS])
def test_padding_and_batch_mates_change_nothing(params):
    responder = untrained(params)
    dialogues = ["w1", "w2 w3\n" + "w4 w50 " * 40, "", "w7\nw8 w199 w9"]
    replies = ["w160 w1 w50", "w1", "w2 " * 30, ""]
    alone = [scores(responder, [d], [r])[0] for d, r in zip(dialogues, replies, strict=True)]
    np.testing.assert_allclose(scores(responder, dialogues, replies), alone, rtol=1e-5)


@pytest.mark.parametrize("params", [{}, PLUS])
def test_fast_gradient_equals_tensorflows_own_and_reaches_every_weight(params):
    responder = untrained(params)
    model, turns = responder.generator, tf.ragged.constant([["w1 w2 w3", "w50", "w160 w1 w2"]])
    prompt, replies = reply_examples(turns, responder.featurizer, responder.encoders, True)

    def gradients(dropout):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model.log_probs(model.encode(prompt, dropout), replies, dropout))
        found = tape.gradient(loss, [weight.value for weight in model.trainable_weights])
        return [tf.convert_to_tensor(gradient).numpy() for gradient in found]

    fast = gradients(Dropout(tf.constant([0, 0]), strength=0.0))
    for weight, ours, stock in zip(
        model.trainable_weights, fast, gradients(Dropout()), strict=True
    ):
        np.testing.assert_allclose(ours, stock, atol=1e-5, err_msg=weight.path)
        # A bias on the keys adds the same to every score, so softmax cancels it.
        assert np.abs(stock).max() > 1e-7 or weight.path == "memory_key/bias", weight.path


@pytest.mark.parametrize(
    "params", [PLUS, {"context.enabled": False, "decoder.class": "BasicDecoder"}]
)
def test_tiled_search_finds_the_replies_and_scores_of_plain_search(params):
    decoding = resolve(Decoding(), "paper_beam", {"inference.max_length": 5})
    reply = untrained(params).replier(decoding)
    inputs = tf.constant(["w1 w2\nw60 w3", "w170"]), tf.constant([0, 0], tf.int64)
    with Execution(tiles=Tiles()).active():
        tiled = reply(*inputs)
    plain = reply(*inputs)
    assert tiled["replies"].numpy().tolist() == plain["replies"].numpy().tolist()
    np.testing.assert_allclose(tiled["scores"], plain["scores"], rtol=1e-5)


@pytest.mark.parametrize("fixed_shapes", [False, True])
def test_cnn_equals_a_stock_convolution_over_each_utterance(fixed_shapes):
    cnn, ids = MultiWidthCNN(9, 4, (3, 8), 5, "cnn"), tf.constant([[3, 4, 5, 6], [7, 0, 0, 0]])
    with Execution(fixed_shapes=fixed_shapes).active():
        pooled = cnn(ids, ids > 0).numpy()
    for row, words in enumerate([[3, 4, 5, 6], [7]]):
        expected = []
        for span, layer in zip(cnn.spans, cnn.filters, strict=True):
            vectors = cnn.embedding(
                tf.constant([[0] * ((span - 1) // 2) + words + [0] * (span // 2)])
            )
            maps = tf.nn.conv1d(vectors, tf.reshape(layer.kernel, [span, 4, 5]), 1, "VALID")
            expected.append(np.maximum(maps[0].numpy().max(axis=0), 0))
        np.testing.assert_allclose(pooled[row], np.concatenate(expected), atol=1e-6)


@pytest.mark.parametrize("cutoffs", [(), (5, 12), (5, 99)])
def test_probabilities_sum_to_one_and_training_reads_the_same_ones(cutoffs):
    softmax, features = (
        AdaptiveSoftmax(6, 20, cutoffs, (4, 2), "softmax"),
        tf.random.normal([20, 6]),
    )
    head, tails = softmax.next_token(features, softmax.head(features))
    table = np.hstack([head, *(tail.log_probs(tf.range(20)) for tail in tails)])
    np.testing.assert_allclose(np.exp(table).sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(
        softmax(features, softmax.head(features), tf.range(20), training=True),
        table.diagonal(),
        atol=1e-5,
    )


def test_untrained_output_layer_predicts_the_word_frequencies():
    softmax, expected = (
        AdaptiveSoftmax(6, 20, (5, 12), (4, 2), "softmax"),
        numbered_words(17).log_frequencies(),
    )
    softmax.start_from(expected)
    zeros = tf.zeros([20, 6])
    np.testing.assert_allclose(
        softmax(zeros, softmax.head(zeros), tf.range(20)), expected, atol=1e-5
    )


def test_copying_keeps_a_distribution_whose_tails_stay_under_their_ceilings():
    responder = untrained(PLUS)
    model = responder.generator
    model.pointer.sentinel.bias.assign([-1.0])
    reading = responder._read(split_turns(tf.constant(["w1 Zanele w60\nw170 zanele Oslo"])))
    encoding = model.encode(reading.prompts)
    (head, tails), _ = model.step(tf.constant([START]), model.start(encoding), encoding)
    parts = [tail.log_probs(tf.constant([0])).numpy() for tail in tails]
    assert np.exp(np.hstack([head, *parts])).sum() == pytest.approx(1, abs=1e-5)
    assert all(part.max() <= tail.ceiling + 1e-6 for part, tail in zip(parts, tails, strict=True))
    assert np.flatnonzero(np.exp(parts[-1]) > 1e-9).tolist() == [1, 6]  # one id for both Zaneles
