"""The recurrent layers, encoders and attention, against Keras's or against their formulas."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

from seq2seq_ctx.config.network import CellConfig, FlatEncoderConfig
from seq2seq_ctx.examples import START
from seq2seq_ctx.layers.act_words import ActWords
from seq2seq_ctx.layers.attention import AdditiveAttention, DotAttention
from seq2seq_ctx.layers.cells import Cells
from seq2seq_ctx.layers.dropout import NO_DROPOUT, Dropout
from seq2seq_ctx.layers.encoder import RecurrentEncoder, ReversedEncoder
from seq2seq_ctx.layers.flat_encoders import ConvEncoder, PoolingEncoder
from seq2seq_ctx.layers.interfaces import Memory

INPUTS, LENGTHS = tf.random.stateless_normal([2, 5, 3], [0, 0]), tf.constant([5, 2])
MASK = tf.sequence_mask(LENGTHS, 5)

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")


def keras_weights(cell, kernels):
    parts = np.split(np.concatenate([kernel.numpy() for kernel in kernels]).T, range(4, 16, 4), 1)
    order = {"LSTMCell": [0, 2, 1, 3], "GRUCell": [1, 0, 2], "BasicRNNCell": [0]}[cell]
    gates = np.hstack([parts[index] for index in order])
    return [gates[:-5], gates[-5:-1], gates[-1]]


@pytest.mark.parametrize(
    ("cell", "stock", "options"),
    [
        ("LSTMCell", keras.layers.LSTM, {}),
        ("GRUCell", keras.layers.GRU, {"reset_after": False}),
        ("BasicRNNCell", keras.layers.SimpleRNN, {}),
    ],
)
def test_stacked_encoder_equals_keras(cell, stock, options):
    config = CellConfig(cell, num_units=4, num_layers=2)
    encoder = RecurrentEncoder("StackBidirectionalRNNEncoder", 3, config)
    states, finals = INPUTS, []
    for level in encoder.levels:
        layer = keras.layers.Bidirectional(stock(4, return_sequences=True, **options))
        layer.build(states.shape)
        layer.set_weights([w for cells in level for w in keras_weights(cell, cells.gates[0])])
        states = layer(states, mask=MASK)
        finals.append([tf.gather(states, LENGTHS - 1, batch_dims=1)[:, :4], states[:, 0, 4:]])
    ours = encoder(INPUTS, LENGTHS)
    np.testing.assert_allclose(ours.values[MASK], states[MASK], atol=1e-5)
    np.testing.assert_allclose(ours.final, [f[side] for side in (0, 1) for f in finals], atol=1e-5)


@pytest.mark.parametrize(
    ("combiner", "dense", "expected"),
    [
        ("add", False, [9]),
        ("add", True, [10]),
        ("mean", True, [8]),
        ("concat", False, [4, 2, 2, 1]),
    ],
)
def test_residuals_around_layers_that_double(combiner, dense, expected):
    config = CellConfig(
        num_units=1,
        num_layers=2,
        residual_connections=True,
        residual_combiner=combiner,
        residual_dense=dense,
    )
    cells = Cells(1, config, "cells")
    output = cells.through(lambda _, inputs: 2 * inputs, tf.ones([1, 1]), NO_DROPOUT)
    assert output[0].numpy().tolist() == expected


def test_reversed_encoder_reads_each_row_backwards_and_answers_in_reading_order():
    inner = RecurrentEncoder("UnidirectionalRNNEncoder", 3, CellConfig(num_units=4))
    _, values, (final,) = ReversedEncoder(inner)(INPUTS, LENGTHS)
    expected = inner(INPUTS[1:, 1::-1], LENGTHS[1:])
    np.testing.assert_allclose(values[1, :2], expected.values[0, ::-1], atol=1e-6)
    np.testing.assert_allclose(final[1], expected.final[0][0], atol=1e-6)


@pytest.mark.parametrize("xla", [False, True])
def test_dropout_differs_by_use_time_and_replica(xla):
    @tf.function(jit_compile=xla, autograph=False)
    def masks(draw):
        dropout = Dropout(draw)
        users = [dropout, dropout, dropout.at(tf.constant(0)), dropout.at(tf.constant(1))]
        return [user(tf.ones([64]), 0.5) for user in users]

    assert len({m.numpy().tobytes() for draw in range(3) for m in masks(tf.constant(draw))}) == 12


@pytest.mark.parametrize("kind", [DotAttention, AdditiveAttention])
def test_attention_follows_its_formula(kind):
    attention, outputs = kind(3, 3, 4, scaled=True), INPUTS[1:, :2]
    attention.query.bias.assign(tf.random.normal([4]))
    memory = attention.project(Memory(INPUTS[:1], -INPUTS[:1], tf.sequence_mask([4], 5)))
    queries, keys = attention.query(outputs[0]).numpy(), attention.key(INPUTS[0, :4]).numpy()
    scores = queries @ keys.T
    if kind is AdditiveAttention:
        scores = np.tanh(queries[:, None] + keys) @ attention.vector.kernel.numpy()[:, 0]
    expected = np.pad(tf.nn.softmax(scores / 2), [(0, 0), (0, 1)])
    readouts, weights = attention(outputs, memory)
    np.testing.assert_allclose(weights[0], expected, atol=1e-6)
    np.testing.assert_allclose(readouts[0], expected @ -INPUTS[0].numpy(), atol=1e-6)


def test_conv_encoder_is_a_stock_convolution_of_each_row_alone():
    config = FlatEncoderConfig(4, 3, 2, 4, 2, 1, num_positions=9)
    encoder = ConvEncoder(3, config)
    keys, values, (final,) = encoder(INPUTS, LENGTHS)
    code = [[(1 - j / 10) - k / 4 * (1 - 2 * j / 10) for k in (1, 2, 3)] for j in (1, 2)]

    def convolved(layer, inputs):
        return tf.nn.conv1d(inputs, tf.reshape(layer.kernel, [-1, inputs.shape[2], 4]), 1, "SAME")

    inputs = INPUTS[1:, :2] * code
    first = tf.tanh(convolved(encoder.keys[0], inputs))
    second = tf.tanh(convolved(encoder.keys[1], first) + first)
    np.testing.assert_allclose(keys[1:, :2], second, atol=1e-6)
    expected = tf.tanh(convolved(encoder.values[0], inputs))[0].numpy()
    np.testing.assert_allclose([*values[1, :2], final[1]], [*expected, expected.mean(0)], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "stock"),
    [("average_pooling1d", tf.nn.avg_pool1d), ("max_pooling1d", tf.nn.max_pool1d)],
)
def test_pooling_encoder_is_a_stock_pooling_of_each_row_alone(name, stock):
    config = dataclasses.replace(FlatEncoderConfig(), pooling_fn=name, pool_size=3, positions=False)
    keys = PoolingEncoder(config)(INPUTS, LENGTHS).keys
    for row, length in enumerate([5, 2]):
        expected = stock(INPUTS[row, None, :length], 3, 1, "SAME")[0]
        np.testing.assert_allclose(keys[row, :length], expected, atol=1e-6)


def test_act_words_favour_an_acts_own_openings_and_leave_an_unsteered_reply_alone():
    layer, count = ActWords(acts=2, vocab_size=5), 10_000
    ids, acts = np.repeat([3, 3, 4, 4], count), np.repeat([0, 0, 0, 1], count)
    layer.adapt(ids, np.ones(4 * count, bool), acts)
    odds = np.exp(layer(np.array([START, START, 3]), np.float32([[0, 1], [0, 0], [0, 1]])))
    np.testing.assert_allclose(odds, [[1, 1, 1, 0, 0.5 / 0.25], [1] * 5, [1] * 5], atol=0.01)
