"""The paper's experiment: the figures behind its tables and plots, for any of our models."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from seq2seq_ctx.data.dialogues import Dialogues
from seq2seq_ctx.evaluation.heldout import HeldOut, HeldOutScorer, TranscriptScorer
from seq2seq_ctx.evaluation.metrics import measured, paired_bootstrap, reply_metrics
from seq2seq_ctx.inference.bot import Bot
from seq2seq_ctx.inference.signatures import Signatures
from seq2seq_ctx.inference.trained import Trained
from seq2seq_ctx.storage.folder import ModelFolder

Scripts = Sequence[Sequence[str]]  # the prompts of each conversation

SWEEP_WIDTHS, SWEEP_PENALTIES = (3, 10, 30, 100), (0.0, 1.0, 2.0)
_ATTENTION_MAPS = 2

_log = logging.getLogger(__name__)


def play(bot: Bot, conversations: Scripts, decoding: str) -> list[list[str]]:
    """Answers each conversation's prompts in turn, with the model's own replies in the history.

    Returns the transcripts, in which prompts and replies alternate.
    """
    transcripts: list[list[str]] = [[] for _ in conversations]
    for turn in range(max(map(len, conversations))):
        going = [index for index, prompts in enumerate(conversations) if turn < len(prompts)]
        for index in going:
            transcripts[index].append(conversations[index][turn])
        replies = bot.reply_batch([transcripts[index] for index in going], decoding)
        for index, reply in zip(going, replies, strict=True):
            transcripts[index].append(reply.text)
    return transcripts


def run_experiment(
    opened: Mapping[str, Signatures],
    test: Dialogues,
    prompts: Scripts,
    decodings: Sequence[str],
    sweep: bool = True,
) -> dict[str, Any]:
    """Differences are from the first model. The sweep is of the last small one with a context."""
    models, held_out, names = {}, {}, list(opened)
    trained = {name: functions.models for name, functions in opened.items()}
    for name in names:
        _log.info("Playing the prompts to %s", name)
        models[name], held_out[name] = _evaluate(opened[name], test, prompts, decodings)
    first, words = names[0], {name: x.generator.vocabulary.surfaces for name, x in trained.items()}
    for name in names[1:]:
        difference = _test_difference(held_out[name], held_out[first])
        if words[name] != words[first]:  # so a token is another thing to each
            del difference["perplexity"]
        models[name]["test_difference"] = difference
        for decoding, played in models[name]["decodings"].items():
            played["difference"] = _reply_difference(played, models[first]["decodings"][decoding])
    report: dict[str, Any] = {"prompts": prompts, "reference": first, "models": models}
    report["same_vocabulary"] = all(each == words[first] for each in words.values())
    small = [name for name in names if not trained[name].params.pretrained]
    if sweep and small:
        name = next((name for name in reversed(small) if "control" in models[name]), small[-1])
        _log.info("Sweeping the beam settings of %s", name)
        rows = _sweep(trained[name].folder, prompts, models[name]["decodings"][decodings[0]])
        report["sweep"] = {"model": name, "rows": rows}
    return report


def _evaluate(
    functions: Signatures, test: Dialogues, prompts: Scripts, decodings: Sequence[str]
) -> tuple[dict[str, Any], HeldOut]:
    bot, generator = Bot(functions), functions.models.generator
    scorer = (TranscriptScorer if generator.config.pretrained else HeldOutScorer)(generator, test)
    held_out = scorer.score()
    results: dict[str, Any] = {"test": held_out.figures(), "decodings": {}}
    if generator.config.use_context:
        swapped = scorer.score(swap_context=True)
        results["control"] = {
            "test": swapped.figures(),
            "difference": _test_difference(swapped, held_out),
        }
    for decoding in decodings:
        replies = [transcript[1::2] for transcript in play(bot, prompts, decoding)]
        metrics = reply_metrics([measured(reply) for each in replies for reply in each])
        results["decodings"][decoding] = {"replies": replies, "metrics": metrics}
    played = results["decodings"][decodings[0]]
    shown = zip(_histories(prompts, played)[:_ATTENTION_MAPS], _flat(played), strict=False)
    attends = generator.config.attends
    results["attention"] = [bot.attention(*pair)._asdict() for pair in shown if attends]
    return results, held_out


def _flat(played: dict[str, Any]) -> list[str]:
    return [reply for conversation in played["replies"] for reply in conversation]


def _histories(prompts: Scripts, played: dict[str, Any]) -> list[list[str]]:
    """What the model had been told before each of its replies."""
    histories = []
    for asked, answered in zip(prompts, played["replies"], strict=True):
        turns = [turn for pair in zip(asked, answered, strict=True) for turn in pair]
        histories += [turns[:end] for end in range(1, len(turns), 2)]
    return histories


def _minus(ours: dict[str, float], theirs: dict[str, float]) -> dict[str, float]:
    return {name: ours[name] - theirs[name] for name in ours if name in theirs}


def _test_difference(ours: HeldOut, theirs: HeldOut) -> dict[str, Any]:
    """Resamples whole conversations."""
    return paired_bootstrap(
        len(ours.nats), lambda drawn: _minus(ours.figures(drawn), theirs.figures(drawn))
    )


def _reply_difference(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Resamples prompts."""
    sides = [[measured(reply) for reply in _flat(played)] for played in (ours, theirs)]

    def differences(drawn: np.ndarray) -> dict[str, float]:
        return _minus(*(reply_metrics([side[index] for index in drawn]) for side in sides))

    return paired_bootstrap(len(sides[0]), differences)


def _sweep(folder: ModelFolder, prompts: Scripts, played: dict[str, Any]) -> list[dict[str, Any]]:
    """Every setting answers the same histories, so one search serves each choice of beam."""
    histories, rows = _histories(prompts, played), []
    for width in SWEEP_WIDTHS:
        for penalty in SWEEP_PENALTIES:
            params = {
                "inference.beam_search.beam_width": width,
                "inference.beam_search.length_penalty_weight": penalty,
                "inference.max_length": 30,
            }
            found = Bot(Signatures(Trained(folder, params))).reply_batch(histories, "greedy")
            for chosen in sorted({1, 3, width}):
                replies = [measured(reply.nbest[:chosen][-1].text) for reply in found]
                settings = {"beam_width": width, "length_penalty": penalty, "chosen_beam": chosen}
                rows.append(settings | reply_metrics(replies))
    return rows
