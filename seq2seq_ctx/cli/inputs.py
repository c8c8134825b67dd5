"""What infer and tag read: lines of plain text, or conversations in any format that train reads."""

import argparse
import sys
from typing import Literal

from seq2seq_ctx.corpora import own, sources
from seq2seq_ctx.corpora.dialogue import Found
from seq2seq_ctx.corpora.lines import read_lines
from seq2seq_ctx.corpora.messages import ReadOptions


def add_flags(parser: argparse.ArgumentParser, each_line: str) -> None:
    given = parser.add_mutually_exclusive_group()
    given.add_argument(
        "file",
        nargs="?",
        default="-",
        help=f"A text file with {each_line} on each line; by default, standard input. "
        "A table, JSON or subtitles are read as --dialogues.",
    )
    given.add_argument("--dialogues", help="Conversations: a file, folder or glob, as for train.")
    parser.add_argument("--encoding", default="utf-8", help="The input's encoding.")
    parser.add_argument(
        "--columns", default="", help="Which column or field is what, as for train."
    )


def read_dialogues(flags: argparse.Namespace, tabs_separate: bool) -> list[list[str]]:
    """The turns that are to be answered. A reply that the file already gives is left out."""
    if not tabs_separate and not _is_structured(flags):
        return [["\t".join(each.turns)] for each in read(flags, "reply")]
    return [turns for each in read(flags, "reply") for turns in each.asked]


def read(flags: argparse.Namespace, purpose: Literal["reply", "tag"]) -> list[Found]:
    """In plain text each line is a conversation, blank or not, so that output lines up with it."""
    if _is_structured(flags):
        options = ReadOptions(flags.encoding, flags.columns, purpose=purpose)
        return own.read_and_report(flags.dialogues or flags.file, options)
    if flags.file == "-":
        lines = list(read_lines(sys.stdin.buffer, flags.encoding, "standard input"))
    else:
        with sources.opened(flags.file) as files:
            lines = [line for file in files for line in file.lines(flags.encoding)]
    return [Found(flags.file, line.split("\t")) for line in lines]


def _is_structured(flags: argparse.Namespace) -> bool:
    return bool(flags.dialogues) or own.is_structured(flags.file)
