"""Flags and input handling that several commands share."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import seq2seq_ctx
from seq2seq_ctx.config.decoding import PRESETS
from seq2seq_ctx.config.loader import parse_mapping
from seq2seq_ctx.config.settings import flatten
from seq2seq_ctx.corpora.plain import decode_lines

if TYPE_CHECKING:
    from seq2seq_ctx.inference.bot import Bot


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model_dir", required=True, help="A model folder or an export.")


def add_decoding_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--decoding", default="default", choices=list(PRESETS), help="How to reply."
    )
    parser.add_argument(
        "--model_params",
        default="",
        help="Inline YAML of inference.* keys, such as '{inference.min_length: 8}'.",
    )


def add_reply_flags(parser: argparse.ArgumentParser) -> None:
    add_model_flag(parser)
    add_decoding_flags(parser)
    parser.add_argument(
        "--seed", type=int, default=0, help="Varies the replies of --decoding sample."
    )


def add_input_flags(parser: argparse.ArgumentParser, each_line: str) -> None:
    help_text = f"A text file with {each_line} on each line; by default, standard input."
    parser.add_argument("file", nargs="?", default="-", help=help_text)
    parser.add_argument("--encoding", default="utf-8", help="The input's encoding.")


def model_params(flags: argparse.Namespace) -> dict[str, Any]:
    return flatten(parse_mapping(flags.model_params, "--model_params"))


def load_bot(flags: argparse.Namespace) -> "Bot":
    return seq2seq_ctx.load(flags.model_dir, flags.decoding, model_params(flags))


def input_lines(flags: argparse.Namespace) -> list[str]:
    if flags.file == "-":
        return decode_lines(sys.stdin.buffer.read(), flags.encoding, "standard input")
    return decode_lines(Path(flags.file).read_bytes(), flags.encoding, flags.file)
