"""Subtitles: SubRip files, and OPUS OpenSubtitles XML (Lison and Tiedemann 2016)."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple
from xml.etree import ElementTree

from seq2seq_ctx.corpora.dialogue import Found
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.errors import DataError

PAUSE = 2.0  # seconds of silence that end a conversation
MAX_XML_DEPTH = 100

_TIME = r"(\d+):(\d\d?):(\d\d?)(?:[,.](\d{1,3}))?"
_TIMING = re.compile(rf"({_TIME}) *--> *({_TIME}).*")
_STYLE = re.compile(r"</?(?:[ibus]|font\b[^<>]*)>|\{\\[^{}]*\}", re.IGNORECASE)
_SOUND = re.compile(r"\[[^\[\]]*\]|^\([^()]*\)$")
_DASH = re.compile(r"^[-–—]+\s*(?!\d)")
_FINISHED = re.compile(r"(?:(?<!\.)\.|[!?])\W?$")


class _Line(NamedTuple):
    """The times are None for a line that goes on from the one before it."""

    place: str
    text: str
    start: float | None
    end: float | None


def read_srt(lines: Iterable[str], name: str, dropped: Dropped) -> Iterator[Found]:
    """A cue is a turn, unless dashes divide it or it only goes on with a sentence."""
    spoken: list[_Line] = []
    for place, start, end, texts in _cues(lines, name):
        turns: list[str] = []
        for text in (html.unescape(_STYLE.sub("", text)).strip() for text in texts):
            turns.append(text if _DASH.match(text) or not turns else f"{turns.pop()} {text}")
        for index, text in enumerate(turns):
            goes_on = spoken and not index and text.lstrip(".… ")[:1].islower()
            if (
                goes_on
                and not _FINISHED.search(spoken[-1].text)
                and not _paused(spoken[-1].end, start)
            ):
                spoken[-1] = spoken[-1]._replace(text=f"{spoken[-1].text} {text}", end=end)
            else:
                spoken.append(_Line(place, text, None if index else start, end))
    return _conversations(spoken, dropped)


def read_opus(file: IO[bytes], name: str, dropped: Dropped) -> Iterator[Found]:
    """A sentence is a turn."""
    return _conversations(_sentences(file, name), dropped)


def _cues(
    lines: Iterable[str], name: str
) -> list[tuple[str, float | None, float | None, list[str]]]:
    cues: list[tuple[str, float | None, float | None, list[str]]] = []
    texts: list[str] = []
    for number, line in enumerate((line.strip() for line in lines), start=1):
        if timing := _TIMING.fullmatch(line):
            if texts and texts[-1].isdecimal():  # the next cue's number
                texts.pop()
            texts = []
            cues.append((f"{name}, line {number}", _seconds(timing[1]), _seconds(timing[6]), texts))
        elif re.match(r"\d.*-+>", line) or (line and not cues and not line.isdecimal()):
            raise DataError(
                f"{name}, line {number}: expected times, as 00:01:02,300 --> 00:01:04,000."
            )
        elif line:
            texts.append(line)
    return cues


def _sentences(file: IO[bytes], name: str) -> Iterator[_Line]:
    depth = count = 0
    try:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_XML_DEPTH:
                raise DataError(f"{name} is nested deeper than the limit, {MAX_XML_DEPTH}.")
            if event == "end" and element.tag == "s":
                count += 1
                yield _sentence(element, f"{name}, sentence {count}")
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DataError(f"{name}: invalid XML: {error}.") from error
    if not count:
        raise DataError(f"{name} has no <s> elements, so it is not OPUS subtitles.")


def _sentence(element: ElementTree.Element, place: str) -> _Line:
    text = " ".join(" ".join(element.itertext()).split())
    # OPUS splits a word at its apostrophe, on one side or the other.
    text = re.sub(
        r"(?<=\w)(?: (?=n?['’](?:s|t|m|d|re|ve|ll)\b)|(['’]) (?=(?:s|t|m|d|re|ve|ll)\b))",
        r"\1",
        text,
    )
    times = [
        (time.get("id", "")[-1:], _seconds(time.get("value", ""))) for time in element.iter("time")
    ]
    start = times[0][1] if times and times[0][0] == "S" else None
    return _Line(place, text, start, times[-1][1] if times and times[-1][0] == "E" else None)


def _seconds(text: str) -> float | None:
    if not (time := re.search(_TIME, text)):
        return None
    return 3600 * int(time[1]) + 60 * int(time[2]) + float(f"{time[3]}.{time[4] or 0}")


def _paused(end: float | None, start: float | None) -> bool:
    return end is not None and start is not None and round(start - end, 3) > PAUSE


def _conversations(lines: Iterable[_Line], dropped: Dropped) -> Iterator[Found]:
    current, end = None, None
    for line in lines:
        if current and _paused(end, line.start):
            yield current
            current = None
        end = line.end
        text, sounds = _SOUND.subn("", _DASH.sub("", line.text))
        if sounds:
            dropped.add("descriptions of sounds", line.place)
        if text.strip():
            current = current or Found(line.place, [])
            current.turns.append(text.strip())
    if current:
        yield current
