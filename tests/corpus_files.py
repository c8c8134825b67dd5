"""Writes tiny corpora in the formats of Cornell and Switchboard. The sentences are made up."""

import csv
import io
import json
import zipfile

from seq2seq_ctx.corpora import chat
from seq2seq_ctx.corpora.demo import read_demo

SWDA_HEADER = ["conversation_no", "act_tag", "caller", "text", "pos", "trees"]
TAGS = {"question": "qy", "accept": "aa", "reject": "ar", "opinionated": "sv", "backchannel": "b"}


def cornell_files(conversations):
    """Takes pairs of a film number and a list of lines, as bytes."""
    lines, index = [], []
    for film, texts in conversations:
        ids = [f"L{len(lines) + place}" for place in range(len(texts))]
        for line_id, text in zip(ids, texts, strict=True):
            lines.append(f"{line_id} +++$+++ u0 +++$+++ m{film} +++$+++ A +++$+++ ".encode() + text)
        index.append(f"u0 +++$+++ u1 +++$+++ m{film} +++$+++ {ids}".encode())
    return {
        "cornell movie-dialogs corpus/movie_lines.txt": b"\n".join(reversed(lines)) + b"\n",
        "cornell movie-dialogs corpus/movie_conversations.txt": b"\n".join(index) + b"\n",
    }


def swda_files(calls):
    """Takes, by call number, rows of a tag, a caller, a text and optionally parts of speech."""
    files = {}
    for call, rows in calls.items():
        text = io.StringIO()
        csv.writer(text).writerows([SWDA_HEADER, *([call, *row] for row in rows)])
        files[f"swda/sw00utt/sw_0001_{call}.utt.csv"] = text.getvalue().encode()
    return files


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def chat_files(talks):
    """The first of `talks` is in Topical-Chat, the second in the persona table, and so on."""
    silent = {"content": [{"message": ""}], "context": "", "turns": []}  # in either JSON layout
    files = dict.fromkeys(chat.FILES, json.dumps({"silent": silent}))
    topical = {f"t{n}": {"content": [{"message": x} for x in t]} for n, t in enumerate(talks[::3])}
    files["topical_chat/valid_freq.json"] = json.dumps(topical)
    rows = [["user 1 personas", "user 2 personas", "Best Generated Conversation"]]
    for number, turns in enumerate(talks[1::3]):
        lines = (f"User {n % 2 + 1}: {turn}" for n, turn in enumerate(turns))
        rows.append([f"I am {number}.", "", "\n".join(lines)])
    for name in (name for name in files if name.endswith(".csv")):
        csv.writer(text := io.StringIO()).writerows(
            rows if "valid" in name else [rows[0], ["", "", ""]]
        )
        files[name] = text.getvalue()
    situations = {n: {"context": f"c{n}", "turns": turns} for n, turns in enumerate(talks[2::3])}
    files["commonsense_dialogues/valid.json"] = json.dumps(situations)
    return {name: text.encode() for name, text in files.items()}


def write_archives(folder):
    """The public corpora, with something in every split."""
    dialogues = list(read_demo())[:40]
    films = [(n, [turn.encode() for turn in each.turns]) for n, each in enumerate(dialogues)]
    calls = {
        call: [(TAGS.get(a, "sd"), "A", t, "x/NN") for t, a in zip(d.turns, d.acts, strict=True)]
        for call, d in zip([2121, *range(5000, 5039)], dialogues, strict=True)
    }
    write_zip(folder / "cornell_movie_dialogs_corpus.zip", cornell_files(films))
    write_zip(folder / "swda.zip", swda_files(calls))
    write_folder(folder / "chat", chat_files([each.turns for each in list(read_demo())[:200]]))
    return folder


def names_and_tea():
    """A labelled table in which names come once, and one prompt has replies of several acts."""
    tea, hot = ("Tea is ready.", "non-opinionated"), ("Is it hot?", "question")
    answers = [[hot, ("Yeah.", "accept")], [("Yeah.", "backchannel")], [("No, never.", "reject")]]
    answers.append([("I think so too.", "opinionated")])
    rows = [["conversation_id", "text", "label"]]
    for n in range(400):
        named = [(f"My name is N{n}.", "non-opinionated"), ("Hello.", "conventional")]
        named += [("Who am I?", "question"), (f"You are N{n}.", "non-opinionated")]
        for kind, turns in enumerate([named, [(f"{n}!", "other"), tea, *answers[n % 4]]]):
            rows += [[f"{n}.{kind}", *turn] for turn in turns]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
