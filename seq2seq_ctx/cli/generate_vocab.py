"""Count the tokens of a text, for vocab_source or vocab_target."""

import argparse
import sys

from seq2seq_ctx.compat import token_files
from seq2seq_ctx.corpora.lines import read_lines


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("infile", nargs="?", help="By default, standard input.")
    parser.add_argument("--min_frequency", type=int, default=0, help="Keep counts above this.")
    parser.add_argument("--max_vocab_size", type=int, help="Keep this many of the commonest.")
    parser.add_argument("--downcase", nargs="?", const="true", default="", help="Lower the case.")
    parser.add_argument("--delimiter", default=" ", help="Between tokens; empty for characters.")
    parser.add_argument("--encoding", default="utf-8", help="The input's encoding.")


def run(flags: argparse.Namespace) -> None:
    if flags.infile:
        lines = token_files.lines_of([flags.infile], flags.encoding)
    else:
        lines = read_lines(sys.stdin.buffer, flags.encoding, "standard input", newline="\n")
    if flags.downcase.lower() not in ("", "false", "0"):
        lines = map(str.lower, lines)
    for token, count in token_files.count_tokens(lines, flags.delimiter)[: flags.max_vocab_size]:
        if count > flags.min_frequency:
            print(f"{token}\t{count}")
