"""A user's own conversations, in whichever format each file's name says."""

import itertools
import logging
from collections.abc import Iterator

from seq2seq_ctx.corpora import records, sources, subtitles, tables
from seq2seq_ctx.corpora.dialogue import Found
from seq2seq_ctx.corpora.lines import paragraphs
from seq2seq_ctx.corpora.sources import Dropped, Source
from seq2seq_ctx.errors import DataError

STRUCTURED = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".srt", ".xml")
_PLAIN = (".txt", ".text")
_LONGEST = 1000  # turns; a longer conversation is stored in pieces

_log = logging.getLogger(__name__)


def is_structured(name: str) -> bool:
    """Whether a file's name says that it is something else than lines of plain text."""
    return name.lower().removesuffix(".gz").endswith(STRUCTURED)


def read_and_report(pattern: str, encoding: str) -> list[Found]:
    """`read_conversations`, with a warning for each kind of thing that was left out."""
    dropped = Dropped()
    found = list(read_conversations(pattern, encoding, dropped))
    for line in dropped.report():
        _log.warning("Left out %s", line)
    return found


def read_conversations(pattern: str, encoding: str, dropped: Dropped) -> Iterator[Found]:
    """Every conversation as it stands in a file, folder or glob, with its spacing made plain."""
    with sources.opened(pattern) as found:
        if not (chosen := list(_chosen(found, dropped))):
            raise DataError(f"{pattern} has no file that ends in {', '.join(STRUCTURED + _PLAIN)}.")
        for source in chosen:
            for each in _read(source, encoding, dropped):
                yield each._replace(turns=[" ".join(turn.split()) for turn in each.turns])


def trainable(found: Found, dropped: Dropped) -> Iterator[Found]:
    """The parts of a conversation that hold a reply.

    A blank turn ends one, since the turns around it do not answer each other.
    """
    for spoken, group in itertools.groupby(found.turns, bool):
        turns = list(group)
        if not spoken:
            for _ in turns:
                dropped.add("blank turns", found.place)
        elif len(turns) == 1:
            dropped.add("turns with none before or after them", found.place)
        else:
            for start in range(0, len(turns) - 1, _LONGEST - 1):
                yield Found(found.place, turns[start : start + _LONGEST])
    if not found.turns:
        dropped.add("empty conversations", found.place)


def labelled(found: Found, dropped: Dropped) -> Iterator[Found]:
    """The rows of a table that have a text and a label. Labels are read in lower case."""
    if not found.labels:
        raise DataError(
            f"{found.place}: there is no label. Give a table with text and label columns."
        )
    kept = [all(pair) for pair in zip(found.turns, found.labels, strict=True)]
    for _ in range(kept.count(False)):
        dropped.add("rows with no text or no label", found.place)
    columns = (found.turns, [label.lower() for label in found.labels], found.speakers)
    if any(kept):
        turns, labels, speakers = (list(itertools.compress(column, kept)) for column in columns)
        yield Found(found.place, turns, labels, speakers)


def _chosen(found: list[Source], dropped: Dropped) -> Iterator[Source]:
    convokit = {s.path.parent for s in found if s.path.name == "utterances.jsonl"}
    films = set()
    for source in found:
        path = source.path
        film = path.parent if path.suffix == ".xml" and path.parent.name.isdecimal() else None
        if len(found) == 1 and not path.suffix:
            yield source
        elif path.suffix not in STRUCTURED + _PLAIN:
            dropped.add("files of no known format", source.name)
        elif len(found) > 1 and path.stem in ("readme", "license", "licence"):
            dropped.add("readme and licence files", source.name)
        elif path.parent in convokit and path.suffix == ".json":
            dropped.add("ConvoKit's files of metadata", source.name)
        elif film and film in films:
            dropped.add("further versions of a film", source.name)
        else:
            films.add(film)
            yield source


def _read(source: Source, encoding: str, dropped: Dropped) -> Iterator[Found]:
    name, lines = source.name, source.lines(encoding)
    match source.path.suffix:
        case ".jsonl" | ".ndjson":
            yield from records.read_json_lines(lines, name, dropped)
        case ".json":
            yield from records.read_json(
                source.lines(encoding, records.MAX_DOCUMENT), name, dropped
            )
        case ".csv" | ".tsv":
            yield from tables.read_table(lines, name)
        case ".srt":
            yield from subtitles.read_srt(lines, name, dropped)
        case ".xml":
            with source.open() as file:
                yield from subtitles.read_opus(file, name, dropped)
        case _:
            yield from (Found(f"{name}, line {n}", turns) for n, turns in paragraphs(lines))
