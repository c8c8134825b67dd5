"""What a Keras user expects of any layer and of any model."""

import json
import pkgutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import PLUS, shipped_config
from untrained import generator_for, some_examples, tiny_generator

import seq2seq_ctx
from seq2seq_ctx import layers, models
from seq2seq_ctx.errors import DataError, ModelError
from seq2seq_ctx.examples import RankExamples, Utterances
from seq2seq_ctx.layers.base import Layer, Model
from seq2seq_ctx.models import AnswerIndex
from seq2seq_ctx.storage.models import untrained_ranking
from seq2seq_ctx.storage.weights import named_weights

# Between them, these hold every class of layer.
VARIANTS = [
    {"attention.class": "AttentionLayerBahdanau", "source.reverse": True},
    {"encoder.class": "PoolingEncoder"},
    {"encoder.class": "ConvEncoder"} | PLUS,
]
TALKS = [["Is the quokka here?", "You are hot."], ["Hello!", "No.", "Who am I?"]] * 8


def our_classes():
    found = set()
    for package in (layers, models):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            found |= {
                each
                for each in vars(pkgutil.resolve_name(module.name)).values()
                if isinstance(each, type) and issubclass(each, Layer)
            }
    return found - {Layer, Model, layers.Encoder, layers.Decoder, layers.ContextEncoder}


def first_calls(monkeypatch):
    """A layer of each class, with the arguments that a model really gave it."""
    generators, calls, call = list(map(tiny_generator, VARIANTS)), {}, Layer.__call__
    chat = generator_for(shipped_config("chat.yml").params)

    def recorded(layer, *args, **kwargs):
        if tf.executing_eagerly():
            calls.setdefault(type(layer), (layer, args, kwargs))
        return call(layer, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Layer, "__call__", recorded)
        for generator in generators:
            generator.model(examples := some_examples(generator))
            rows = tf.range(2)
            generator.contexts.tagger.model(Utterances(examples.replies, rows, rows))
        chat.model(some_examples(chat))
        vectors = chat.contexts.sentences.vectors(tf.constant(["Tea?", "No."]))
        untrained_ranking(chat.contexts).model(RankExamples(tf.stack([vectors] * 3, 1), vectors))
        index = AnswerIndex(2, vectors.shape[1], 1)
        index.questions.assign(vectors)
        index(vectors)
        tiny_generator()  # a decoder is called whole only as a model is built
    return calls


def test_every_layer_is_callable_and_its_config_round_trips(monkeypatch):
    calls = first_calls(monkeypatch)
    assert set(calls) == our_classes()
    for kind, (layer, args, kwargs) in calls.items():
        config = json.loads(json.dumps(keras.saving.serialize_keras_object(layer)))
        twin = keras.saving.deserialize_keras_object(config)
        assert json.loads(json.dumps(keras.saving.serialize_keras_object(twin))) == config, kind
        twin.set_weights(layer.get_weights())
        pairs = (tf.nest.flatten(each(*args, **kwargs)) for each in (twin, layer))
        for ours, expected in zip(*pairs, strict=True):
            np.testing.assert_allclose(ours, expected, atol=1e-6, err_msg=str(kind))


def test_weights_that_share_a_path_are_saved_apart():
    twins = keras.Sequential([keras.Input([2]), keras.layers.Dense(2, name="same")])
    twins.other = keras.layers.Dense(2, name="same")
    with keras.name_scope(twins.name):
        twins.other.build((None, 2))
    twins = type("Twins", (), {"weights": twins.layers[0].weights + twins.other.weights})
    assert len({weight.path for weight in twins.weights}) == 2
    assert list(map(id, named_weights(twins).values())) == list(map(id, twins.weights))


@pytest.fixture
def own_bot(plus_dir):
    """A bot whose weights a test may change."""
    return seq2seq_ctx.load(plus_dir / "folder")


def test_models_have_a_summary_and_train_on_from_a_keras_file(own_bot, tmp_path, capsys):
    acts = own_bot.act_batches(["Tea?", "No."], own_bot.acts[:2])
    for model, data in ((own_bot.model, own_bot.batches(TALKS)), (own_bot.classifier, acts)):
        model.summary()
        assert f"Total params: {model.count_params():,}" in capsys.readouterr().out
        model.save(tmp_path / "model.keras")
        inputs, *_ = next(iter(data))
        loaded = keras.saving.load_model(tmp_path / "model.keras")
        np.testing.assert_allclose(loaded(inputs), model(inputs), atol=1e-4)
        loaded.compile("adam", keras.losses.CategoricalCrossentropy(from_logits=True))
        first, *_, last = loaded.fit(data, epochs=5, verbose=0, shuffle=False).history["loss"]
        assert last < first


def test_fit_changes_what_the_bot_says(own_bot):
    prompt, reply = TALKS[0]
    before = own_bot.score(prompt, reply)
    own_bot.model.compile(keras.optimizers.Adam(0.01))
    own_bot.model.fit(own_bot.batches(TALKS), epochs=30, verbose=0, shuffle=False)
    assert own_bot.score(prompt, reply) > before / 4
    assert own_bot.reply(prompt, "greedy").text == reply

    (other, *_) = set(own_bot.acts) - {own_bot.tag(prompt)[0].act}
    loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    own_bot.classifier.compile(keras.optimizers.Adam(0.01), loss)
    own_bot.classifier.fit(
        own_bot.act_batches([prompt], [other]), epochs=40, verbose=0, shuffle=False
    )
    assert own_bot.tag_conversation([prompt])[0].act == other


def test_context_vectors_are_the_layer_that_the_acts_are_read_from(bot, exported):
    texts = ["Do you like films?", "Goodbye."]
    vectors, acts = bot.context_vectors(texts), bot.classifier.acts
    expected = [list(tag.probabilities.values()) for tag in bot.tag(texts)]
    logits = vectors @ acts.kernel.numpy() + acts.bias.numpy()
    np.testing.assert_allclose(tf.nn.softmax(logits), expected, atol=1e-5)
    np.testing.assert_allclose(exported.context_vectors(texts), vectors, atol=1e-4)
    with pytest.raises(ModelError, match="An export holds no Keras model"):
        exported.model.summary()


def test_batches_with_nothing_to_learn_are_refused(bot):
    with pytest.raises(DataError, match="No conversation has two turns"):
        bot.batches([["Hi."]])
    with pytest.raises(DataError, match="no act called 'shout'"):
        bot.act_batches(["Hi."], ["shout"])
