"""The Cornell Movie-Dialogs Corpus (Danescu-Niculescu-Mizil and Lee 2011)."""

import codecs
import html
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from seq2seq_ctx.corpora.archive import read_files
from seq2seq_ctx.corpora.dialogue import Dialogue
from seq2seq_ctx.errors import DataError

_SEPARATOR = " +++$+++"
_STYLE_TAG = re.compile(r"</?(?:[uib]|pre|html)>", re.IGNORECASE)
_SPLIT_BY_REMAINDER = {0: "test", 10: "dev"}


def read_cornell(source: Path) -> Iterator[Dialogue]:
    """Yields the conversations, split by film.

    A blank line ends a conversation, since the turns around it do not answer each other.
    """
    lines = {fields[0]: fields[4] for _, fields in _rows(source, "movie_lines.txt", 5)}
    for place, (_, _, film, line_ids) in _rows(source, "movie_conversations.txt", 4):
        if not re.fullmatch(r"m\d+", film):
            raise DataError(f"{place}: {film!r} is not a film id such as m12.")
        split = _SPLIT_BY_REMAINDER.get(int(film[1:]) % 20, "train")
        try:
            turns = [_plain(lines[line_id]) for line_id in re.findall(r"L\d+", line_ids)]
        except KeyError as error:
            raise DataError(f"{place}: line {error} is not in movie_lines.txt.") from None
        for spoken, run in itertools.groupby(turns, key=bool):
            if spoken:
                yield Dialogue(split, list(run), [])


def _plain(line: str) -> str:
    return html.unescape(_STYLE_TAG.sub("", line)).strip()


def _rows(source: Path, pattern: str, width: int) -> Iterator[tuple[str, list[str]]]:
    name, content = next(read_files(source, pattern))
    # The corpus is Windows-1252, apart from a few stray bytes.
    text = content.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            fields = [field.strip() for field in line.split(_SEPARATOR, width - 1)]
            place = f"{name}, line {number}"
            if len(fields) < width:
                raise DataError(f"{place}: expected {width} fields separated by{_SEPARATOR}.")
            yield place, fields
