import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import CONFIGS, PLUS
from untrained import generator_for, numbered_words, some_examples, tiny_generator

from seq2seq_ctx import load_config
from seq2seq_ctx.examples import START
from seq2seq_ctx.inference import responder
from seq2seq_ctx.inference.reading import read
from seq2seq_ctx.layers.convolution import MultiWidthCNN
from seq2seq_ctx.layers.softmax import AdaptiveSoftmax
from seq2seq_ctx.storage.weights import named_weights
from seq2seq_ctx.text.history import split_turns


@pytest.fixture(autouse=True)
def _seeded():
    keras.utils.set_random_seed(0)


def scores(generator, dialogues, replies):
    scored = responder.Responder(generator).score(tf.constant(dialogues), tf.constant(replies))
    return scored["score"].numpy()


def test_layer_sizes_are_the_papers():
    config = load_config(str(CONFIGS / "css.yml")).params
    generator = generator_for(config, words=7)
    models = generator.contexts.tagger.model, generator.model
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
    base, changed, too_old = scores(tiny_generator(params), dialogues, ["w6 w7"] * 3)
    assert (abs(base - changed) > 1e-4) == remembers
    assert too_old == pytest.approx(base, abs=1e-5)


@pytest.mark.parametrize("params", [{}, PLUS])
def test_padding_and_batch_mates_change_nothing(params):
    generator = tiny_generator(params)
    dialogues = ["w1", "w2 w3\n" + "w4 w50 " * 40, "", "w7\nw8 w199 w9"]
    replies = ["w160 w1 w50", "w1", "w2 " * 30, ""]
    alone = [scores(generator, [d], [r])[0] for d, r in zip(dialogues, replies, strict=True)]
    np.testing.assert_allclose(scores(generator, dialogues, replies), alone, rtol=1e-5)


@pytest.mark.parametrize("params", [{}, PLUS])
def test_scoring_a_block_at_a_time_changes_nothing(params, monkeypatch):
    arguments = tiny_generator(params), ["w1 w2", "w3"], ["w1 w170 w60 " * 5, "w3 w2 w1 w9"]
    whole = scores(*arguments)
    monkeypatch.setattr(responder, "_TOKENS_AT_ONCE", 6)
    np.testing.assert_allclose(scores(*arguments), whole, rtol=1e-5)


@pytest.mark.parametrize("params", [{}, PLUS])
def test_gradient_reaches_every_weight(params):
    generator = tiny_generator(params)
    weights = generator.model.trainable_weights
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(generator.model(some_examples(generator)))
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        # A bias on the keys adds the same to every score, so softmax cancels it.
        reached = np.abs(tf.convert_to_tensor(gradient)).max() > 1e-7
        assert reached or weight.path == "memory_key/bias", weight.path


def test_cnn_equals_a_stock_convolution_over_each_utterance():
    cnn, ids = MultiWidthCNN(9, 4, (3, 8), 5), tf.constant([[3, 4, 5, 6], [7, 0, 0, 0]])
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
    softmax, features = AdaptiveSoftmax(6, 20, cutoffs, (4, 2)), tf.random.normal([20, 6])
    head, tails, _ = softmax.next_token(features)
    table = np.hstack([head, *(tail.log_probs(tf.range(20)) for tail in tails)])
    np.testing.assert_allclose(np.exp(table).sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(softmax(features, tf.range(20)), table.diagonal(), atol=1e-5)


def test_untrained_output_layer_predicts_the_word_frequencies():
    softmax = AdaptiveSoftmax(6, 20, (5, 12), (4, 2))
    softmax.start_from(expected := numbered_words(17).log_frequencies())
    np.testing.assert_allclose(softmax(tf.zeros([20, 6]), tf.range(20)), expected, atol=1e-5)


def test_copying_keeps_a_distribution_whose_tails_stay_under_their_ceilings():
    generator = tiny_generator(PLUS)
    model = generator.model
    model.pointer.sentinel.bias.assign([-1.0])
    reading = read(generator, split_turns(tf.constant(["w1 Zanele w60\nw170 zanele Oslo"])))
    encoding = model.encode(reading.prompts)
    (head, tails, _), _ = model.step(tf.constant([START]), encoding.state, encoding)
    parts = [tail.log_probs(tf.constant([0])).numpy() for tail in tails]
    assert np.exp(np.hstack([head, *parts])).sum() == pytest.approx(1, abs=1e-5)
    assert all(part.max() <= tail.ceiling + 1e-6 for part, tail in zip(parts, tails, strict=True))
    assert np.flatnonzero(np.exp(parts[-1]) > 1e-9).tolist() == [1, 6]  # one id for both Zaneles
