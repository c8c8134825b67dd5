import pytest
from corpus_files import chat_files, cornell_files, swda_files, write_folder, write_zip

from seq2seq_ctx.corpora import chat, recall
from seq2seq_ctx.corpora.cornell import read_cornell
from seq2seq_ctx.corpora.dailydialog import read_dailydialog
from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.corpora.dialogue import ACTS
from seq2seq_ctx.corpora.swda import plain_text, read_swda
from seq2seq_ctx.corpora.swda_acts import base_tag
from seq2seq_ctx.errors import DataError

FILMS = [
    (1, [b"It\x92s <u>late</u>\x85 go.", b"&quot;Late&quot;?", b"", b"Tea?", b"Yes."]),
    (30, [b"Dev.", b"Quite."]),
    (40, [b"Test.", b"Indeed."]),
]
CALL = [
    ("sv", "A", "{D Well, } [ it, + it ] seems --", "x"),
    ("b", "B", "Uh-huh. /", "x"),
    ("+", "A", "-- rather warm. /", "x"),
    ("nn^r", "B", "No. /", "x"),
    ("x", "A", "<Laughter>."),
]


@pytest.mark.parametrize("write", [write_zip, write_folder])
@pytest.mark.parametrize(
    "saved", [lambda b: b, lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n")]
)
def test_cornell_is_cleaned_split_by_film_and_cut_at_blank_lines(tmp_path, write, saved):
    files = {name: saved(content) for name, content in cornell_files(FILMS).items()}
    assert [(d.split, d.turns) for d in read_cornell(write(tmp_path / "c", files))] == [
        ("train", ["It’s late… go.", '"Late"?']),
        ("train", ["Tea?", "Yes."]),
        ("dev", ["Dev.", "Quite."]),
        ("test", ["Test.", "Indeed."]),
    ]


def test_truncated_cornell_names_the_file_and_line(tmp_path):
    files = cornell_files(FILMS)
    name = next(iter(files))
    files[name] = files[name].split(b"\n", 1)[1]
    with pytest.raises(DataError, match="movie_conversations.txt, line 3: line 'L8' is not in"):
        list(read_cornell(write_folder(tmp_path, files)))


def test_wrong_or_damaged_archive_is_refused(tmp_path):
    with pytest.raises(DataError, match="holds no movie_lines.txt"):
        list(read_cornell(write_zip(tmp_path / "other.zip", {"notes.txt": b""})))
    (tmp_path / "page.zip").write_text("<html>Not found</html>")
    with pytest.raises(DataError, match="page.zip is damaged"):
        list(read_swda(tmp_path / "page.zip"))


def test_default_mapping_joins_continuations_and_calls_no_a_rejection(tmp_path):
    (call,) = read_swda(write_zip(tmp_path / "s.zip", swda_files({4001: CALL})))
    assert call.turns == ["Well, it, it seems rather warm.", "Uh-huh.", "No.", "<Laughter>."]
    assert call.acts == ["opinionated", "backchannel", "reject", "non-verbal"]


def test_paper_mapping_keeps_the_authors_choices(tmp_path):
    (call,) = read_swda(write_zip(tmp_path / "s.zip", swda_files({4001: CALL})), "paper")
    assert call.acts == [
        "opinionated",
        "backchannel",
        "backchannel",
        "non-opinionated",
        "non-verbal",
    ]


def test_swda_is_split_by_call(tmp_path):
    source = write_folder(tmp_path, swda_files(dict.fromkeys([2121, 2347, 4000, 4001], CALL)))
    assert [call.split for call in read_swda(source)] == ["test", "test", "dev", "train"]


def test_unknown_swda_tag_names_its_line(tmp_path):
    source = write_folder(tmp_path, swda_files({4001: [*CALL, ("zz", "A", "Hm.")]}))
    with pytest.raises(DataError, match="4001.utt.csv, line 7: 'zz'"):
        list(read_swda(source))


@pytest.mark.parametrize(
    ("raw", "tag"),
    [("sd(^q)^t", "sd"), ("qy^d", "qy^d"), ("^2@", "^2"), ("nn^e", "ng"), ("sv,sd,o@", "sv")],
)
def test_raw_tags_lose_their_modifiers(raw, tag):
    assert base_tag(raw) == tag


def test_markup_is_removed():
    transcript = "{C And } # (( maybe )) <noise> we, - / <<faint>> *[[check this]]"
    assert plain_text(transcript) == "And maybe we, --"


def test_demo_corpus_uses_every_act_and_repeats_no_dialogue():
    dialogues = list(read_demo())
    assert {act for dialogue in dialogues for act in dialogue.acts} == set(ACTS)
    assert len({tuple(dialogue.turns) for dialogue in dialogues}) == len(dialogues)


def test_dailydialog_is_read_from_its_nested_zips(tmp_path):
    files = {}
    for part in ("train", "validation", "test"):
        texts = {"": "It ’ s me . __eou__ Oh ! __eou__\n", "emotion_": "0 6 \n", "act_": "1 1 1\n"}
        inner = {f"{part}/dialogues_{kind}{part}.txt": text for kind, text in texts.items()}
        files[f"ijcnlp_dailydialog/{part}.zip"] = write_zip(tmp_path / part, inner).read_bytes()
    archive = write_zip(tmp_path / "all.zip", files)
    assert [tuple(each)[:3] for each in read_dailydialog(archive)] == [
        (split, ["It's me .", "Oh !"], ["neutral", "surprise"])
        for split in ("train", "dev", "test")
    ]
    assert not next(read_dailydialog(archive, "act")).acts  # three labels for two turns


def test_chat_corpora_lose_placeholders_and_later_recitals(tmp_path, monkeypatch):
    monkeypatch.setattr(recall, "_SHARE", 0)
    talks = [
        list("abcdefgh"),
        ["Hi!", "Hello.", "I am [name].", "Nice.", "Yes."],
        [" Tea? ", "No."],
    ]
    folder = write_folder(tmp_path, chat_files(talks))
    paths = {name: folder / name for name in chat.FILES}
    found = [dialogue.turns for dialogue in chat.read_chat(paths)]
    assert found == [list("abcdef"), ["Hi!", "Hello."], ["Nice.", "Yes."], ["Tea?", "No."]]

    paths["synthetic_persona_chat/Synthetic-Persona-Chat_test.csv"].write_text("")
    with pytest.raises(DataError, match=r"test\.csv is damaged .*no rows"):
        list(chat.read_chat(paths))
    paths["topical_chat/test_rare.json"].write_text("{}")
    with pytest.raises(DataError, match=r"test_rare\.json is damaged .*no rows"):
        list(chat.read_chat(paths))
    paths["topical_chat/test_rare.json"].write_text('{"t1": {"con')
    with pytest.raises(DataError, match=r"test_rare\.json is damaged .* again from https://"):
        list(chat.read_chat(paths))


def test_fact_is_asked_for_by_the_one_who_gave_it_and_the_answer_holds_it():
    talks = [[f"Hi {n}.", "Hello.", "Tea?"] for n in range(500)]
    drills = [turns for turns, _ in map(recall.with_recall, talks) if len(turns) == 6]
    assert {tuple(who) for x, who in map(recall.with_recall, talks) if len(x) == 6} == {
        ("A", "B", "A", "B", "user", "B")
    }
    values = {x for kind in recall._drills()["values"].values() for x in kind.split(", ")}
    assert 100 < len(drills) < 180
    for fact, _, *between, _, answer in drills:
        assert between[1] == "Hello."
        assert any(value in fact and value in answer for value in values)
