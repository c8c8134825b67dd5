"""Subtitles: SubRip and WebVTT files, and OPUS OpenSubtitles XML (Lison and Tiedemann 2016)."""

import html
import math
import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple
from xml.etree import ElementTree

import webvtt

from seq2seq_ctx.corpora.messages import LOG, Message
from seq2seq_ctx.corpora.plain import named, with_speakers
from seq2seq_ctx.errors import DataError

# Seconds of silence that end a scene, and a talk between named people, who may stop to think.
PAUSE, NAMED_PAUSE = 2.0, 15.0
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
    speaker: str = ""


class _Cue(NamedTuple):
    place: str
    start: float | None
    end: float | None
    lines: list[str]
    voice: str = ""


def read_srt(lines: Iterable[str], name: str) -> Iterator[Message]:
    return _messages(_turns(_cues(lines, name)))


def read_vtt(lines: Iterable[str], name: str) -> Iterator[Message]:
    try:
        captions = webvtt.from_string("\n".join(lines).lstrip(), strict=True).captions
    except webvtt.WebVTTError as error:
        raise DataError(f"{name}: invalid WebVTT: {error}") from error
    cues, shown = [], ""
    # Automatic captions scroll, and so open with the line that the cue before ended with.
    scrolls = any(re.search(r"<\d[\d:.]+><c>", caption.raw_text) for caption in captions)
    for number, caption in enumerate(captions, start=1):
        start, end = caption.start_in_milliseconds / 1000, caption.end_in_milliseconds / 1000
        for part in re.split(r"(?=<v[ .])", caption.raw_text):
            said = webvtt.Caption(text=part.strip().split("\n"))
            texts = [text.strip() for text in said.text.split("\n") if text.strip()]
            if texts := texts[1:] if scrolls and texts[:1] == [shown] else texts:
                cues.append(_Cue(f"{name}, cue {number}", start, end, texts, said.voice or ""))
                shown = texts[-1]
    return _messages(_turns(cues))


def read_opus(file: IO[bytes], name: str) -> Iterator[Message]:
    """A sentence is a turn."""
    return _messages(_sentences(file, name))


def _turns(cues: list[_Cue]) -> list[_Line]:
    """A cue is a turn, unless dashes divide it or it only goes on with a sentence."""
    spoken: list[_Line] = []
    prefixed, speaker = with_speakers([cue.lines[0] for cue in cues if cue.lines]), ""
    for place, start, end, texts, voice in cues:
        turns: list[str] = []
        for text in texts:
            turns.append(text if _DASH.match(text) or not turns else f"{turns.pop()} {text}")
        for index, text in enumerate(turns):
            name, text = named(text) if prefixed else (voice, text)
            speaker = name or (speaker if prefixed else "")
            goes_on = spoken and not (index or name) and text.lstrip(".… ")[:1].islower()
            if (
                goes_on
                and not _FINISHED.search(spoken[-1].text)
                and not _paused(spoken[-1].end, start)
            ):
                spoken[-1] = spoken[-1]._replace(text=f"{spoken[-1].text} {text}", end=end)
            else:
                spoken.append(_Line(place, text, None if index else start, end, speaker))
    return spoken


def _cues(lines: Iterable[str], name: str) -> list[_Cue]:
    cues: list[_Cue] = []
    texts: list[str] = []
    for number, line in enumerate((line.strip() for line in lines), start=1):
        if timing := _TIMING.fullmatch(line):
            if texts and texts[-1].isdecimal():  # the next cue's number
                texts.pop()
            texts = []
            start, end = _seconds(timing[1]), _seconds(timing[6])
            cues.append(_Cue(f"{name}, line {number}", start, end, texts))
        elif re.match(r"\d.*-+>", line) or (line and not cues and not line.isdecimal()):
            raise DataError(
                f"{name}, line {number}: expected times, as 00:01:02,300 --> 00:01:04,000."
            )
        elif line:
            texts.append(line)
    return [
        cue._replace(lines=[html.unescape(_STYLE.sub("", line)).strip() for line in cue.lines])
        for cue in cues
    ]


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


def _messages(lines: Iterable[_Line]) -> Iterator[Message]:
    for position, (place, text, start, end, speaker) in enumerate(lines):
        text = " ".join(_SOUND.sub("", _DASH.sub("", text)).split())
        until = math.inf if end is None else end + (NAMED_PAUSE if speaker else PAUSE)
        time, notice = "" if start is None else start, "" if text else "descriptions of sounds"
        yield Message(place, LOG, text, speaker, position, time, until, notice=notice)
