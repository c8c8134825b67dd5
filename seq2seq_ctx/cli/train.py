"""Train a model, or resume training it."""

import argparse
import dataclasses
import tempfile

from seq2seq_ctx import api
from seq2seq_ctx.compat.names import OBSOLETE
from seq2seq_ctx.config.loader import parse_mapping, parse_yaml
from seq2seq_ctx.config.schema import Config
from seq2seq_ctx.config.settings import entries

_FLAGS = [entry for entry in entries(Config()) if "." not in entry.key]
_MAPPINGS, _LISTS = (
    ("model_params", "input_pipeline_train", "input_pipeline_dev"),
    ("hooks", "metrics"),
)
_OBSOLETE = [name for name in OBSOLETE if "." not in name]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config_paths",
        default="",
        help="YAML files, comma-separated; later ones win, then flags.",
    )
    for name in (*_MAPPINGS, *_LISTS):
        parser.add_argument(f"--{name}", default="", help=f"Inline YAML over the files' {name}.")
    for entry in _FLAGS:
        bare = {"nargs": "?", "const": "true"} if entry.kind is bool else {}
        parser.add_argument(f"--{entry.key}", help=entry.metadata["help"], **bare)  # type: ignore[arg-type]
    for name in _OBSOLETE:
        parser.add_argument(f"--{name}", nargs="?", const="true", help=argparse.SUPPRESS)


def read_config(flags: argparse.Namespace) -> Config:
    names = [*(entry.key for entry in _FLAGS), *_OBSOLETE]
    given = {name: value for name in names if (value := getattr(flags, name)) is not None}
    for name in (*_MAPPINGS, *_LISTS):
        if text := getattr(flags, name):
            given[name] = (parse_yaml if name in _LISTS else parse_mapping)(text, f"--{name}")
    if "extra_contexts" in given:
        given["extra_contexts"] = list(filter(None, given["extra_contexts"].split(",")))
    return api.load_config(flags.config_paths, **given)


def run(flags: argparse.Namespace) -> None:
    config = read_config(flags)
    if config.params.verbatim and not config.output_dir:
        config = dataclasses.replace(config, output_dir=tempfile.mkdtemp())
        print(f"With no --output_dir, the model goes to {config.output_dir}", flush=True)
    for name, value in api.run_training(config).items():
        if isinstance(value, int | float):
            print(f"{name}: {value:.6g}")
    print(f"The model is in {config.output_dir}")
