"""A user's own conversations, in whichever format each file's name says."""

import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from seq2seq_ctx.corpora import documents, plain, sources, subtitles, tables
from seq2seq_ctx.corpora.assembler import assemble
from seq2seq_ctx.corpora.columns import UnclearColumns
from seq2seq_ctx.corpora.dialogue import Found
from seq2seq_ctx.corpora.messages import Message, ReadOptions
from seq2seq_ctx.corpora.records import Records
from seq2seq_ctx.corpora.sources import Dropped, Source
from seq2seq_ctx.errors import DataError

_DOCUMENTS = (".json", ".yml", ".yaml")  # which in a folder may be about something else
STRUCTURED = (".jsonl", ".ndjson", ".csv", ".tsv", ".parquet", ".srt", ".vtt", ".xml", *_DOCUMENTS)
_PLAIN = (".txt", ".text")
_LONGEST = 1000  # turns; a longer conversation is stored in pieces
_BREAKS = re.compile(r"(?<! ) *[\x00-\x1f\x7f-\x9f\u2028\u2029][\x00-\x20\x7f-\x9f\u2028\u2029]*")

_log = logging.getLogger(__name__)


def is_structured(name: str) -> bool:
    """Whether a file's name says that it is something else than lines of plain text."""
    return name.lower().removesuffix(".gz").endswith(STRUCTURED)


def read_and_report(pattern: str, options: ReadOptions) -> list[Found]:
    """`read_conversations`, with a warning for each kind of thing that was left out."""
    dropped = Dropped()
    found = list(read_conversations(pattern, options, dropped))
    for line in dropped.report():
        _log.warning("Left out %s", line)
    return found


def read_conversations(pattern: str, options: ReadOptions, dropped: Dropped) -> Iterator[Found]:
    """Every conversation as it stands in a file, folder or glob."""
    with sources.opened(pattern) as found:
        if not (chosen := list(_chosen(found, dropped))):
            raise DataError(f"{pattern} has no file that ends in {', '.join(STRUCTURED + _PLAIN)}.")
        unclear = []
        for source in chosen:
            each = None
            try:
                for each in assemble(_read(source, options), options, dropped):
                    yield each._replace(family=f"{source.name} {each.family}")
            except UnclearColumns as error:
                if each or source.path.suffix not in _DOCUMENTS:
                    raise
                unclear.append(error)
                dropped.add("files in which no conversation was found", source.name)
        if len(unclear) == len(chosen):
            raise unclear[0]


def one_line(text: str) -> str:
    """A model reads and writes a turn as one line. All other spacing stays as it is."""
    return _BREAKS.sub(" ", text).strip()


def trainable(found: Found, dropped: Dropped) -> Iterator[Found]:
    """The parts of a conversation that hold a reply.

    A blank turn ends one, since the turns around it do not answer each other.
    """
    rows = zip(map(one_line, found.turns), found.speakers, found.learned, strict=True)
    for spoken, group in itertools.groupby(rows, lambda row: bool(row[0])):
        run = list(group)
        if not spoken:
            for _ in run:
                dropped.add("blank turns", found.place)
        elif len(run) == 1:
            dropped.add("turns with none before or after them", found.place)
        else:
            for start in range(0, len(run) - 1, _LONGEST - 1):
                turns, speakers, learned = zip(*run[start : start + _LONGEST], strict=True)
                yield Found(found.place, list(turns), (), speakers, learned)


def labelled(found: Found, dropped: Dropped) -> Iterator[Found]:
    """The rows of a table that have a text and a label. Labels are read in lower case."""
    kept = [all(pair) for pair in zip(found.turns, found.labels, strict=True)]
    for _ in range(kept.count(False)):
        dropped.add("rows with no text or no label", found.place)
    columns = (map(one_line, found.turns), map(str.lower, found.labels), found.speakers)
    if any(kept):
        turns, labels, speakers = (list(itertools.compress(column, kept)) for column in columns)
        yield Found(found.place, turns, labels, speakers)


def as_json_lines(pattern: str, options: ReadOptions) -> Iterable[str]:
    """What training would read, in a form that it reads again."""
    for found in read_conversations(pattern, options, Dropped()):
        for part in trainable(found, Dropped()):
            rows = zip(part.speakers, part.turns, part.learned, strict=True)
            turns = [dict(zip(("speaker", "text", "learn"), row, strict=True)) for row in rows]
            yield json.dumps({"turns": turns}, ensure_ascii=False) + "\n"


def is_read_by(pattern: str, file: Path) -> bool:
    """Whether writing to `file` would change what `pattern` names."""
    file, named = file.resolve(), Path(pattern).expanduser().resolve()
    found = (each.resolve() for each in sources.find_files(pattern))
    return file in found or file.is_relative_to(named) or file.full_match(named)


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


def _read(source: Source, options: ReadOptions) -> Iterator[Message]:
    name, lines, flag = source.name, source.lines(options.encoding), options.columns
    match source.path.suffix:
        case ".jsonl" | ".ndjson":
            yield from Records(options).read(documents.read_json_lines(lines, name))
        case ".json":
            lines = source.lines(options.encoding, documents.MAX_JSON)
            yield from Records(options).read(documents.read_json(lines, name, flag))
        case ".yml" | ".yaml":
            yield from Records(options).read(documents.read_yaml(lines, name, flag))
        case ".csv" | ".tsv":
            yield from Records(options, table=True).read(tables.read_table(lines, name, options))
        case ".parquet":
            with source.open() as file:
                yield from Records(options, True).read(documents.read_parquet(file, name, flag))
        case ".srt":
            yield from subtitles.read_srt(lines, name)
        case ".vtt":
            yield from subtitles.read_vtt(lines, name)
        case ".xml":
            with source.open() as file:
                yield from subtitles.read_opus(file, name)
        case _:
            yield from plain.read_text(lines, name, options)
