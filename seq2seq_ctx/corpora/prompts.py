"""The user's side of conversations, from plain text or from raw Tick-Tock logs (Yu et al. 2016)."""

import re
from pathlib import Path

from seq2seq_ctx.corpora.lines import paragraphs, read_lines
from seq2seq_ctx.errors import DataError


def read_prompts(path: Path, encoding: str = "utf-8") -> list[list[str]]:
    """Reads a file, or every .txt file in a folder. Returns each conversation's prompts.

    Plain text has a prompt on each line and a blank line between conversations.
    """
    conversations = []
    for file in sorted(path.glob("*.txt")) if path.is_dir() else [path]:
        with file.open("rb") as content:
            lines = [line.strip() for line in read_lines(content, encoding, str(file))]
        if any(line.startswith("TickTock:") for line in lines):
            conversations += _from_log(lines)
        else:
            conversations += [prompts for _, prompts in paragraphs(lines)]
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
