import keras
import numpy as np
import pytest
import tensorflow as tf

from seq2seq_ctx.config.optimizer import Coefficients, Decay, OptimizerConfig
from seq2seq_ctx.training.optimizer import Optimizer, Table
from seq2seq_ctx.training.schedule import learning_rate


def ones(count=2):
    return [keras.Variable(np.ones((2, 3), "float32")) for _ in range(count)]


def test_rate_warms_up_holds_and_falls_to_zero():
    config = OptimizerConfig(learning_rate=1.0, warmup_steps=3, decay_share=0.5)
    points = [(0, 0), (3, 0.1), (50, 0.5), (75, 0.75), (100, 1)]
    assert [learning_rate(config, *point) for point in points] == [0.25, 1, 1, 0.5, 0]


@pytest.mark.parametrize(
    ("step", "floor", "expected"),
    [(50, 0, 1), (115, 0, 0.853815), (5000, 0, 0.9**90), (900, 0.01, 0.01)],
)
def test_decay_gives_tf_seq2seqs_vectors(step, floor, expected):
    decay = Decay("exponential_decay", 0.9, 10, 100, 1000, floor)
    config = OptimizerConfig(learning_rate=1.0, warmup_steps=0, decay_share=0, decay=decay)
    assert learning_rate(config, step, 0) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "stock", "options"),
    [
        ("Adam", "Adam", {}),
        ("LazyAdam", "Adam", {}),
        ("Adagrad", "Adagrad", {}),
        ("Ftrl", "Ftrl", {}),
        ("Momentum", "SGD", {"momentum": 0.5}),
        ("RMSProp", "RMSprop", {"momentum": 0.5}),
        ("SGD", "SGD", {}),
    ],
)
def test_updates_match_keras_with_clipping(name, stock, options):
    ours, theirs, params = ones(), ones(), Coefficients(epsilon=1e-7, momentum=0.5)
    optimizer = Optimizer(OptimizerConfig(name, weight_decay=0, params=params), ours)
    stock = getattr(keras.optimizers, stock)(0.1, global_clipnorm=1.0, **options)
    stock.build(theirs)
    for variable in stock.variables if name == "RMSProp" else ():
        if "velocity" in variable.name:  # TensorFlow starts the mean square at 1
            variable.assign(tf.ones(variable.shape))
    for step in range(4):
        dense, rows = (tf.random.stateless_normal([n, 3], [step, n]) * step for n in (2, 3))
        sparse = tf.IndexedSlices(rows, tf.constant([1, 0, 1]), tf.constant([2, 3]))
        optimizer.apply([dense, sparse], tf.constant(step), tf.constant(0.1))
        stock.apply([dense, tf.convert_to_tensor(sparse)], theirs)
    np.testing.assert_allclose([v.numpy() for v in ours], [v.numpy() for v in theirs], atol=1e-4)


@pytest.mark.parametrize("form", [lambda sparse: sparse, lambda sparse: Table.of(sparse, 2)])
def test_embedding_rows_are_clipped_before_repeats_are_summed(form):
    weights = ones(1)
    config = OptimizerConfig("SGD", weight_decay=0, clip_gradients=99, clip_embed_gradients=0.5)
    sparse = tf.IndexedSlices(tf.constant([[3.0, 0, 0], [4, 0, 0]]), tf.constant([1, 1]), [2, 3])
    Optimizer(config, weights).apply([form(sparse)], tf.constant(0), tf.constant(1.0))
    np.testing.assert_allclose(weights[0].numpy(), [[1, 1, 1], [0.3, 1, 1]], atol=1e-6)


@pytest.mark.parametrize("staircase", [False, True])
@pytest.mark.parametrize("kind", ["inverse_time_decay", "natural_exp_decay"])
def test_other_decays_match_tensorflow_1s(kind, staircase):
    decay = Decay(kind, 0.5, 10, 100, 1000, 0, staircase=staircase)
    config = OptimizerConfig(learning_rate=0.1, warmup_steps=0, decay_share=0, decay=decay)
    stock = getattr(tf.compat.v1.train, kind)(0.1, 25, 10, 0.5, staircase)
    assert learning_rate(config, 125, 0) == pytest.approx(float(stock()))
