"""The user's side of conversations, from a user's files or raw Tick-Tock logs (Yu et al. 2016)."""

import re
from pathlib import Path

from seq2seq_ctx.corpora import own, sources
from seq2seq_ctx.corpora.dialogue import Found, speakers_of
from seq2seq_ctx.corpora.lines import paragraphs
from seq2seq_ctx.corpora.messages import ReadOptions
from seq2seq_ctx.errors import DataError


def read_prompts(path: Path, encoding: str = "utf-8") -> list[list[str]]:
    """Reads a file, or each file of a known format in a folder. Returns conversations' prompts.

    Plain text has a prompt on each line and a blank line between conversations. Of a table, JSON
    or subtitles, read as for training, the prompts are the first speaker's turns.
    """
    files = [path]
    if path.is_dir():
        files = [each for each in sorted(path.iterdir()) if _is_known(each.name)]
    conversations: list[list[str]] = []
    for file in files:
        if own.is_structured(file.name):
            found = own.read_and_report(str(file), ReadOptions(encoding, purpose="reply"))
            conversations += filter(None, map(_first_speakers, found))
            continue
        with sources.opened(str(file)) as opened:
            lines = [line.strip() for each in opened for line in each.lines(encoding)]
        if any(line.startswith("TickTock:") for line in lines):
            conversations += _from_log(lines)
        else:
            conversations += [prompts for _, prompts in paragraphs(lines)]
    if not conversations:
        raise DataError(f"{path} holds no prompts.")
    return conversations


def _is_known(name: str) -> bool:
    return not name.startswith(".") and (own.is_structured(name) or name.lower().endswith(".txt"))


def _first_speakers(found: Found) -> list[str]:
    speakers = speakers_of(found.turns, found.speakers)
    spoken = zip(found.unanswered, speakers, strict=False)
    return [own.one_line(turn) for turn, speaker in spoken if turn and speaker == speakers[0]]


def _from_log(lines: list[str]) -> list[list[str]]:
    conversations: list[list[str]] = [[]]
    for line in lines:
        if re.fullmatch(r"Turn:\s*1", line):
            conversations.append([])
        elif line.startswith("You:") and (prompt := line.removeprefix("You:").strip()):
            conversations[-1].append(prompt)
    return [conversation for conversation in conversations if conversation]
