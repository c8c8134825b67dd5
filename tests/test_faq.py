"""Approved answers. benchmarks/faq.py measures them with a real encoder."""

import csv
import json

import numpy as np
import pytest
import tensorflow as tf
from checkpoints import added, tokenizer_of
from conftest import INPUTS, make_faq, tiny_config
from hypothesis import given, settings, strategies

import seq2seq_ctx
from seq2seq_ctx.cli.main import main
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.models.answers import AnswerIndex
from seq2seq_ctx.text.unigrams import Unigrams
from seq2seq_ctx.training.job import train

ROWS = list(csv.reader((INPUTS / "faq_text.csv").read_text("utf-8").splitlines()))[1:]


def test_confidence_is_an_answers_share_of_a_kernel_ridge_regression():
    draws, answers = np.random.default_rng(0), np.array([0, 1, 2, 0, 1, 2, 2])
    vectors = draws.normal(1, 1, (8, 5)).astype("float32")
    *stored, asked = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    index, stored = AnswerIndex(7, 5, 1), np.array(stored)
    index.questions.assign(stored)
    index.answers.assign(answers)
    among, towards = np.exp(2 * (stored @ stored.T - 1)), np.exp(2 * (stored @ asked - 1))
    expected = (towards @ np.linalg.inv(among + 0.1 * np.eye(7)) @ np.eye(3)[answers]).clip(0)
    (chosen,), (confidences,) = (x.numpy() for x in index(asked[None]))
    np.testing.assert_allclose(confidences[:3], expected[chosen[:3]], atol=1e-4)
    assert chosen[0] == expected.argmax()
    assert sorted(chosen[:3]) == [0, 1, 2]
    assert set(confidences[3:]) == {-1}


@pytest.mark.parametrize("kind", ["folder", "export"])
def test_answers_come_back_as_written_or_are_declined(faq_export, kind):
    bot = seq2seq_ctx.load(faq_export.with_name(kind))
    replies = bot.reply_batch([["Hi.", "Hello.", question] for question, _ in ROWS], "greedy")
    assert [(x.text, x.answered, x.score) for x in replies] == [(a, True, 1) for _, a in ROWS]
    assert len({text for text, _ in replies[0].nbest}) == 5
    declined = bot.reply_batch([["Do you sell guns?"], [""], ["วันนี้อากาศเป็นอย่างไร"]])
    assert [(x.text, x.answered) for x in declined] == [("Ask Nela.", False)] * 3
    assert bot.reply("商店开门了吗").text == "开了，欢迎光临！你要什么？"


def test_running_again_takes_in_an_edit_but_spares_another_kind_of_model(tmp_path, classifier_dir):
    for answer in ("No.", "Yes:\n\tin August."):
        (tmp_path / "faq.csv").write_text(f'question,answer\nAny plums?,"{answer}"\n')
        make_faq(tmp_path / "run", tmp_path / "faq.csv")
    assert seq2seq_ctx.load(tmp_path / "run").reply("Any plums?").text == answer
    with pytest.raises(ConfigError, match="holds another model"):
        make_faq(classifier_dir)
    with pytest.raises(ConfigError, match="holds another model"):
        train(tiny_config(output_dir=tmp_path / "run"))


@pytest.mark.slow
def test_reply_model_makes_small_talk_that_is_marked_as_not_answered(tmp_path, model_dir, bot):
    make_faq(tmp_path / "run", small_talk=model_dir, model_params={"faq.threshold": 0.99})
    seq2seq_ctx.export(tmp_path / "run", tmp_path / "export")
    replies = seq2seq_ctx.load(tmp_path / "export").reply_batch([[ROWS[0][0]], ["I am hungry."]])
    expected = [(ROWS[0][1], True), (bot.reply("I am hungry.").text, False)]
    assert [(reply.text, reply.answered) for reply in replies] == expected


def test_evaluation_counts_right_wrong_and_declined(faq_export, tmp_path, capsys):
    rows = [ROWS[0], ROWS[2], (ROWS[4][0], "Yes, to 9 lands."), ("Do you sell guns?", "No.")]
    with open(tmp_path / "test.csv", "w", encoding="utf-8") as file:
        csv.writer(file).writerows([("question", "answer"), *rows])
    flags = [
        f"--model_dir={faq_export.with_name('folder')}",
        f"--dialogues={tmp_path / 'test.csv'}",
    ]
    assert main(["evaluate", *flags, f"--output_dir={tmp_path}", f"--data_dir={tmp_path}"]) == 0
    found = json.loads((tmp_path / "report.json").read_text())["models"]["folder"]["correctness"]
    expected = {
        "right": 0.5,
        "wrong": 0.25,
        "declined": 0.25,
        "numbers_right": 2 / 3,
        "links_right": 1,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["trade_off"][0]["declined"] == 0.25
    assert "true: Yes, to 9 lands.\n    given: No." in capsys.readouterr().out


@pytest.fixture(scope="module")
def unigrams(tmp_path_factory):
    """Ours, and the tokenizers library's."""
    draws, special = np.random.default_rng(0), ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = {"".join(draws.choice(list("▁abж梅"), size)) for size in [1] * 30 + [2, 3, 4] * 20}
    vocab = [[x, 0.0] for x in special] + [[x, -draws.uniform(1, 9)] for x in sorted(pieces)]
    steps = [
        {"type": "WhitespaceSplit"},
        {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True},
    ]
    description = {
        "version": "1.0",
        "added_tokens": added(special),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"type": "Unigram", "unk_id": 3, "vocab": vocab},
    }
    (folder := tmp_path_factory.mktemp("unigram")).joinpath("tokenizer.json").write_text(
        json.dumps(description)
    )
    return tf.function(
        Unigrams(description).__call__, [tf.TensorSpec([None], tf.string)], autograph=False
    ), tokenizer_of(folder)


@settings(max_examples=100)
@given(strategies.lists(strategies.text("abж梅x  ", max_size=25), min_size=1, max_size=3))
def test_multilingual_tokens_are_those_of_the_tokenizers_library(unigrams, texts):
    ours, theirs = unigrams
    found = [row[1 : length - 1].numpy().tolist() for row, length in zip(*ours(texts), strict=True)]
    assert found == [list(theirs.encode(text).ids) for text in texts]
