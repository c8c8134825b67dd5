"""The flags of tf-seq2seq's infer, which its two models take."""

import argparse
from typing import Any

from seq2seq_ctx import runtime
from seq2seq_ctx.cli import common, inputs
from seq2seq_ctx.compat.components import DecodeText, Pipeline, components
from seq2seq_ctx.config.loader import parse_mapping, parse_yaml, read_file
from seq2seq_ctx.config.settings import flatten, suggestion, updated
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.inference.batches import BATCH_SIZE

_FLAGS = {
    "tasks": "Inline YAML: a list of DecodeText (the default), DumpAttention and DumpBeams.",
    "input_pipeline": "Inline YAML, in place of a file.",
    "checkpoint_path": "A model.ckpt-<step> in the model folder; by default the newest.",
    "batch_size": "Lines decoded together.",
    "config_path": "A YAML file of these flags, model_dir and model_params. A flag beats it.",
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for BasicSeq2Seq and AttentionSeq2Seq")
    for name, help in _FLAGS.items():
        group.add_argument(f"--{name}", help=help)


def wanted(flags: argparse.Namespace) -> bool:
    return any(getattr(flags, name) for name in _FLAGS)


def run(flags: argparse.Namespace) -> None:
    given = _settings(flags)
    tasks = components("tasks", given.get("tasks")) or (DecodeText(),)
    piped = flatten({"input_pipeline": given.get("input_pipeline")})
    pipeline = updated(Pipeline(), piped, "input_pipeline.", loose=True)
    batch_size = given.get("batch_size", BATCH_SIZE)
    if not str(batch_size).isdecimal() or not int(batch_size):
        raise ConfigError(f"batch_size is {batch_size!r}, but must be 1 or more.")
    model_dir = common.required(given.get("model_dir"))
    runtime.import_tensorflow()
    from seq2seq_ctx.compat.pipelines import read_sources
    from seq2seq_ctx.compat.tasks import open_translator, run_tasks
    from seq2seq_ctx.storage.folder import ModelFolder

    translate = open_translator(
        ModelFolder(model_dir),
        tasks,
        flags.decoding,
        flatten(given.get("model_params") or {}) | common.model_params(flags),
        piped.get("input_pipeline.params.source_delimiter"),
        given.get("checkpoint_path"),
    )
    if given.get("input_pipeline"):
        lines = read_sources(pipeline, flags.encoding)
    else:
        lines = ["".join(turns[-1:]) for turns in inputs.read_dialogues(flags, tabs_separate=False)]
    for line in run_tasks(tasks, translate(lines, int(batch_size))):
        print(line)


def _settings(flags: argparse.Namespace) -> dict[str, Any]:
    known = {*_FLAGS, "model_dir", "model_params"} - {"config_path"}
    given = dict(read_file(flags.config_path, known)) if flags.config_path else {}
    for key in set(given) - known:
        raise ConfigError(f"{flags.config_path}: unknown key {key}. {suggestion(str(key), known)}")
    given |= {key: value for key in known - {"model_params"} if (value := getattr(flags, key))}
    for key, parse in (
        ("tasks", parse_yaml),
        ("input_pipeline", parse_mapping),
        ("model_params", parse_mapping),
    ):
        if isinstance(given.get(key), str):
            given[key] = parse(given[key], key)
    return given
