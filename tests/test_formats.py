"""Each sample in formats/ was written in its format by a release, which also gave these figures.

Never redo one.
"""

import json
import shutil

import numpy as np
import pytest
from conftest import ROOT

import seq2seq_ctx
from seq2seq_ctx.errors import ModelError

FORMATS = ROOT / "tests" / "formats"
TURNS = ["Hello!", "I am Zanele."]
NAMED = ["My name is N3.", "Hello.", "Who am I?"]


def near(figure):
    return pytest.approx(figure, abs=1e-3)


def unpacked(name, folder):
    shutil.unpack_archive(FORMATS / f"{name}.tar.xz", folder)
    return folder / name


def test_format_1_folder_and_its_export(tmp_path):
    for path in (FORMATS / "folder_1", unpacked("export_1", tmp_path)):
        bot = seq2seq_ctx.load(path)
        score = bot.score(["Hello!", "I am hungry."], "Then it is a good time to eat.")
        assert score == near(-35.6644)
        (tag,) = bot.tag(["Do you like it?"])
        assert (tag.act, tag.probability) == ("question", near(0.8129))
        reply = bot.reply(TURNS, "greedy")
        assert (reply.text, reply.score) == (".", near(-3.5451))


def test_format_1_folder_with_copying_steering_and_a_second_context():
    bot = seq2seq_ctx.load(FORMATS / "plus_1")
    assert bot.score(TURNS, "Hello, Zanele.") == near(-12.54)
    reply = bot.reply(TURNS, "greedy", act="question")
    assert (reply.text, reply.score) == ("I Zanele.", near(-5.6238))
    assert [tag.probability for tag in bot.tag_conversation(TURNS)] == near([0.8107, 0.2613])


def test_format_1_checkpoint_trains_on_as_it_did(tmp_path):
    folder = shutil.copytree(FORMATS / "plus_1", tmp_path / "run")
    summary = seq2seq_ctx.train(str(FORMATS / "plus_1.yml"), output_dir=folder, train_steps=90)
    assert summary["dev_loss"] == near(2.5295)


@pytest.mark.parametrize(("name", "loss"), [("momentum_1", 2.0551), ("rmsprop_1", 2.2439)])
def test_format_1_optimiser_state_trains_on_as_it_did(tmp_path, name, loss):
    folder = shutil.copytree(FORMATS / name, tmp_path / "run")
    summary = seq2seq_ctx.train(str(FORMATS / f"{name}.yml"), output_dir=folder, train_steps=10)
    assert summary["act_curve"][-1]["dev_loss"] == near(loss)


def test_format_1_folder_with_another_classifier_than_its_checkpoints_is_refused(tmp_path):
    folder = shutil.copytree(FORMATS / "plus_1", tmp_path / "run")
    with np.load(path := folder / "classifier.weights.npz") as saved:
        arrays = dict(saved) | {"hidden/kernel": -saved["hidden/kernel"]}
    np.savez(path, **arrays)
    with pytest.raises(ModelError, match="another classifier"):
        seq2seq_ctx.load(folder).reply(TURNS)


def test_format_1_folder_of_a_tf_seq2seq_model():
    bot = seq2seq_ctx.load(FORMATS / "nmt_1")
    assert bot.score("3 1 2", "3 1 1") == near(-7.7499)
    assert bot.reply("3 1 2").text == "3 1 2"


def test_format_1_folder_opens_though_it_sets_decoding_that_is_gone(tmp_path):
    folder = shutil.copytree(FORMATS / "folder_1", tmp_path / "run")
    manifest = json.loads((folder / "model.json").read_text())
    manifest["config"] |= {
        f"model_params.inference.{x}": 1 for x in ("topic_weight", "max_length", "min_length")
    }
    (folder / "model.json").write_text(json.dumps(manifest))
    bot = seq2seq_ctx.load(folder)
    assert bot._functions.decoding.max_length == 1


def test_format_2_folder_with_copying_and_steering():
    bot = seq2seq_ctx.load(FORMATS / "plus_2")
    assert bot.score(TURNS, "Hello, Zanele.") == near(-12.5597)
    reply = bot.reply(TURNS, "greedy", act="question")
    assert (reply.text, reply.score) == (".", near(-2.6036))


def test_format_2_folder_of_exact_text(tmp_path):
    reply = seq2seq_ctx.load(unpacked("exact_2", tmp_path)).reply(NAMED, "greedy")
    assert (reply.text, reply.score) == ("You are N3.", near(-0.0873))


@pytest.mark.parametrize("name", ["chat_2", pytest.param("chat_export_1", marks=pytest.mark.slow)])
def test_pretrained_decoder_with_a_ranker(tmp_path, name):
    bot = seq2seq_ctx.load(unpacked(name, tmp_path))
    assert bot.score(NAMED, "You are N3.") == near(-5.8542)
    assert bot.rank(NAMED, ["Yeah.", "You are N3."]) == near([15.7943, 15.0079])


@pytest.mark.parametrize("name", ["faq_2", "faq_export_1"])
def test_faq(tmp_path, name):
    reply = seq2seq_ctx.load(unpacked(name, tmp_path)).reply("What is your ema")
    assert (reply.text, reply.score) == ("Write to nela.brook@example.org please.", near(0.6218))
