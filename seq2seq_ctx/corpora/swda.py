"""The Switchboard Dialog Act Corpus (Jurafsky, Shriberg and Biasca 1997), in Potts' CSV form."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from seq2seq_ctx.corpora.archive import read_files
from seq2seq_ctx.corpora.dialogue import Dialogue
from seq2seq_ctx.corpora.swda_acts import ACT_BY_TAG, CONTINUATION, base_tag
from seq2seq_ctx.errors import DataError

# The 21 validation and 19 test calls of Stolcke et al. 2000. All 40 are our test split, and
# the dev split is taken from the other calls.
HELD_OUT_CALLS = frozenset({
    2347, 2505, 2567, 2702, 2733, 3035, 3129, 3469, 3520, 3924, 3936, 3968, 4002, 4102,
    4157, 4167, 4179, 4384, 4622, 4643, 4771, 2121, 2131, 2151, 2229, 2335, 2434, 2441,
    2461, 2503, 2632, 2724, 2752, 2753, 2836, 2838, 3528, 3756, 3942, 3994,
})  # fmt: skip

_COLUMNS = ("conversation_no", "act_tag", "caller", "text")
# Coders' comments, then the brackets around fillers, restarts, overlaps and unclear words.
_MARKUP = re.compile(r"\*\[\[.*?(?:\]\]|$)|<<.*?>>|\{[A-Z]\b|[{}\[\]+#/*]|\(\(|\)\)")
_BROKEN_OFF = re.compile(r"(?<!-)- ?/")
_SOUND = re.compile(r"<[^<>]*>")


def read_swda(source: Path, act_mapping: str = "default") -> Iterator[Dialogue]:
    """Yields each call as its utterances, without transcription markup, and their acts."""
    for name, content in read_files(source, "sw_*.utt.csv"):
        rows = _rows(name, content, ACT_BY_TAG[act_mapping])
        call = int(rows[0]["conversation_no"])
        rows = rows if act_mapping == "paper" else _joined(rows)
        spoken = [row | {"text": text} for row in rows if (text := plain_text(row["text"]))]
        split = "test" if call in HELD_OUT_CALLS else "dev" if call % 25 == 0 else "train"
        turns, acts, callers = ([row[key] for row in spoken] for key in ("text", "act", "caller"))
        yield Dialogue(split, turns, acts, callers)


def plain_text(transcript: str) -> str:
    """Removes markup. Speech that breaks off ends in a dash, as it does in a script.

    A sound such as <laughter> stays only where nothing else was said.
    """
    text = _MARKUP.sub(" ", _BROKEN_OFF.sub(" --", transcript))
    words = _SOUND.sub(" ", text)
    return " ".join((words if re.search(r"\w", words) else text).split())


def _joined(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """Puts the rest of each interrupted utterance back onto its first half."""
    utterances = []
    latest: dict[str, dict[str, str]] = {}
    for row in rows:
        if row["tag"] == CONTINUATION and row["caller"] in latest:
            first = latest[row["caller"]]
            first["text"] = f"{first['text']} {row['text']}".replace("--", " ")
        else:
            latest[row["caller"]] = row
            utterances.append(row)
    return utterances


def _rows(name: str, content: bytes, act_by_tag: dict[str, str]) -> list[dict[str, str]]:
    try:
        reader = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), restval="")
    except UnicodeDecodeError as error:
        raise DataError(f"{name} is not UTF-8: {error.reason} at byte {error.start}.") from error
    if missing := [column for column in _COLUMNS if column not in (reader.fieldnames or ())]:
        raise DataError(f"{name}, line 1: the header lacks {', '.join(missing)}.")
    rows = []
    for row in reader:
        if not any(row[column].strip() for column in _COLUMNS):
            continue
        place, tag = f"{name}, line {reader.line_num}", base_tag(row["act_tag"])
        if tag not in act_by_tag:
            raise DataError(f"{place}: {row['act_tag']!r} is not a Switchboard act tag.")
        if not row["conversation_no"].isdecimal():
            raise DataError(f"{place}: {row['conversation_no']!r} is not a call number.")
        rows.append(row | {"tag": tag, "act": act_by_tag[tag]})
    if not rows:
        raise DataError(f"{name} has no utterances.")
    return rows
