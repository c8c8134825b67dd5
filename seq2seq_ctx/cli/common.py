"""Flags that several commands share."""

import argparse
from typing import TYPE_CHECKING, Any

from seq2seq_ctx import api
from seq2seq_ctx.config.decoding import PRESETS
from seq2seq_ctx.config.loader import parse_mapping
from seq2seq_ctx.config.settings import flatten
from seq2seq_ctx.errors import ConfigError

if TYPE_CHECKING:
    from seq2seq_ctx.inference.bot import Bot


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model_dir", help="A model folder or an export. Required.")


def required(model_dir: str | None) -> str:
    if not model_dir:
        raise ConfigError("--model_dir is missing.")
    return str(model_dir)


def add_decoding_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--decoding", default="default", choices=list(PRESETS), help="How to reply."
    )
    parser.add_argument(
        "--model_params",
        default="",
        help="Inline YAML of inference.* or faq.* keys, such as '{inference.min_length: 8}'.",
    )


def add_reply_flags(parser: argparse.ArgumentParser) -> None:
    add_model_flag(parser)
    add_decoding_flags(parser)
    parser.add_argument(
        "--seed", type=int, default=0, help="Varies the replies of --decoding sample."
    )
    parser.add_argument(
        "--act", help="Ask for a question, opinion, statement, acceptance or rejection."
    )


def model_params(flags: argparse.Namespace) -> dict[str, Any]:
    return flatten(parse_mapping(flags.model_params, "--model_params"))


def load_bot(flags: argparse.Namespace) -> "Bot":
    return api.load(required(flags.model_dir), flags.decoding, model_params(flags))
