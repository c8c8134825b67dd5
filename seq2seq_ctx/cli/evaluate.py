"""Compare models as the paper does, in report.json and report.html."""

import argparse
from pathlib import Path

from seq2seq_ctx import runtime
from seq2seq_ctx.config.decoding import check_preset
from seq2seq_ctx.corpora.prompts import read_prompts

_AS_FOR_TRAINING = ("dev_dialogues", "columns", "speak_as", "manual_dir", "data_dir")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model_dir",
        required=True,
        help="Model folders, comma-separated; the first is the reference.",
    )
    parser.add_argument("--output_dir", required=True, type=Path, help="Where the report goes.")
    parser.add_argument(
        "--prompts",
        type=Path,
        help="Text, a table, JSON, a Tick-Tock log or a folder of them; else test turns.",
    )
    parser.add_argument("--encoding", default="utf-8", help="Of the prompts and dialogues.")
    parser.add_argument(
        "--decoding", default="default,greedy,paper_beam", help="Decodings, comma-separated."
    )
    parser.add_argument("--no_sweep", action="store_true", help="Leave out the slow beam sweep.")
    parser.add_argument("--dialogues", help="As for training; its test split is used.")
    parser.add_argument("--test_dialogues", help="Held-out conversations, in place of that split.")
    for name in _AS_FOR_TRAINING:
        parser.add_argument(f"--{name}", help="As for training.")


def run(flags: argparse.Namespace) -> None:
    decodings = [check_preset(name.strip()) for name in flags.decoding.split(",")]
    prompts = read_prompts(flags.prompts, flags.encoding) if flags.prompts else None
    runtime.import_tensorflow()
    from seq2seq_ctx.evaluation.report import evaluate

    names = ("dialogues", "test_dialogues", "encoding", *_AS_FOR_TRAINING)
    evaluate(
        [path.strip() for path in flags.model_dir.strip(", ").split(",")],
        flags.output_dir,
        prompts,
        decodings,
        sweep=not flags.no_sweep,
        **{name: value for name in names if (value := getattr(flags, name)) is not None},
    )
    print(flags.output_dir / "report.html")
