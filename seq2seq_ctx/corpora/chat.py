"""Three public corpora of casual conversation, read as one. docs/data.md has their licences."""

import csv
import hashlib
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from seq2seq_ctx.corpora.dialogue import Dialogue
from seq2seq_ctx.corpora.recall import with_recall
from seq2seq_ctx.errors import DataError

_RAW = "https://raw.githubusercontent.com"
_TOPICAL = f"{_RAW}/alexa/Topical-Chat/7c939229cbcf6f55f6977b341a5a2f2fe982d53f/conversations"
_PERSONA = f"{_RAW}/google-research-datasets/Synthetic-Persona-Chat"
_PERSONA += "/1f367a0f05d388ca96ebbbc9e5752ab19ac76510/data"
_COMMONSENSE = f"{_RAW}/alexa/Commonsense-Dialogues/53b55325ee010279ce4ad5ca019fa2878e4f5b57/data"

# Each file's place in a folder of one's own, and its address.
FILES = {
    f"{folder}/{name}": f"{base}/{name}"
    for folder, base, names in (
        ("topical_chat", _TOPICAL, "valid_freq.json valid_rare.json test_freq.json test_rare.json"),
        (
            "synthetic_persona_chat",
            _PERSONA,
            "Synthetic-Persona-Chat_valid.csv Synthetic-Persona-Chat_test.csv",
        ),
        ("commonsense_dialogues", _COMMONSENSE, "valid.json test.json"),
    )
    for name in names.split()
}

_TOPICAL_TURNS = 6  # later ones mostly recite the articles that the speakers were given
_SPOKEN = re.compile(r"User [12]: *([^][()*<>]+)")  # with no placeholder or stage direction
_HELD_OUT = {0: "dev", 1: "test"}  # of each fifty

Talk = tuple[str, list[str], list[str]]  # what decides its split, its turns and any speakers


def read_chat(paths: Mapping[str, Path]) -> Iterator[Dialogue]:
    """`paths` says where each of `FILES` is. A turn that is left out ends its conversation."""
    for name in FILES:
        try:
            talks = list(_READERS[name.partition("/")[0]](paths[name].read_text("utf-8-sig")))
            if not talks:
                raise ValueError("no rows")
        except FileNotFoundError:
            raise DataError(f"{paths[name]} is missing. It comes from {FILES[name]}") from None
        except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
            raise DataError(
                f"{paths[name]} is damaged ({error!r:.80}). Download it again from {FILES[name]}"
            ) from error
        for key, turns, speakers in talks:
            lot = int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) % 50
            for spoken, run in itertools.groupby(turns, key=bool):
                if spoken:
                    yield Dialogue(_HELD_OUT.get(lot, "train"), list(run), [], speakers)


def _topical(text: str) -> Iterator[Talk]:
    for key, talk in json.loads(text).items():
        turns = [_tidy(turn["message"]) for turn in talk["content"][:_TOPICAL_TURNS]]
        turns = ["" if "turker" in turn.lower() else turn for turn in turns]
        yield key, *(with_recall(turns) if all(turns) else (turns, []))


def _persona(text: str) -> Iterator[Talk]:
    for row in csv.DictReader(io.StringIO(text), strict=True):
        lines = filter(None, map(str.strip, row["Best Generated Conversation"].splitlines()))
        turns = [_tidy(found[1]) if found else "" for found in map(_SPOKEN.fullmatch, lines)]
        yield row["user 1 personas"], turns, []


def _commonsense(text: str) -> Iterator[Talk]:
    """Several conversations were written for each situation, and they share a split."""
    for talk in json.loads(text).values():
        yield talk["context"], *with_recall(list(filter(None, map(_tidy, talk["turns"]))))


def _tidy(turn: str) -> str:
    return " ".join(turn.split())


_READERS: dict[str, Callable[[str], Iterator[Talk]]] = {
    "topical_chat": _topical,
    "synthetic_persona_chat": _persona,
    "commonsense_dialogues": _commonsense,
}
