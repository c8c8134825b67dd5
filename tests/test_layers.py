"""The recurrent layers, encoders and attention, against Keras's or against their formulas."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

from seq2seq_ctx.config.network import CellConfig, FlatEncoderConfig
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers.attention import Memory, MemoryBuilder, attend
from seq2seq_ctx.layers.backprop import unroll_lstm
from seq2seq_ctx.layers.basic import NO_DROPOUT, Dropout, project
from seq2seq_ctx.layers.cells import Cells
from seq2seq_ctx.layers.encoder import RecurrentEncoder
from seq2seq_ctx.layers.execution import Execution
from seq2seq_ctx.layers.flat_encoders import ConvEncoder, PoolingEncoder
from seq2seq_ctx.layers.recurrence import State, step
from seq2seq_ctx.layers.tiles import Tiles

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
    encoder = RecurrentEncoder("StackBidirectionalRNNEncoder", 3, config, False, "encoder")
    states, finals = INPUTS, []
    for level in encoder._levels:
        layer = keras.layers.Bidirectional(stock(4, return_sequences=True, **options))
        layer.build(states.shape)
        layer.set_weights([w for cells in level for w in keras_weights(cell, cells.kernels[0])])
        states = layer(states, mask=MASK)
        finals.append([tf.gather(states, LENGTHS - 1, batch_dims=1)[:, :4], states[:, 0, 4:]])
    ours = encoder.encode(INPUTS, LENGTHS, NO_DROPOUT)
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
    cells = Cells.add_to(keras.layers.Layer(), "cells", 1, config)
    output = cells.through(lambda _, inputs: 2 * inputs, tf.ones([1, 1]), NO_DROPOUT)
    assert output[0].numpy().tolist() == expected


def test_written_out_gradient_allows_for_dropout_on_the_readout():
    shapes = [(12, 10), (4, 2, 2), (2, 3), (2, 3), (2, 4), (2, 5, 4), (2, 5, 3), (2, 1, 5)]
    kernel, inputs, *rest = operands = [tf.random.stateless_normal(s, s[:2]) for s in shapes]
    mask = tf.round(tf.random.stateless_uniform([4, 2, 4], [0, 0])) * 2
    cells, memory = Cells(CellConfig(num_units=3), [[kernel]], None, 3), Memory(*rest[3:])

    def stepwise(cells, inputs, state, memory, mask):
        results = []
        for time in range(4):
            state = state._replace(readout=state.readout * mask[time])
            output, state, *_ = step(cells, inputs[time], state, memory)
            results.append([output, state.readout])
        return zip(*results, strict=True)

    def gradients(run):
        with tf.GradientTape() as tape:
            tape.watch(operands)
            results = run(cells, inputs, State(tuple(rest[:2]), rest[2]), memory, mask)
            loss = sum(tf.reduce_sum(tf.sin(each)) for each in results)
        return tape.gradient(loss, operands)

    for ours, stock in zip(gradients(unroll_lstm), gradients(stepwise), strict=True):
        np.testing.assert_allclose(ours, stock, atol=1e-4)


@pytest.mark.parametrize("xla", [False, True])
def test_dropout_differs_by_use_time_and_replica(xla):
    @tf.function(jit_compile=xla, autograph=False)
    def masks(draw):
        dropout = Dropout(tf.stack([0, draw]))
        users = [dropout, dropout, dropout.at(tf.constant(0)), dropout.at(tf.constant(1))]
        return [user.mask([64], 0.5) for user in users]

    assert len({m.numpy().tobytes() for draw in range(3) for m in masks(tf.constant(draw))}) == 12


@pytest.mark.parametrize("kind", ["AttentionLayerDot", "AttentionLayerBahdanau"])
def test_attention_follows_its_formula(kind):
    config = ModelConfig(attention=kind, attention_units=4, fuse=False, use_context=False)
    builder, outputs = MemoryBuilder(config, 3, 3, 0, 3, "memory"), INPUTS[1:, :2]
    builder.query.bias.assign(tf.random.normal([4]))
    memory = builder(INPUTS[:1], -INPUTS[:1], tf.sequence_mask([4], 5), tf.zeros([1, 0]))
    queries, keys = builder.query(outputs[0]).numpy(), builder.key(INPUTS[0, :4]).numpy()
    scores = queries @ keys.T
    if kind == "AttentionLayerBahdanau":
        scores = np.tanh(queries[:, None] + keys) @ builder.vector.kernel.numpy()[:, 0]
    expected = np.pad(tf.nn.softmax(scores / 2), [(0, 0), (0, 1)])
    readouts, weights = attend(outputs, memory, builder.scorer)
    np.testing.assert_allclose(weights[0], expected, atol=1e-6)
    np.testing.assert_allclose(readouts[0], expected @ -INPUTS[0].numpy(), atol=1e-6)


def test_conv_encoder_is_a_stock_convolution_of_each_row_alone():
    config = FlatEncoderConfig(4, 3, 2, 4, 2, 1, num_positions=9)
    encoder = ConvEncoder(3, config, "encoder")
    keys, values, (final,) = encoder.encode(INPUTS, LENGTHS, NO_DROPOUT)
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
    keys = PoolingEncoder(3, config, "encoder").encode(INPUTS, LENGTHS, NO_DROPOUT).keys
    for row, length in enumerate([5, 2]):
        expected = stock(INPUTS[row, None, :length], 3, 1, "SAME")[0]
        np.testing.assert_allclose(keys[row, :length], expected, atol=1e-6)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("shape", "products"), [((5, 3), 1), ((512, 256), 2), ((256, 2002), 4)])
def test_tiles_give_the_whole_product(shape, products, transpose):
    random = np.random.default_rng(0)
    matrix, rows = random.normal(size=shape), random.normal(size=(2, 3, shape[0]))
    kernel = keras.Variable(matrix.T if transpose else matrix, dtype="float32")
    tiled = tf.function(lambda: project(tf.constant(rows, tf.float32), kernel, transpose))
    execution = Execution(tiles=Tiles())
    with execution.active():
        np.testing.assert_allclose(tiled(), rows @ matrix, atol=1e-3)
    ops = tiled.get_concrete_function().graph.get_operations()
    assert [op.type for op in ops].count("MatMul") == products
