"""Makes conversations of any format's messages.

It groups them, puts them in order, follows their threads, cuts at long gaps, drops what nobody
said, merges what one speaker said twice running, and marks the side that is learned.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from seq2seq_ctx.corpora import sides
from seq2seq_ctx.corpora.dialogue import Found, speakers_of
from seq2seq_ctx.corpora.messages import LOG, Message, ReadOptions
from seq2seq_ctx.corpora.sources import Dropped
from seq2seq_ctx.corpora.times import in_seconds
from seq2seq_ctx.errors import DataError

# Seconds of silence that end a chat, and a conversation with an id, which may span a weekend.
CHAT_GAP, NAMED_GAP = 6 * 3600, 3 * 24 * 3600


def assemble(
    messages: Iterable[Message], options: ReadOptions, dropped: Dropped
) -> Iterator[Found]:
    """Takes the messages of one file."""
    for group in _grouped(messages):
        group = _spoken(_ordered(group), dropped)
        for root, thread in _threads(group):
            turns = [message for message in thread if not message.notice]
            if options.purpose in ("train", "reply"):
                turns = _merged(turns)
            if turns:
                yield _found(turns, group[root].family or f"{group[0].place} {root}", options)


def _grouped(messages: Iterable[Message]) -> Iterator[list[Message]]:
    named: dict[str, list[Message]] = {}
    for key, run in itertools.groupby(messages, lambda message: message.conversation):
        if isinstance(key, int):
            yield list(run)
        else:
            named.setdefault(key, []).extend(run)
    # An id that most messages share with another is that of their conversation.
    log = named.get(LOG, [])
    if all(each.id for each in log) and 2 * len({each.id for each in log}) <= len(log):
        for each in named.pop(LOG, []):
            named.setdefault(each.id, []).append(each._replace(id=""))
    yield from named.values()


def _ordered(group: list[Message]) -> list[Message]:
    """By position, or else by time. A message with neither stays after the one before it."""
    keys = [message.position for message in group]
    if any(message.time != "" for message in group):
        seconds = in_seconds([message.time for message in group])
        group = [
            message._replace(time="" if time is None else time)
            for message, time in zip(group, seconds, strict=True)
        ]
        if all(key is None for key in keys):
            keys, known = seconds, [time for time in seconds if time is not None]
            # Newest first, even within one minute, but for a prompt and its reply in one row.
            if known and known[0] > known[-1] and not any(each.answer for each in group):
                keys, group = keys[::-1], group[::-1]
    filled, last = [], -math.inf
    for key in keys:
        filled.append(last := last if key is None else key)
    return [group[place] for place in sorted(range(len(group)), key=filled.__getitem__)]


def _spoken(group: list[Message], dropped: Dropped) -> list[Message]:
    """Marks and counts the notices. They stay for now, since a thread may pass through one."""
    silent, marked = sides.unspoken(group), []
    for message in group:
        if message.speaker.casefold() in silent:
            message = message._replace(notice="system and tool messages")
        if message.notice:
            dropped.add(message.notice, message.place)
        marked.append(message)
    return marked


def _threads(group: list[Message]) -> Iterator[tuple[int, list[Message]]]:
    """Each chain, with the place of its root. A second reply to a message starts one there."""
    replies: dict[int | None, list[int]] = {}
    for place, parent in enumerate(_parents(group)):
        replies.setdefault(parent, []).append(place)
    pending = [(root, [root]) for root in reversed(replies.pop(None, []))]
    while pending:
        root, chain = pending.pop()
        while following := replies.pop(chain[-1], None):
            pending += [(root, [chain[-1], other]) for other in reversed(following[1:])]
            chain.append(following[0])
        yield root, [group[place] for place in chain]
    for first, *_ in replies.values():
        raise DataError(f"{group[first].place}: messages reply to each other in a circle.")


def _parents(group: list[Message]) -> Iterator[int | None]:
    """What each message answers: the one that it names, or else the one before it."""
    linked = sum(bool(message.reply_to) for message in group)
    places: dict[str, int] = {}
    for place, message in enumerate(group) if linked else ():
        if message.id and places.setdefault(message.id, place) != place:
            raise DataError(f"{message.place}: the message id {message.id} is used twice.")
    # In a forum most messages name a parent, and one that does not is a root. In a chat few do.
    forum = 4 * linked >= len(group)
    for place, message in enumerate(group):
        if message.reply_to in places:
            yield places[message.reply_to]
        elif not place or (forum and message.reply_to is not None):
            yield None
        else:
            yield None if _is_after_gap(message, group[place - 1]) else place - 1


def _is_after_gap(message: Message, before: Message) -> bool:
    if isinstance(message.time, str):
        return False
    if before.until is not None:
        return round(message.time - before.until, 3) > 0
    gap = NAMED_GAP if before.family else CHAT_GAP
    return not isinstance(before.time, str) and message.time - before.time > gap


def _merged(turns: Sequence[Message]) -> list[Message]:
    merged: list[Message] = []
    for speaker, same in itertools.groupby(turns, lambda message: message.speaker):
        run = list(same)
        if speaker:
            text = " ".join(message.text for message in run if message.text)
            run = [run[-1]._replace(text=text, weightless=any(x.weightless for x in run))]
        merged += run
    return merged


def _found(turns: Sequence[Message], family: str, options: ReadOptions) -> Found:
    texts, named = [turn.text for turn in turns], [turn.speaker for turn in turns]
    speakers = speakers_of(texts, named if all(named) else ())
    return Found(
        turns[0].place,
        texts,
        [turn.label for turn in turns],
        speakers,
        sides.learned(turns, speakers, options.speak_as),
        [place for place, turn in enumerate(turns) if turn.answer],
        family,
    )
