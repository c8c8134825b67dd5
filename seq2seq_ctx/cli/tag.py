"""Write the dialogue act of each line of input, and its probability."""

import argparse
import json

import seq2seq_ctx
from seq2seq_ctx.cli import common


def add_flags(parser: argparse.ArgumentParser) -> None:
    common.add_model_flag(parser)
    common.add_input_flags(parser, "an utterance")
    parser.add_argument(
        "--json", action="store_true", help="Write JSON with every act's probability."
    )


def run(flags: argparse.Namespace) -> None:
    lines = common.input_lines(flags)
    for tag in seq2seq_ctx.load(flags.model_dir).tag(lines):
        print(json.dumps(vars(tag)) if flags.json else f"{tag.act}\t{tag.probability:.3f}")
