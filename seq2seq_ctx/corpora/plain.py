"""Conversations in a text file, whose first lines tell which kind it is."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from seq2seq_ctx.corpora.apps import NOTICES
from seq2seq_ctx.corpora.messages import LOG, Message, ReadOptions
from seq2seq_ctx.corpora.records import Records
from seq2seq_ctx.corpora.sides import ASKER, BOT
from seq2seq_ctx.corpora.tables import read_table

_SNIFFED = 200  # lines
_MARKS = "\u200e\u200f"  # with which WhatsApp on an iPhone opens what nobody typed
_DATE = r"\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}\.?"
_CLOCK = r"(?:[^\W\d]{1,6}\s?)?\d\d?[:.]\d\d(?:[:.]\d\d)?(?:\s?[^\W\d]{1,6}\.?(?:\s?[mM]\.)?)??"
_STAMP = re.compile(
    rf"[{_MARKS}]*\[?({_DATE}[,،]?\s{_CLOCK}|{_CLOCK},\s{_DATE})(?:\]\s|\s[-–]\s|:\s)(.*)"
)
_SENDER = re.compile(r'([^:"“]{1,60}):(?:\s(.*)|$)')
_UNTYPED = re.compile(
    rf"[{_MARKS}].*|<[^<>]{{4,60}}>|null|.{{1,100}} \(file attached\)|Missed (?:voice|video) call|"
    r"(?:This message was deleted|You deleted this message)\.?"
)
_EDITED = re.compile(rf"[{_MARKS}]?<This message was edited>$")
_NAMED = re.compile(
    r"(?:\[[\d:]{4,8}\] )?(?:<([^<>\s]{1,30})> |"
    r"([^\W\d][\w.'’()-]{0,30}(?: [\w.'’()-]{1,30}){0,2}) ?(?::\s+|：\s*))(.*)"
)
_RULE = re.compile(r"={3,}|-{3,}|\*{3,}|_{3,}")

Line = tuple[str, str]  # its place and its text


def read_text(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Message]:
    lines = iter(lines)
    head = list(itertools.islice(lines, _SNIFFED))
    lines = itertools.chain(head, lines)
    if (reader := _reader([line.strip() for line in head])) is None:
        return Records(options, table=True).read(read_table(lines, name, options))
    return reader((f"{name}, line {n}", line.strip(" ")) for n, line in enumerate(lines, start=1))


def with_speakers(texts: Sequence[str]) -> bool:
    """Whether these are `Name: text` lines, of which a few may only go on from the last."""
    names = [named(text)[0] for text in texts]
    given = list(filter(None, names))
    return len(set(given)) > 1 and 3 * len(given) > 2 * len(names) - (len(set(given)) < len(given))


def named(text: str) -> tuple[str, str]:
    """Any speaker's name, and the rest."""
    found = _NAMED.fullmatch(text)
    return (found[1] or found[2], found[3]) if found else ("", text)


def _reader(head: list[str]) -> Callable[[Iterable[Line]], Iterator[Message]] | None:
    """None for a table."""
    filled = [line for line in head if line and not _RULE.fullmatch(line)]
    if any(map(_STAMP.fullmatch, filled[:2])):
        return _stamped
    if filled and all(re.search(r"(?:^|\t)text:", line) for line in filled):
        return _parlai
    if with_speakers(filled):
        # Where a blank line follows every turn, it does not end a conversation.
        spaced = not any(a and b for a, b in itertools.pairwise(head))
        return lambda lines: _spoken(x for x in lines if x[1].strip() or not spaced)
    tabs = [line.count("\t") for line in filled if "\t" in line]
    if 2 * len(tabs) > len(filled):
        return None if len(set(tabs)) == 1 else _tabbed
    return _turns


def _runs(lines: Iterable[Line]) -> Iterator[tuple[int, str, str]]:
    """Numbers the conversations, which blank lines or rules divide."""
    run = 0
    for place, line in lines:
        if (text := line.strip()) and not _RULE.fullmatch(text):
            yield run, place, text
        else:
            run += 1


def _turns(lines: Iterable[Line]) -> Iterator[Message]:
    return (Message(place, run, text) for run, place, text in _runs(lines))


def _spoken(lines: Iterable[Line]) -> Iterator[Message]:
    for run, same in itertools.groupby(_runs(lines), lambda line: line[0]):
        speaker = ""
        for _, place, line in same:
            name, text = named(line)
            speaker = name or speaker
            yield Message(place, run, text, speaker, notice="" if speaker else "headings")


def _tabbed(lines: Iterable[Line]) -> Iterator[Message]:
    """Each line is a conversation, as `infer` takes them."""
    for run, (_, place, line) in enumerate(_runs(lines)):
        yield from (Message(place, run, turn.strip()) for turn in line.split("\t"))


def _parlai(lines: Iterable[Line]) -> Iterator[Message]:
    run = 0
    for _, place, line in _runs(lines):
        plain = line.replace("\\n", " ").split("\t")
        fields = dict(field.partition(":")[::2] for field in plain)
        reply = fields.get("labels", fields.get("eval_labels", "")).partition("|")[0]
        prompt, reply = (
            x.replace("__PIPE__", "|").strip() for x in (fields.get("text", ""), reply)
        )
        yield Message(place, run, prompt, ASKER)
        yield Message(place, run, reply, BOT, answer=True)
        if fields.get("episode_done", "").lower() in ("true", "1"):
            run += 1


def _stamped(lines: Iterable[Line]) -> Iterator[Message]:
    """WhatsApp's export. A line with no time goes on from the last, and is merged with it."""
    message = None
    for position, (place, line) in enumerate(lines):
        if stamped := _STAMP.fullmatch(line):
            sent = _SENDER.fullmatch(stamped[2])
            speaker, line = (
                (sent[1].strip(f" ~\u202f{_MARKS}"), sent[2] or "") if sent else ("", "")
            )
            notice = "" if line and not _UNTYPED.fullmatch(line) else NOTICES
            # The file's order holds, since clocks go back.
            message = Message(place, LOG, "", speaker, position, stamped[1], notice=notice)
        elif message is None or not line.strip():
            continue
        elif message.speaker:  # a caption may follow an attachment
            message = message._replace(place=place, notice="")
        yield message._replace(text=_EDITED.sub("", line).strip())
