"""Write a SavedModel for TensorFlow Serving."""

import argparse

from seq2seq_ctx import api
from seq2seq_ctx.cli import common


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model_dir", required=True, help="A model folder.")
    parser.add_argument("--export_dir", required=True, help="Gets the next numbered subfolder.")
    common.add_decoding_flags(parser)


def run(flags: argparse.Namespace) -> None:
    params = common.model_params(flags)
    print(api.export(flags.model_dir, flags.export_dir, flags.decoding, params))
