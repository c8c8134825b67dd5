"""Tell whether models' replies are right, and compare them, in report.json and report.html."""

import argparse
from pathlib import Path

from seq2seq_ctx import runtime
from seq2seq_ctx.cli import common
from seq2seq_ctx.config.decoding import check_preset
from seq2seq_ctx.corpora.prompts import read_prompts
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.evaluation import sheets

_AS_FOR_TRAINING = ("dev_dialogues", "columns", "speak_as", "manual_dir", "data_dir")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model_dir", help="Model folders, comma-separated; the first is the reference."
    )
    parser.add_argument("--output_dir", required=True, type=Path, help="Where the report goes.")
    parser.add_argument("--test_dialogues", help="Conversations that the models have not seen.")
    parser.add_argument("--dialogues", help="Or those of training, whose test split is used.")
    parser.add_argument("--decline", type=Path, help="Questions that an FAQ should decline.")
    parser.add_argument(
        "--replies", type=int, help="How many to judge. By default 500, and for FAQs alone all."
    )
    parser.add_argument(
        "--prompts",
        type=Path,
        help="To play: text, a table, JSON, a Tick-Tock log or a folder of them; else test turns.",
    )
    parser.add_argument("--encoding", default="utf-8", help="Of all those files.")
    parser.add_argument(
        "--decoding", default="default,greedy,paper_beam", help="Decodings, comma-separated."
    )
    parser.add_argument("--no_sweep", action="store_true", help="Leave out the slow beam sweep.")
    parser.add_argument(
        "--sheet",
        type=int,
        nargs="?",
        const=100,
        default=0,
        help="Also write a blind sheet of this many contexts, for people to rate.",
    )
    parser.add_argument("--tally", help="Only count the ratings in this filled sheet, or glob.")
    for name in _AS_FOR_TRAINING:
        parser.add_argument(f"--{name}", help="As for training.")


def run(flags: argparse.Namespace) -> None:
    if flags.tally:
        print(*sheets.tally(flags.tally, flags.output_dir / sheets.KEY, flags.encoding), sep="\n")
        return
    if flags.sheet < 0 or (flags.replies is not None and flags.replies < 1):
        raise ConfigError("--replies and --sheet must be at least 1.")
    model_dirs = [x.strip() for x in common.required(flags.model_dir).strip(", ").split(",")]
    decodings = [check_preset(name.strip()) for name in flags.decoding.split(",")]
    prompts, outside = (
        read_prompts(path, flags.encoding) if path else []
        for path in (flags.prompts, flags.decline)
    )
    names = ("dialogues", "test_dialogues", "encoding", *_AS_FOR_TRAINING)
    settings = {name: value for name in names if (value := getattr(flags, name)) is not None}
    runtime.import_tensorflow()
    from seq2seq_ctx.evaluation.report import Evaluation, evaluate, in_brief

    asked = Evaluation(
        model_dirs,
        flags.output_dir,
        settings,
        decodings,
        prompts,
        [question for questions in outside for question in questions],
        flags.replies,
        sweep=not flags.no_sweep,
        sheet=flags.sheet,
    )
    print(*in_brief(evaluate(asked)), sep="\n")
    if flags.sheet:
        print(flags.output_dir / sheets.SHEET)
    print(flags.output_dir / "report.html")
