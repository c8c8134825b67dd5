"""The user's side of conversations, from plain text or from raw Tick-Tock logs (Yu et al. 2016)."""

import itertools
import re
from pathlib import Path

from seq2seq_ctx.corpora.plain import decode_lines
from seq2seq_ctx.errors import DataError


def read_prompts(path: Path, encoding: str = "utf-8") -> list[list[str]]:
    """Reads a file, or every .txt file in a folder. Returns each conversation's prompts.

    Plain text has a prompt on each line and a blank line between conversations.
    """
    conversations = []
    for file in sorted(path.glob("*.txt")) if path.is_dir() else [path]:
        lines = [line.strip() for line in decode_lines(file.read_bytes(), encoding, str(file))]
        if any(line.startswith("TickTock:") for line in lines):
            conversations += _from_log(lines)
        else:
            conversations += [list(run) for spoken, run in itertools.groupby(lines, bool) if spoken]
    if not conversations:
        raise DataError(f"{path} holds no prompts.")
    return conversations


def _from_log(lines: list[str]) -> list[list[str]]:
    conversations: list[list[str]] = [[]]
    for line in lines:
        if re.fullmatch(r"Turn:\s*1", line):
            conversations.append([])
        elif line.startswith("You:") and (prompt := line.removeprefix("You:").strip()):
            conversations[-1].append(prompt)
    return [conversation for conversation in conversations if conversation]
