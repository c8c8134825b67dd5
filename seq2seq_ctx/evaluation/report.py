"""Runs the experiment and writes it up as report.json and one self-contained report.html."""

import base64
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from seq2seq_ctx.config.settings import updated
from seq2seq_ctx.data import corpus
from seq2seq_ctx.errors import ConfigError, DataError
from seq2seq_ctx.evaluation.curves import plot_curves
from seq2seq_ctx.evaluation.experiment import Scripts, run_experiment
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import ModelFolder

_DEFAULT_CONVERSATIONS, _DEFAULT_TURNS = 25, 7


def evaluate(
    model_dirs: Sequence[str | os.PathLike[str]],
    output_dir: Path,
    prompts: Scripts | None,
    decodings: Sequence[str],
    sweep: bool = True,
    **data_settings: str | None,
) -> None:
    """With no `prompts`, one speaker's turns are taken from some long test conversations."""
    folders = [ModelFolder(path) for path in model_dirs]
    configs = [folder.read_config() for folder in folders]
    if any(config.params.verbatim for config in configs):
        raise ConfigError(
            "The report is for dialogue models. Use `metrics` and infer for this one."
        )
    if data_settings.get("dialogues") or data_settings.get("test_dialogues"):
        data_settings["dialogue_corpus"] = "own"
    elif len(corpora := sorted({config.dialogue_corpus for config in configs})) > 1:
        raise ConfigError(
            f"Models trained on {' and '.join(corpora)} have no test split in common."
        )
    split = corpus.load_dialogues(updated(configs[0], data_settings), ["test"])["test"]
    if split.size < 2:
        raise DataError(
            f"The test split has {split.size} conversations, and needs two. A small corpus is "
            "learned in full, so give others as --test_dialogues."
        )
    test = split.first(split.size)
    if prompts is None:
        ranked = sorted(test.to_list(), key=lambda turns: len(turns) < _DEFAULT_TURNS)
        prompts = [
            [turn.decode() for turn in turns[::2]] for turns in ranked[:_DEFAULT_CONVERSATIONS]
        ]
    report = run_experiment(folders, split, prompts, decodings, sweep)
    files.write_json(output_dir / "report.json", report)
    files.write_text(output_dir / "report.html", render(report))


def render(report: dict[str, Any]) -> str:
    loader = jinja2.PackageLoader(__package__, "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template("report.html").render(report, curves=_curves(report["models"]))


def _curves(models: dict[str, Any]) -> str:
    """The loss curves as a data URL."""
    figure = plot_curves({name: model["summary"] for name, model in models.items()})
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
