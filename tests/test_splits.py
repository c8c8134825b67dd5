"""What is held out of a user's conversations, and what is kept from the model."""

import json
import re

import pytest
from hypothesis import given, strategies

from seq2seq_ctx.corpora import private
from seq2seq_ctx.corpora.dialogue import SPLITS
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.store import open_store
from seq2seq_ctx.errors import DataError


def stored(folder, name="a.jsonl", options=None, **splits):
    for split, content in splits.items():
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (folder / f"{split}{name}").write_text(text)
    patterns = {split: str(folder / f"{split}{name}") for split in splits}
    return open_store(patterns, options or ReadOptions(), folder / "cache")


def read(store, split, draw=None):
    return [x.turns for x in store.read(split, range(store.facts[split]["size"]), draw)]


def talk(number):
    return ["Hi.", "Hello.", *(f"Turn {turn} of talk {number}." for turn in range(6))]


TALKS = [talk(number) for number in range(600)]
ROWS = (f"{n},{t},{x[t]},{x[t + 1]}" for t in (0, 2, 4, 6) for n, x in enumerate(TALKS))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv", "\n".join(["conversation_id,turn_id,prompt,reply", *ROWS])),
        ("growing.jsonl", [x[:end] for x in TALKS for end in (2, 4, 6, 8)]),
        ("sliding.jsonl", [x[start : start + 3] for x in TALKS for start in range(1, 6)]),
        ("copies.jsonl", TALKS + [[turn.upper() for turn in x] for x in TALKS]),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_one_conversation_never_lands_on_two_sides(tmp_path, name, content):
    store = stored(tmp_path, name, train=content)
    train, dev, test = (set(re.findall(r"(?i)talk (\d+)", str(read(store, x)))) for x in SPLITS)
    assert len(train) + len(dev) + len(test) == len(train | dev | test) == 600
    assert 28 <= len(dev) == len(test) <= 30


def test_small_corpus_is_learned_in_full_and_an_edit_is_seen(tmp_path):
    for talks in (TALKS[:150], TALKS[:1]):
        store = stored(tmp_path, train=talks)
        assert (read(store, "train"), read(store, "test")) == (talks, [])
        assert not store.facts["dev_is_held_out"]


def test_pair_that_comes_often_is_never_held_out(tmp_path):
    often = [[f"Plums {number}?", "No."] for number in range(200)]
    train = read(stored(tmp_path, train=TALKS + often * 3), "train")
    assert all(pair in train for pair in often)


def test_splits_can_be_given_and_are_then_kept_out_of_train(tmp_path):
    store = stored(tmp_path, train=TALKS[:5], dev=[talk(0)], test=[talk(9)])
    assert [read(store, split) for split in SPLITS] == [TALKS[1:5], [talk(0)], [talk(9)]]
    assert "also held out: 1" in store.facts["dropped"][0]


def test_speaker_who_is_not_there_is_refused_with_those_who_are(tmp_path):
    with pytest.raises(DataError, match="--speak_as is Nel, but the speakers are Nela, Tovi"):
        stored(tmp_path, "a.txt", ReadOptions(speak_as="Nel"), train="Nela: Hi.\nTovi: Yes.")


def test_rare_value_has_one_look_alike_and_a_common_one_stays(tmp_path):
    told = ["I am Ola.K@plums.org, on 555-0142-77.", "So 555 0142 77, ola.k@plums.org?"]
    shop = [[f"Number {n}?", "Call 1-800-555-0199."] for n in range(3)]
    store = stored(tmp_path, train=[told] * 3 + shop)
    (said, echoed), *_ = first = read(store, "train", draw=1)
    email, number = re.fullmatch(r"I am (\w{3}\.\w@\w{5}\.org), on ([\d-]{11})\.", said).groups()
    assert echoed == f"So {number.replace('-', ' ')}, {email}?"
    assert "plums" not in email
    assert number != "555-0142-77"
    assert (first[3:], store.facts["private"]) == (shop, 2)
    assert first == read(store, "train", draw=1) != read(store, "train", draw=2)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("On 2024-03-14 at 9:30, or 14.03.2024, it was $1,250.50 or €1.250.000 in 2019-2020.", []),
        ("We have sizes 8, 10, 12 and 14 at 12345 Mill Road, @nela.", []),
        ("Card 4111 1111 1111 1111, code 042317.", ["4111111111111111", "042317"]),
        (
            "Ring +44 (0)20 7946-0958 or ０３１２３４５６７８",
            ["4402079460958", "０３１２３４５６７８"],
        ),
        ("邮箱是nela+x@mail.example.org。", ["nelaxmailexample"]),
    ],
)
def test_what_counts_as_private(text, found):
    assert private.values([text]) == set(found)


@given(strategies.text("12 -.@aéİ²/(", max_size=40))
def test_look_alike_keeps_the_shape_of_any_text(text):
    (shown,) = private.disguised([text], set(), "seed")
    assert re.sub(r"\w", "x", shown) == re.sub(r"\w", "x", text)
