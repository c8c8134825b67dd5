"""A user's text, from its tokens and back."""

import pytest
import tensorflow as tf
from conftest import INPUTS
from hypothesis import example, given, settings, strategies

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.decoding.constraints import Constraints, Said
from seq2seq_ctx.examples import END, UNKNOWN
from seq2seq_ctx.text.exact import ExactVocabulary, learn_tokens


def learned(texts):
    return ExactVocabulary(learn_tokens([tf.constant(texts)], 1000))


def ids_of(vocabulary, text):
    return vocabulary.encode(vocabulary.tokens(tf.constant([text]))).values


@pytest.fixture(scope="module")
def vocabulary():
    return learned((INPUTS / "faq_text.csv").read_text("utf-8").splitlines())


@settings(max_examples=200)
@given(strategies.text() | strategies.text(" 'st01<x>İ\u00a0\n梅", max_size=80))
@example("<0x41> https://a.example/?q=1 m² :) 👩🏽‍🌾 \0" + "long" * 50)
def test_tokenising_and_detokenising_is_the_identity(vocabulary, text):
    ids = ids_of(vocabulary, text)
    assert UNKNOWN not in ids
    assert vocabulary.to_text(ids[None, None]).numpy()[0, 0].decode() == text


def test_unspaced_script_gets_units_that_recur():
    vocabulary = learned((INPUTS / "chinese.txt").read_text("utf-8").split())
    tokens = [x.decode() for x in vocabulary.tokens(tf.constant(["你去商店吗？"])).values.numpy()]
    assert "".join(tokens) == " 你去商店吗？"
    assert "商店" in tokens


def test_name_or_grouped_number_is_copied_as_one(vocabulary):
    units = vocabulary.copyable(tf.constant(["Zanele 1111 1111 1111-11 梅屋"])).values.numpy()
    assert [unit.decode() for unit in units] == [" Zanele", " 1111 1111 1111-11", " ", "梅", "屋"]


def test_word_must_come_in_three_turns_to_be_stored():
    turns = ["I am Zanele.", "Zanele, Zanele, Zanele!", "Tea?", "Tea.", "Tea!"]
    stored = {word.spelling for word in learned(turns).words}
    assert " Tea" in stored
    assert not [spelling for spelling in stored if "anel" in spelling]


def is_allowed(vocabulary, decoding, text):
    """Whether search's rules let each token of the text follow those before it."""
    rules, ids = Constraints(decoding, vocabulary), [*ids_of(vocabulary, text).numpy(), END]
    said = Said(*map(tf.constant, ([[END]], [[""]], [[False]], [False])))
    for place, token in enumerate(ids):
        rule = rules.adjustments(tf.constant([ids[:place]], tf.int32), said)
        banned = rule.apply(tf.zeros([1, vocabulary.size]), 0)[0, token] < 0
        if banned or rule.veto(tf.constant([[token]]))[0, 0]:
            return False
    return True


def test_repeated_digits_may_be_written_but_not_repeated_words(vocabulary):
    assert is_allowed(vocabulary, Decoding(), "0000 0000 0000 0000, 11-11-11-11")
    assert not is_allowed(vocabulary, Decoding(), "It is so, It is so, It is so")


def test_block_list_waits_for_the_end_of_a_word(vocabulary):
    decoding = Decoding(blocked_words=("plu", "kiwi"))
    assert is_allowed(vocabulary, decoding, "a plural, spice, Pakistan")
    assert not any(is_allowed(vocabulary, decoding, x) for x in ("a kiwi", "Kiwi, no", "kiwi too"))
