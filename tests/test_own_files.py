import csv
import gzip
import io
import json
import zipfile
from xml.sax.saxutils import escape

import pytest
import yaml
from corpus_files import write_folder, write_zip
from hypothesis import given, settings, strategies

from seq2seq_ctx.corpora import own
from seq2seq_ctx.corpora.lines import MAX_LINE, read_lines
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.corpora.prompts import read_prompts
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.errors import DataError

TALKS = [['Say "café", or not; please.', "Привет!", "नमस्ते 🙂"], ["It’s 3 < 4.", "NA"]]


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def rows_of(talks):
    return [[number, turn] for number, turns in enumerate(talks) for turn in turns]


def json_lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def sided(turns, speaker, text):
    return [{speaker: ["human", "gpt"][n % 2], text: turn} for n, turn in enumerate(turns)]


def timed(talks):
    """Each turn with its start and end. Conversations are a minute apart."""
    return [
        (f"00:{minute:02}:{second:02},000", f"00:{minute:02}:{second:02},900", turn)
        for minute, turns in enumerate(talks)
        for second, turn in enumerate(turns)
    ]


def opus(talks):
    sentences = (
        f'<s><time id="TS" value="{start}"/>{escape(turn)}<time id="TE" value="{end}"/></s>\n'
        for start, end, turn in timed(talks)
    )
    return f"<document>\n{''.join(sentences)}</document>"


def convokit(talks):
    return json_lines(
        {"id": f"{c}.{t}", "conversation_id": c, "text": turn, "reply-to": f"{c}.{t - 1}"}
        for c, turns in enumerate(talks)
        for t, turn in enumerate(turns)
    )


FORMATS = {
    "turns.jsonl": lambda talks: json_lines({"turns": turns} for turns in talks),
    "messages.json": lambda talks: json.dumps(
        [{"messages": sided(turns, "role", "content")} for turns in talks], indent=1
    ),
    "sharegpt.jsonl": lambda talks: json_lines(
        {"conversations": sided(turns, "from", "value")} for turns in talks
    ),
    "utterances.jsonl": convokit,
    "commas.csv": lambda talks: table([["conversation_id", "text"], *rows_of(talks)]),
    "titled.csv": lambda talks: table(
        [["Our chats"], [], [" Conversation ID", "TEXT "], ["", ""], *rows_of(talks), []], ";"
    ),
    "tabs.tsv": lambda talks: table([["dialog_id", "utterance"], *rows_of(talks)], "\t"),
    "plain.txt": lambda talks: "\n \n\n".join("\n".join(turns) for turns in talks),
    "film.srt": lambda talks: "".join(
        f"{number}\n{start} --> {end}\n<i>{turn}</i>\n\n"
        for number, (start, end, turn) in enumerate(timed(talks), start=1)
    ),
    "film.vtt": lambda talks: (
        "WEBVTT\n\n"
        + "".join(
            f"{start} --> {end}".replace(",", ".") + f"\n{escape(turn)}\n\n"
            for start, end, turn in timed(talks)
        )
    ),
    "talks.yml": lambda talks: yaml.safe_dump({"conversations": talks}, allow_unicode=True),
    "film.xml": opus,
}
SAVINGS = {
    "clean": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "unended": lambda text: text.rstrip("\n").encode(),
}


def read(path, encoding="utf-8", dropped=None):
    found = own.read_conversations(str(path), ReadOptions(encoding), dropped or Dropped())
    return [list(map(own.one_line, each.turns)) for each in found]


def read_text(tmp_path, name, text):
    return read(write_folder(tmp_path, {name: text.encode()}) / name)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_saved_in_every_way_reads_alike(tmp_path, name):
    for saving, save in SAVINGS.items():
        content = save(FORMATS[name](TALKS))
        files = {name: content, f"{name}.gz": gzip.compress(content)}
        folder = write_folder(tmp_path / saving, files)
        archive = write_zip(tmp_path / f"{saving}.zip", {name: content})
        assert read(folder / name) == read(folder / "*.gz") == read(archive) == TALKS


WORDS = strategies.text("abÉж🙂,;'\"\\&", min_size=1, max_size=6)
TURNS = strategies.lists(WORDS, max_size=3).map(lambda words: " ".join(["A", *words]))


@settings(max_examples=40)
@given(strategies.lists(strategies.lists(TURNS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_any_conversations_come_back_from_every_format(tmp_path_factory, talks):
    folder = tmp_path_factory.mktemp("talks")
    for name, write in FORMATS.items():
        assert read_text(folder, name, write(talks)) == talks, name


@settings(max_examples=150)
@given(strategies.sampled_from(list(FORMATS)), strategies.integers(0, 200), strategies.binary())
def test_damaged_file_is_read_or_refused_by_name(tmp_path_factory, name, place, damage):
    content = FORMATS[name](TALKS).encode()
    folder = write_folder(tmp_path_factory.mktemp("bad"), {name: content[:place] + damage})
    try:
        outcome = all(isinstance(turn, str) for turns in read(folder) for turn in turns)
    except DataError as error:
        outcome = name in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", 'Prompt,Reply\n"One\ntwo",Three\n', [["One two", "Three"]]),
        ("a.csv", "chat_id,turn,text\n1,2,B\n2,1,C\n1,1,A\n", [["A", "B"], ["C"]]),
        ("a.srt", "1\n0:0:1,0 --> 0:0:2,0\n- Hi.\n- [coughs] Oh,\nyou.\n", [["Hi.", "Oh, you."]]),
        ("a.xml", "<d><s><w>I</w> <w>don</w> <w>'t</w></s></d>", [["I don't"]]),
        (
            "a.jsonl",
            '{"messages": [{"role": "system", "content": "S"}, {"role": "user", "content": "U"}]}',
            [["U"]],
        ),
    ],
)
def test_particular_forms(tmp_path, name, text, expected):
    assert read_text(tmp_path, name, text) == expected


def test_one_version_of_each_film_is_read_and_the_rest_is_reported(tmp_path):
    versions = {f"en/1999/{name}.xml": opus([[name]]) for name in ("7/1", "7/2", "8/3")}
    dropped = Dropped()
    found = read(write_zip(tmp_path / "en.zip", versions | {"poster.png": ""}), dropped=dropped)
    assert found == [["7/1"], ["8/3"]]
    assert dropped.counts == {"further versions of a film": 1, "files of no known format": 1}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"turns": ["A"]}\n{"turns": [', "a.jsonl, line 2: invalid JSON"),
        (
            "a.json",
            '[\n{"turns": []},\n{"lines": []}]',
            "a.json, line 3: it is not clear where the text is",
        ),
        ("a.jsonl", '{"text": {"a": 1}}', "line 1: a turn must be text"),
        ("a.jsonl", "[" * 100_000, "nested too deeply"),
        ("a.csv", "id,text\n1,Yes\n1,No, never\n", "a.csv, line 3: 3 cells"),
        ("a.csv", 'id,text\n1,"Yes\n1,No\n', "a.csv, line 2: a cell that starts with a quote"),
        ("a.csv", "id,text,message\n", "both text and message"),
        ("a.csv", "1,Yes\n", "no header"),
        ("a.srt", "1\n00:01 --> 00:02\nHi", "a.srt, line 2: expected times"),
        ("a.xml", "<a>" * 200, "nested deeper"),
        ("a.txt", "A\n" + "B" * (MAX_LINE + 1), "a.txt, line 2: longer than the limit"),
        ("a.zip", "no", "cannot be unpacked"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_file_is_named_with_its_line_and_cause(tmp_path, name, text, message):
    with pytest.raises(DataError, match=message):
        read_text(tmp_path, name, text)


def test_archives_that_expand_too_far_are_refused(tmp_path):
    content = (b"A" * 4000 + b"\n") * 10_000
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", content)
    for name in ("a.txt.gz", "a.zip"):
        with pytest.raises(DataError, match="expands to over 500 times"):
            read(tmp_path / name)


def test_other_encoding_must_be_named(tmp_path):
    path = write_folder(tmp_path, {"a.txt": "Oui\nCafé".encode("cp1252")})
    assert read(path, "cp1252") == [["Oui", "Café"]]
    with pytest.raises(DataError, match="a.txt, line 2: this is not utf-8"):
        read(path)


@pytest.mark.parametrize("text", ["\ufeffé\r\n\r\nb\u2028c\r\n", "é\r\rb\u2028c\r"])
def test_lines_keep_their_places(text):
    assert list(read_lines(io.BytesIO(text.encode()), "utf-8", "f")) == ["é", "", "b\u2028c"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", 'prompt,reply\n"Hi, you.",Hello.\nTea?,No.\n', [["Hi, you."], ["Tea?"]]),
        ("a.csv", "id,prompt\n1,Hi.\n2,Tea?\n", [["Hi."], ["Tea?"]]),
        ("a.jsonl", '{"turns": ["Hi.", "Hello.", "Tea?", "No."]}', [["Hi.", "Tea?"]]),
        ("a.txt", "Hi, you.\nTea?\n\nWhy?\n", [["Hi, you.", "Tea?"], ["Why?"]]),
    ],
)
def test_prompts_to_evaluate_are_read_by_their_format(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert read_prompts(tmp_path / name) == read_prompts(tmp_path) == expected
