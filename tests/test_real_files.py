"""Conversations as people really have them. The files in inputs/ are model-written."""

import datetime
import json
import shlex

import pyarrow
import pytest
from conftest import INPUTS
from pyarrow import parquet

from seq2seq_ctx.corpora import own
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.errors import ConfigError, DataError

PLUMS, BIKE = "Do you sell plums? | Only in August.", "Is the bike fixed? | Since Monday."
KEY, CHESS = "Who has the key? | Oskar has it.", "Chess tonight? | Yes, at eight."
MARKET = "Are you at the market? | Yes, what do we need?"


def conversations(path, **options):
    found = own.read_conversations(str(path), ReadOptions(**options), Dropped())
    return [part for each in found for part in own.trainable(each, Dropped())]


def texts(path, **options):
    return [" | ".join(each.turns) for each in conversations(path, **options)]


def replies(path, **options):
    """The turns that are learned."""
    rows = (zip(x.turns[1:], x.learned[1:], strict=True) for x in conversations(path, **options))
    return [turn for row in rows for turn, learned in row if learned]


def saved(folder, name, content):
    text = content if isinstance(content, str) else json.dumps(content)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


RIGHT = {
    "whatsapp.txt": [f"{MARKET} | Two things: plums and rye bread | Got them.", BIKE],
    "messenger": [f"{MARKET} | Plums, from the café stall 😀", f"{BIKE} | Très bien!"],
    "discord": [BIKE, CHESS],
    "slack.json": [CHESS, BIKE],
    "telegram.json": ["Where is the recipe? | It is in the green folder.", BIKE],
    "tweets.csv": [PLUMS, BIKE],
    "same_speaker.csv": ["Chess tonight? | haha yes, at eight", f"Hello? {BIKE}"],
    "speaker_prefix.txt": [PLUMS, BIKE],
    "script.csv": [PLUMS, BIKE],
    "system_role.csv": [PLUMS, BIKE],
    "system_speaker.jsonl": [f"{each} | Thank you. | Any time." for each in (PLUMS, BIKE)],
    "multiwoz.json": [PLUMS, BIKE],
    "alpaca.csv": [
        "Translate into French. Good morning | Bonjour",
        PLUMS,
        "Give the opposite. cold | hot",
    ],
    "alpaca.json": [PLUMS, BIKE],
    "context_instruction.csv": [PLUMS, KEY],
    "context_response.csv": [f"Good morning. | {PLUMS}", f"Hello, Tovi. | {BIKE}"],
    "empathetic.csv": [
        "Guess what, the bike works. | Well done, Nela!",
        "Oh, the plums are gone. | Sorry, try pears.",
    ],
    "faq_plural.csv": [PLUMS, BIKE],
    "two_labels.csv": [PLUMS, BIKE],
    "title.csv": ["Hi | Hello"],
    "tab_pairs.txt": [PLUMS, BIKE, CHESS, KEY],
    "parlai.txt": [f"{PLUMS} | And pears? | All year.", BIKE],
    "deepqa.txt": [PLUMS, BIKE],
    "one_chat.txt": [f"Good morning. | Morning, Nela. | {PLUMS} | And pears? | All year."],
    "chatterbot.yml": ["Do you sell plums? | No", "How many stalls are there? | 12"],
    "intents.json": [PLUMS, "Any plums? | Only in August.", KEY],
    "talk.vtt": [PLUMS, BIKE],
}


@pytest.mark.parametrize("name", RIGHT)
def test_sample_is_read_right_and_what_was_understood_reads_back(tmp_path, name):
    assert texts(INPUTS / name) == RIGHT[name]
    lines = "".join(own.as_json_lines(str(INPUTS / name), ReadOptions()))
    again = saved(tmp_path, "again.jsonl", lines)
    assert "".join(own.as_json_lines(str(again), ReadOptions())) == lines


@pytest.mark.parametrize(
    "stamp",
    [
        "{m}/{d}/24, 9:0{n}\u202fAM - ",
        "[{d:02}.{m:02}.24, 09:0{n}:11] ",
        "{d:02}/{m:02}/2024 09:0{n} - ",
        "{d}/{m}/24, 9:0{n} a. m. - ",
        "[2024/{m}/{d} 上午9:0{n}:00] ",
        "[9:0{n} AM, {m}/{d}/2024] ",
        "2024-{m:02}-{d:02} 09.0{n} - ",
    ],
)
def test_whatsapp_in_any_locale(tmp_path, stamp):
    said = ["Nela: \u200eMessages are encrypted.", "Nela: Tea?", "Tovi: <Medien ausgeschlossen>"]
    said += ["Tovi: Yes: now. <This message was edited>", 'Tovi changed the subject to "A: b"']
    lines = [stamp.format(m=3, d=4, n=n) + text for n, text in enumerate(said)]
    lines += [stamp.format(m=3, d=9, n=1) + text for text in ("Nela: Hi", "+1 555 0142: Hello")]
    path = saved(tmp_path, "chat.txt", "\n".join(lines))
    assert texts(path) == ["Tea? | Yes: now.", "Hi | Hello"]


def test_midnight_is_no_gap_when_the_day_comes_first(tmp_path):
    lines = "03/04/2024, 23:59 - Nela: Tea?\n04/04/2024, 00:01 - Tovi: Yes."
    assert texts(saved(tmp_path, "chat.txt", lines)) == ["Tea? | Yes."]


USER, BOT = ({"role": role, "content": text} for role, text in [("user", "U"), ("assistant", "A")])
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
PARTS = [{"type": "image", "text": None}, {"type": "text", "text": "U"}]
TREE = {"0": {"message": None, "parent": None}} | {
    str(n): {"message": {"author": {"role": role}, "content": {"parts": [text]}}, "parent": parent}
    for n, (parent, role, text) in enumerate(
        [("0", "user", "U"), ("1", "assistant", "A"), ("1", "assistant", "Retried")], start=1
    )
}
SLACK = {"type": "message", "user": "U1", "ts": "1710406920.1"}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "chat_id,turn,text\n1,2.0,B\n1,,C\n1,1.0,A\n", ["A | B | C"]),
        ("a.csv", "conversation_id,turn_id,prompt,reply\n7,2,C,D\n7,1,A,B\n", ["A | B | C | D"]),
        ("a.csv", "id,speaker,text\n1,X,A\n1,Y,B\n2,Y,C\n2,X,D\n", ["A | B", "C | D"]),
        ("a.csv", "id,speaker,text\n1,X,A\n2,Y,B\n3,X,C\n", ["A | B | C"]),
        (
            "a.csv",
            "time,from,text\n2024-03-04 09:02,Y,B\n2024-03-04 09:02,X,A\n2024-03-04 09:01,Y,Z\n",
            ["Z | A | B"],
        ),
        (
            "a.csv",
            "season,episode,name,line\n1,1,X,A\n1,1,Y,B\n2,1,X,C\n2,1,Y,D",
            ["A | B", "C | D"],
        ),
        ("a.csv", "line,character,dialogue\n1,X,A\n2,Y,B\n", ["A | B"]),
        ("a.csv", "dialogue,character,line\n1,X,A\n1,Y,B\n", ["A | B"]),
        ("a.csv", "speaker,target,text\nX,Y,A\nY,X,B\n", ["A | B"]),
        ("a.jsonl", {"turns": [{"user": "A", "system": "B"}] * 2}, ["A | B | A | B"]),
        ("a.json", [{"current_node": "3", "mapping": TREE}], ["U | Retried"]),
        ("a.csv", "instruction,input,output,text,tag,class\nA,,B,junk\n", ["A | B"]),
        (
            "a.csv",
            "Any plums?,No.\nWho wrote this?,author\n",
            ["Any plums? | No.", "Who wrote this? | author"],
        ),
        ("a.csv", 'messages\n"[{""content"": ""A""}, {""content"": ""B""}]"\n', ["A | B"]),
        (
            "a.tsv",
            'prompt\treply\n"Hi" he said\t"No\nWhy?\t5"\n',
            ['"Hi" he said | "No', 'Why? | 5"'],
        ),
        (
            "a.txt",
            "Q: Tea?\nA: Yes,\nplease.\nQ: Milk?\nA: No.",
            ["Tea? | Yes, please. | Milk? | No."],
        ),
        ("a.txt", 'Saved today, by me\n"hi"\t"hello"\ntea\tyes', ["hi | hello", "tea | yes"]),
        ("a.txt", "A\tB\tC\nD\tE", ["A | B | C", "D | E"]),
        ("a.txt", "Nela: Tea?\n\nTovi: Yes.\n\nNela: Good.", ["Tea? | Yes. | Good."]),
        (
            "a.txt",
            "Note: it is late.\nIs it?\nYes: very.",
            ["Note: it is late. | Is it? | Yes: very."],
        ),
        (
            "a.vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Nela>Tea?\n\n00:05.000 --> 00:06.000\n"
            "<v Nela>Now?</v> <v Tovi>Yes &amp; no.",
            ["Tea? Now? | Yes & no."],
        ),
        ("a.json", {"data": [{"question": "Price?", "answer": 12}]}, ["Price? | 12"]),
        ("a.json", {"x.json": {"log": [{"text": "A"}, {"text": "B"}]}}, ["A | B"]),
        (
            "a.jsonl",
            {"messages": [USER | {"content": PARTS}, CALL, {"role": "tool", "content": "T"}, BOT]},
            ["U | A"],
        ),
        (
            "a.jsonl",
            {"prompt": [{"role": "system", "content": "S"}, USER], "completion": [BOT]},
            ["U | A"],
        ),
        (
            "a.jsonl",
            {"instruction": "C", "output": "D", "history": [["A", "B"]]},
            ["A | B | C | D"],
        ),
        (
            "a.json",
            [
                SLACK | {"subtype": "channel_join", "text": "joined"},
                SLACK | {"text": "Link?"},
                SLACK | {"user": "U2", "text": "<https://a.example|here> &amp; so"},
            ],
            ["Link? | https://a.example & so"],
        ),
    ],
)
def test_other_files_of_those_kinds(tmp_path, name, content, expected):
    assert texts(saved(tmp_path, name, content)) == expected


def test_parquet_holds_rows_or_lists(tmp_path):
    times = [datetime.datetime(2024, 3, day, 9, minute) for day in (4, 9) for minute in (2, 1)]
    rows = {"author": list("XYXY"), "text": list("BADC"), "photo": [b"\xff"] * 4}
    rows["created_at"] = pyarrow.array(times, pyarrow.timestamp("ns"))
    parquet.write_table(pyarrow.table(rows), tmp_path / "a.parquet")
    parquet.write_table(pyarrow.table({"messages": [[USER, BOT]]}), tmp_path / "b.parquet")
    assert texts(tmp_path) == ["A | B", "C | D", "U | A"]
    with pytest.raises(DataError, match="c.parquet cannot be read as Parquet"):
        texts(saved(tmp_path, "c.parquet", "no"))


def test_file_about_something_else_is_reported_in_a_folder(tmp_path):
    saved(tmp_path, "users.json", [{"id": "U1", "name": "nela"}])
    saved(tmp_path, "day.json", [USER, BOT])
    assert (
        len(list(own.read_conversations(str(tmp_path), ReadOptions(), dropped := Dropped()))) == 1
    )
    assert dropped.counts == {"files in which no conversation was found": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Nr,Die Frage,Antwort\n1,Tee?,Ja.\n"),
        ("a.csv", "question,prompt,reply\nTee?,x,Ja.\n"),
        ("a.jsonl", {"Frage": "Tee?", "Antwort": "Ja."}),
    ],
)
def test_unclear_header_shows_a_flag_that_works(tmp_path, name, content):
    path = saved(tmp_path, name, content)
    with pytest.raises(DataError, match="--columns") as refusal:
        texts(path)
    flag = shlex.split(str(refusal.value).partition("--columns")[2])[0]
    assert texts(path, columns=flag) == ["Tee? | Ja."]


def test_columns_may_be_numbered_and_a_mistake_in_them_is_named(tmp_path):
    path = saved(tmp_path, "a.csv", "x,hi,hello\ny,tea,yes\n")
    assert texts(path, columns="prompt=2,reply=3") == ["hi | hello", "tea | yes"]
    with pytest.raises(DataError, match="speaker=Who, but nothing is called so"):
        texts(INPUTS / "script.csv", columns="speaker=Who")
    with pytest.raises(ConfigError, match="The roles are"):
        texts(path, columns="promt=2")


def test_only_the_bots_side_is_learned(tmp_path):
    answers = ["Only in August.", "Since Monday."]
    for name in ("tweets.csv", "system_role.csv", "multiwoz.json", "context_response.csv"):
        assert replies(INPUTS / name) == answers, name
    assert replies(INPUTS / "system_speaker.jsonl")[:2] == ["Only in August.", "Any time."]
    assert replies(INPUTS / "parlai.txt") == ["Only in August.", "All year.", "Since Monday."]
    weighed = {"messages": [USER, BOT | {"weight": 0}, USER, BOT | {"content": "B"}]}
    assert replies(saved(tmp_path, "a.jsonl", weighed)) == ["B"]
    roles = "speaker,role,text\nTovi,customer,A\nNela,agent,B\nTovi,customer,C"
    assert replies(saved(tmp_path, "a.csv", roles)) == ["B"]
    people = "Nela: A\nAgent Smith: B\nNela: C"
    assert replies(saved(tmp_path, "a.txt", people)) == ["B", "C"]


def test_pair_table_gets_a_reply_for_each_row_with_its_history(tmp_path):
    path = saved(tmp_path, "a.csv", "conversation_id,prompt,reply\n1,A,B\n1,C,\n2,D,E\n")
    found = own.read_and_report(str(path), ReadOptions(purpose="reply"))
    assert [turns for each in found for turns in each.asked] == [["A"], ["A", "B", "C"], ["D"]]


def test_a_side_can_be_chosen():
    assert replies(INPUTS / "whatsapp.txt", speak_as="tovi marsh") == [
        "Yes, what do we need?",
        "Got them.",
    ]
    assert replies(INPUTS / "system_speaker.jsonl", speak_as="USER") == ["Thank you."] * 2
