"""Show what training would make of a corpus."""

import argparse

from seq2seq_ctx import runtime
from seq2seq_ctx.cli import train
from seq2seq_ctx.errors import ConfigError


def add_flags(parser: argparse.ArgumentParser) -> None:
    train.add_flags(parser)


def run(flags: argparse.Namespace) -> None:
    config = train.read_config(flags)
    if config.params.verbatim:
        raise ConfigError(f"inspect is for dialogue models, and not for {config.model}.")
    runtime.import_tensorflow()
    from seq2seq_ctx.training.inspection import describe

    for line in describe(config):
        print(line, flush=True)
