"""Train a model, or resume training it."""

import argparse

from seq2seq_ctx import runtime
from seq2seq_ctx.config.loader import load_config, parse_mapping
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import entries

_FLAGS = [entry for entry in entries(Config()) if "." not in entry.key]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config_paths",
        default="",
        help="YAML files, comma-separated; later ones win, then flags.",
    )
    parser.add_argument(
        "--model_params", default="", help="Inline YAML over the files' model_params."
    )
    for entry in _FLAGS:
        parser.add_argument(f"--{entry.key}", help=entry.metadata["help"])


def read_config(flags: argparse.Namespace) -> Config:
    given = {e.key: value for e in _FLAGS if (value := getattr(flags, e.key)) is not None}
    model_params = parse_mapping(flags.model_params, "--model_params")
    if "extra_contexts" in given:
        given["extra_contexts"] = list(filter(None, given["extra_contexts"].split(",")))
    return load_config(flags.config_paths, model_params=model_params, **given)


def run(flags: argparse.Namespace) -> None:
    config = read_config(flags)
    runtime.import_tensorflow()
    from seq2seq_ctx.training.job import train

    for name, value in train(config).items():
        if isinstance(value, int | float):
            print(f"{name}: {value:.6g}")
    print(f"The model is in {config.output_dir}")
