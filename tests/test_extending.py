import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import ROOT, tiny_flags
from keras import ops

import seq2seq_ctx
from seq2seq_ctx.errors import ConfigError, ModelError
from seq2seq_ctx.layers import ContextEncoder, Encoded, Encoder


def documented_programs():
    text = (ROOT / "docs" / "extending.md").read_text("utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.mark.slow
def test_documented_transformer_trains_reloads_replies_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tour, program = documented_programs()
    exec(program, names := {"__name__": "example"})
    assert names["summary"]["dev_perplexity"] < 3
    bot, dialogues = names["bot"], [["I am hungry."], ["Hi.", "Hello.", "How are you?"]]
    assert isinstance(bot.model.decoder, names["TransformerDecoder"])
    replies = bot.reply_batch(dialogues, "paper_beam")
    texts = [reply.text for reply in replies]
    assert [reply.score for reply in replies] == pytest.approx(
        bot.score_batch(dialogues, texts), abs=1e-3
    )
    exported = seq2seq_ctx.load("serving/transformer").reply_batch(dialogues, "paper_beam")
    assert [reply.text for reply in exported] == texts
    with pytest.raises(ModelError, match="custom_objects={'TransformerDecoder'"):
        seq2seq_ctx.load("runs/transformer")

    exec(tour.replace('seq2seq_ctx.load("runs/css")', "bot"), names)
    assert (tmp_path / "reply.keras").exists()


class WordsAlone(Encoder):
    def __init__(self, width, **kwargs):
        super().__init__(**kwargs)
        self.dense, self.norm = keras.layers.Dense(width), keras.layers.BatchNormalization()

    def call(self, embedded, lengths, dropout=None):
        states = self.norm(self.dense(embedded))
        return Encoded(states, states, (states[:, 0],))


class Length(ContextEncoder):
    """A turn's bytes, times a random weight."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.scale = self.add_weight((1,), "random_normal")

    def featurize(self, texts):
        return tf.strings.length(texts)

    def call(self, lengths):
        return ops.cast(lengths, "float32")[:, None] * self.scale


def test_own_encoders_and_objective_are_used_kept_and_checked(tmp_path, classifier_dir):
    def unlikely(model, examples, dropout):
        return ops.sum(model(examples, dropout=dropout))

    length = Length()
    flags = tiny_flags(output_dir=tmp_path, context_model=classifier_dir, eval_every_n_steps=5)
    parts = {"encoder": WordsAlone(6), "context_encoders": [length], "objective": unlikely}
    first, last = seq2seq_ctx.train(train_steps=10, **flags, **parts)["curve"]
    assert last["dev_loss"] > first["dev_loss"]
    with pytest.raises(ConfigError, match="holds another model: its own parts"):
        seq2seq_ctx.train(train_steps=11, **flags, **parts | {"encoder": WordsAlone(7)})
    with pytest.raises(ConfigError, match="must be an instance of a subclass of .*Decoder"):
        seq2seq_ctx.train(**flags, decoder=keras.layers.LSTM(3))

    bot = seq2seq_ctx.load(tmp_path, custom_objects={"WordsAlone": WordsAlone, "Length": Length})
    assert bot.model.encoder.norm.moving_mean.numpy().all()  # which only training moves
    vectors = bot.context_vectors(["Hi.", "Hello."])
    np.testing.assert_allclose(vectors[:, 16:], [[3], [6]] * length.scale.numpy(), rtol=1e-6)
    # These differ in nothing that the classifier or the encoder reads.
    assert bot.score("Hello !", "Hi.") != bot.score("Hello!", "Hi.")
