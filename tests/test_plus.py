"""Copying, steering and tagging in conversation, on a corpus where each is the only way to win."""

import random

import pytest

import seq2seq_ctx
from seq2seq_ctx.errors import ConfigError

INTRODUCED = ["My name is Zanele.", "Hello.", "Who am I?"]
TEA = ["7!", "Tea is ready."]


@pytest.fixture(scope="module", params=["folder", "export"])
def plus(request, plus_dir):
    return seq2seq_ctx.load(plus_dir / request.param, "greedy")


def test_word_outside_the_vocabulary_is_copied_as_it_was_written(plus):
    reply = plus.reply(INTRODUCED)
    assert reply.text == "You are Zanele."
    assert reply.score == pytest.approx(plus.score(INTRODUCED, reply.text), abs=1e-3)


def test_batch_mates_do_not_change_what_is_copied(plus):
    names = random.Random(0).sample(["Åsa", "Чехов", "McCoy", "Oyelaran"], 4)
    dialogues = [[f"My name is {name}.", *INTRODUCED[1:]] for name in names]
    assert [r.text for r in plus.reply_batch(dialogues)] == [f"You are {n}." for n in names]


@pytest.mark.parametrize(
    ("words", "params"), [("Bullshit", {}), ("Zanele", {"inference.blocked_words": ["zanele"]})]
)
def test_blocked_word_is_not_copied(plus_dir, words, params):
    bot = seq2seq_ctx.load(plus_dir / "folder", "greedy", params)
    assert words not in bot.reply([f"My name is {words}.", *INTRODUCED[1:]]).text


def test_word_past_the_limit_on_a_token_is_not_copied(plus):
    longest, longer = ([f"My name is {'Z' * n}.", *INTRODUCED[1:]] for n in (1000, 1001))
    assert plus.reply(longest).text == f"You are {'Z' * 1000}."
    assert not set("Z<") & set(plus.reply(longer).text)


def test_reply_has_the_act_asked_for(plus):
    replies = [plus.reply(TEA, act=act) for act in ("question", "rejection", "opinion")]
    assert [(reply.text, reply.act) for reply in replies] == [
        ("Is it hot?", "question"),
        ("No, never.", "reject"),
        ("I think so too.", "opinionated"),
    ]


@pytest.mark.parametrize("act", ["question", "rejection", "opinion"])
def test_paper_beam_answers_with_the_last_of_its_beams_that_has_the_act(plus, act):
    for turns in (TEA, INTRODUCED):
        reply = plus.reply(turns, "paper_beam", act=act)
        beams = [text for text, _ in reply.nbest]
        wanted = plus.reply(TEA, act=act).act
        right = [t for t, tag in zip(beams, plus.tag(beams), strict=True) if tag.act == wanted]
        assert reply.text == (right or beams)[-1]


def test_act_that_cannot_be_had_is_an_error(plus, bot):
    with pytest.raises(ConfigError, match="no act called 'shout'"):
        plus.reply("Hi.", act="shout")
    with pytest.raises(ConfigError, match="steering.enabled"):
        bot.reply("Hi.", act="question")


def test_yeah_is_tagged_by_what_it_follows(plus):
    tagged = plus.tag_conversations([[*TEA, "Is it hot?", "Yeah."], [*TEA, "Yeah."]])
    assert [tags[-1].act for tags in tagged] == ["accept", "backchannel"]
