"""Evaluates models, and writes that up as report.json and one self-contained report.html."""

import base64
import dataclasses
import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure

from seq2seq_ctx.config.schema import FAQ, Config
from seq2seq_ctx.config.settings import updated
from seq2seq_ctx.data import corpus
from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.evaluation import measures, sheets
from seq2seq_ctx.evaluation.correctness import Judged, cases_of, judge
from seq2seq_ctx.evaluation.curves import plot_curves, plot_trade_off
from seq2seq_ctx.evaluation.experiment import Scripts, run_experiment
from seq2seq_ctx.evaluation.metrics import paired_bootstrap
from seq2seq_ctx.inference.answering import open_signatures
from seq2seq_ctx.inference.signatures import Signatures
from seq2seq_ctx.storage import files
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.storage.paths import resolved

_DEFAULT_CONVERSATIONS, _DEFAULT_TURNS = 25, 7
_DEFAULT_REPLIES = 500
_WORST_PRINTED = 3

_log = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    model_dirs: Sequence[str]
    output_dir: Path
    data_settings: Mapping[str, str]  # as for training
    decodings: Sequence[str]
    prompts: Scripts | None = None  # by default, one speaker's turns of some test conversations
    outside: Sequence[str] = ()  # questions that an FAQ should decline
    replies: int | None = None
    sweep: bool = True
    sheet: int = 0  # contexts for people to rate


def evaluate(asked: Evaluation) -> dict[str, Any]:
    """Returns what report.json holds."""
    folders = _named([ModelFolder(path) for path in asked.model_dirs])
    if asked.sheet:
        sheets.require_no_sheet(asked.output_dir)
    test, source = _test_data(
        [each.read_config() for each in folders.values()], asked.data_settings
    )
    opened = {name: open_signatures(folder, {}, {}) for name, folder in folders.items()}
    writers = {name: each for name, each in opened.items() if isinstance(each, Signatures)}
    cases = cases_of(test, asked.replies or (_DEFAULT_REPLIES if writers else None))
    judged = {}
    for name, functions in opened.items():
        _log.info("Asking %s for %d replies", name, len(cases))
        judged[name] = judge(functions, cases, asked.decodings[0], asked.outside)

    report: dict[str, Any] = {"models": {}}
    if writers and test.size > 1:  # its controls need another conversation
        prompts = asked.prompts or _prompts(test)
        report = run_experiment(writers, test, prompts, asked.decodings, asked.sweep)
    report["models"] = {
        name: report["models"].get(name, {})
        | {"summary": folder.read_summary(), "correctness": judged[name].figures}
        for name, folder in folders.items()
    }
    report["data"] = source | {"conversations": test.size, "replies": len(cases)}
    report["decoding"], report["verdicts"] = asked.decodings[0], list(_verdicts(judged))
    files.write_json(asked.output_dir / "report.json", report)
    files.write_text(asked.output_dir / "report.html", render(report))
    if asked.sheet:
        said = {name: [reply.text for reply in each.replies] for name, each in judged.items()}
        said[sheets.TRUTH] = [case.truth for case in cases]
        sheets.write_sheet(asked.output_dir, [case.history for case in cases], said, asked.sheet)
    return report


def render(report: dict[str, Any]) -> str:
    loader = jinja2.PackageLoader(__package__, "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["styled"] = format
    models = report["models"]
    trained = {name: x["summary"] for name, x in models.items() if "curve" in x["summary"]}
    return environment.get_template("report.html").render(
        report,
        measures=measures,
        curves={x: _data_url(plot_curves(trained, [x])) for x in ("train", "dev") if trained},
        trade_offs={
            name: _data_url(plot_trade_off(model["correctness"]))
            for name, model in models.items()
            if "trade_off" in model["correctness"]
        },
    )


def in_brief(report: dict[str, Any]) -> Iterator[str]:
    """For the terminal."""
    data = report["data"]
    yield f"{data['replies']:,} replies from {data['name']}. {data['caution']}".strip()
    for name, model in report["models"].items():
        yield f"\n{name}"
        for key, measure in (measures.ANSWERING | measures.CORRECTNESS).items():
            if key in model["correctness"]:
                yield f"  {measure.title:<17}{model['correctness'][key]:>8{measure.style}}"
        for case in model["correctness"]["worst"][:_WORST_PRINTED]:
            yield f"  Among the worst: {case['prompt']:.200}"
            yield f"     true: {case['truth']:.200}\n    given: {case['reply']:.200}"
    yield from ["", *report["verdicts"]]


def _named(folders: Sequence[ModelFolder]) -> dict[str, ModelFolder]:
    for names in ([resolved(x.path).name for x in folders], [str(x.path) for x in folders]):
        if len(set(names)) == len(names):
            return dict(zip(names, folders, strict=True))
    raise ConfigError("--model_dir names the same folder twice.")


def _test_data(
    configs: Sequence[Config], settings: Mapping[str, str]
) -> tuple[Dialogues, dict[str, str]]:
    """Also returns what the data is called, and any caution about it."""
    if any(config.params.verbatim for config in configs):
        raise ConfigError(
            "The report is for dialogue models. Use `metrics` and infer for this one."
        )
    given = settings.get("test_dialogues") or settings.get("dialogues")
    corpora = {"own"} if given else {config.dialogue_corpus for config in configs}
    if len(corpora) > 1:
        names = " and ".join(sorted(corpora))
        raise ConfigError(f"Models trained on {names} have no test split in common.")
    if corpora == {"own"} and not given:
        raise ConfigError("Name held-out conversations with --test_dialogues, or give --dialogues.")
    config = updated(configs[0], {**settings, "dialogue_corpus": corpora.pop()})
    test = corpus.load_dialogues(config, ["test"])["test"]
    if config.test_dialogues:
        return test, {"name": config.test_dialogues, "caution": ""}
    faqs = [each.model == FAQ for each in configs]
    if test.size and not all(faqs):
        name = f"the test split of {given or config.dialogue_corpus}"
        caution = "An FAQ that was made from this file has seen them." if any(faqs) else ""
        return test, {"name": name, "caution": caution}
    whole = dataclasses.replace(config, dialogues=None, dev_dialogues=None, test_dialogues=given)
    caution = "That is the whole file. For a model that learned from it, this tests memory alone."
    test = corpus.load_dialogues(whole, ["test"], report=False)["test"]
    return test, {"name": str(given), "caution": caution}


def _prompts(test: Dialogues) -> Scripts:
    """The turns of whoever is not learned, or of the first speaker, in some long conversations."""
    conversations = test.first(test.size)
    sides = conversations.with_values(test.learned(np.arange(test.size))).to_list()
    ranked = sorted(
        zip(conversations.to_list(), sides, strict=True), key=lambda x: len(x[0]) < _DEFAULT_TURNS
    )
    return [
        [x.decode() for x, own in zip(turns, side, strict=True) if not own]
        or [x.decode() for x in turns[::2]]
        for turns, side in ranked[:_DEFAULT_CONVERSATIONS]
    ]


def _verdicts(judged: Mapping[str, Judged]) -> Iterator[str]:
    for key, claim in (
        ("chrf", "has the replies closest to the true ones"),
        ("bits_per_byte", "predicts the true replies best"),
    ):
        values = {name: each.figures[key] for name, each in judged.items() if key in each.figures}
        if len(values) > 1:
            best, second, *_ = sorted(values, key=values.__getitem__, reverse=key == "chrf")
            clear = _is_clear(judged[best].merits[key] - judged[second].merits[key])
            title, style, _ = measures.CORRECTNESS[key]
            yield (
                f"{best} {claim}: {title} {values[best]:{style}}, against {values[second]:{style}} "
                f"for {second}. That lead is {'clear' if clear else 'within chance'}."
            )


def _is_clear(leads: np.ndarray) -> bool:
    """Whether the 95% interval of the mean lead, over the replies, lies above nothing."""
    return (
        paired_bootstrap(len(leads), lambda drawn: {"lead": leads[drawn].mean()})["lead"]["low"] > 0
    )


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
