import keras
import numpy as np
import pytest
import tensorflow as tf

from seq2seq_ctx.config.optimizer import Coefficients, Decay, OptimizerConfig
from seq2seq_ctx.kernels import adam
from seq2seq_ctx.training.optimizer import Gradient, Optimizer, global_norm
from seq2seq_ctx.training.schedule import learning_rate


def ones():
    return {name: keras.Variable(np.ones((2, 3), "float32"), name=name) for name in ("a", "table")}


def apply(optimizer, gradients, step, rate):
    numbers = tf.constant(step), tf.constant(rate), tf.constant(1.0)
    optimizer.apply(gradients, global_norm(gradients), *numbers)


def values(weights):
    return [weight.numpy() for weight in weights.values()]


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
    assert learning_rate(config, step, 0) == pytest.approx(expected, rel=1e-5)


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
    stock.build(list(theirs.values()))
    for variable in stock.variables if name == "RMSProp" else ():
        if "velocity" in variable.name:  # TensorFlow starts the mean square at 1
            variable.assign(tf.ones(variable.shape))
    for step in range(4):
        gradients = [tf.random.stateless_normal([2, 3], [step, n]) * (step + 1) for n in (2, 3)]
        apply(optimizer, list(map(Gradient, gradients)), step, 0.1)
        stock.apply(gradients, list(theirs.values()))
    np.testing.assert_allclose(values(ours), values(theirs), atol=1e-4)


def test_adams_kernels_make_the_plain_update_and_leave_unread_rows_alone():
    config, fast, plain = OptimizerConfig("LazyAdam", weight_decay=0.1), ones(), ones()
    optimizers = Optimizer(config, fast, adam), Optimizer(config, plain)
    for step, row in enumerate([0, 1, 1]):
        dense, unread = tf.random.stateless_normal([2, 3], [step, 0]), values(plain)[1][1 - row]
        rows = Gradient(dense[:1], tf.constant([row]))
        apply(optimizers[0], [Gradient(dense), rows], step, 0.1)
        whole = Gradient(tf.scatter_nd([[row]], dense[:1], [2, 3]))
        apply(optimizers[1], [Gradient(dense), whole], step, 0.1)
        np.testing.assert_array_equal(values(plain)[1][1 - row], unread)
    np.testing.assert_allclose(values(fast), values(plain), atol=1e-5)


def test_embedding_is_clipped_by_its_norm_before_repeats_were_summed():
    weights = {"table": ones()["table"]}
    config = OptimizerConfig("SGD", weight_decay=0, clip_gradients=99, clip_embed_gradients=0.5)
    summed = Gradient(tf.constant([[0.0, 0, 0], [3 + 4, 0, 0]]), squares=tf.constant(3.0**2 + 4**2))
    apply(Optimizer(config, weights), [summed], 0, 1.0)
    np.testing.assert_allclose(values(weights), [[[1, 1, 1], [0.3, 1, 1]]], atol=1e-6)


@pytest.mark.parametrize("staircase", [False, True])
@pytest.mark.parametrize("kind", ["inverse_time_decay", "natural_exp_decay"])
def test_other_decays_match_tensorflow_1s(kind, staircase):
    decay = Decay(kind, 0.5, 10, 100, 1000, 0, staircase=staircase)
    config = OptimizerConfig(learning_rate=0.1, warmup_steps=0, decay_share=0, decay=decay)
    stock = getattr(tf.compat.v1.train, kind)(0.1, 25, 10, 0.5, staircase)
    assert learning_rate(config, 125, 0) == pytest.approx(float(stock()))


@pytest.mark.parametrize("kernels", [None, adam])
def test_weight_decay_is_adamws_and_spares_biases_and_a_lazy_table(kernels):
    def weights():
        return ones() | {"bias": keras.Variable(np.ones(3, "float32"), name="bias")}

    ours, theirs, params = weights(), weights(), Coefficients(epsilon=1e-7)
    config = OptimizerConfig("LazyAdam", weight_decay=0.5, clip_gradients=99, params=params)
    optimizer, stock = Optimizer(config, ours, kernels), keras.optimizers.AdamW(0.1, 0.5)
    stock.exclude_from_weight_decay([theirs["table"], theirs["bias"]])
    for step in range(3):
        gradients = [tf.random.stateless_normal(x.shape, [step, 0]) for x in ours.values()]
        apply(optimizer, list(map(Gradient, gradients)), step, 0.1)
        stock.apply(gradients, list(theirs.values()))
    for found, expected in zip(values(ours), values(theirs), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("name", "moves"), [("LazyAdam", False), ("Adam", True)])
def test_only_lazy_adam_keeps_a_row_and_its_moments_still_while_it_is_unread(name, moves):
    weights = {"table": ones()["table"]}
    optimizer = Optimizer(OptimizerConfig(name, weight_decay=0), weights)

    def first_rows():
        return np.array([x.numpy()[0] for x in (weights["table"], *optimizer.variables.values())])

    apply(optimizer, [Gradient(tf.fill([2, 3], 0.1))], 0, 0.1)
    before = first_rows()
    apply(optimizer, [Gradient(tf.constant([[0.0] * 3, [0.1] * 3]))], 1, 0.1)
    assert np.all((first_rows() != before) == moves)
