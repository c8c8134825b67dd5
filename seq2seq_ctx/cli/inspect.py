"""Show what training would make of a corpus."""

import argparse
from pathlib import Path

from seq2seq_ctx import runtime
from seq2seq_ctx.cli import train
from seq2seq_ctx.corpora import own
from seq2seq_ctx.errors import ConfigError


def add_flags(parser: argparse.ArgumentParser) -> None:
    train.add_flags(parser)
    parser.add_argument(
        "--output", type=Path, help="Write the --dialogues, as understood, to this .jsonl file."
    )


def run(flags: argparse.Namespace) -> None:
    config = train.read_config(flags)
    if config.params.verbatim:
        raise ConfigError(f"inspect is for dialogue models, and not for {config.model}.")
    if flags.output and not config.dialogues:
        raise ConfigError("--output writes the files that --dialogues names. Give that too.")
    given = filter(None, (config.dialogues, config.dev_dialogues, config.test_dialogues))
    if flags.output and any(own.is_read_by(pattern, flags.output) for pattern in given):
        raise ConfigError(f"{flags.output} is among the files to read. Choose another --output.")
    runtime.import_tensorflow()
    from seq2seq_ctx.training.inspection import describe

    for line in describe(config):
        print(line, flush=True)
    if flags.output and config.dialogues:
        from seq2seq_ctx.data.corpus import read_options
        from seq2seq_ctx.storage.files import replacing

        options = read_options(config)
        with replacing(flags.output) as file:
            file.writelines(line.encode() for line in own.as_json_lines(config.dialogues, options))
