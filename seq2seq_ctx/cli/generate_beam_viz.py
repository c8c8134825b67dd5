"""Draw a DumpBeams file as a page for each input."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-d", "--data", type=Path, required=True, help="What DumpBeams wrote.")
    parser.add_argument("-o", "--output_dir", type=Path, required=True, help="Gets the pages.")
    parser.add_argument("-v", "--vocab", help="The vocab_target file; without it, ids are shown.")


def run(flags: argparse.Namespace) -> None:
    from seq2seq_ctx.compat.beam_pages import write_pages

    write_pages(flags.data, flags.output_dir, flags.vocab)
