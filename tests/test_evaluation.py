import html
import json
import math
import re

import numpy as np
import pytest
from conftest import tiny_config

from seq2seq_ctx.cli.main import main
from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.corpora.prompts import read_prompts
from seq2seq_ctx.evaluation import experiment
from seq2seq_ctx.evaluation.metrics import measured, paired_bootstrap, reply_metrics
from seq2seq_ctx.evaluation.specificity import specificity
from seq2seq_ctx.training.job import train

MARKUP = "<script>alert(1)</script>"


def test_metrics_count_words():
    metrics = reply_metrics([measured(text) for text in ["No.", "no .", "I do, I do, I do."]])
    del metrics["specificity"]
    assert metrics == pytest.approx(
        {
            "median_length": 2,
            "mean_length": 13 / 3,
            "diversity": 5 / 13,
            "distinct_2": 5 / 10,
            "commonest_share": 2 / 3,
            "looping_share": 1 / 3,
        }
    )


def test_bootstrap_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(1).normal(3, 2, 400)
    interval = paired_bootstrap(400, lambda drawn: {"mean": values[drawn].mean()})["mean"]
    margin = 1.96 * values.std() / 20
    expected = {
        "difference": values.mean(),
        "low": values.mean() - margin,
        "high": values.mean() + margin,
    }
    assert interval == pytest.approx(expected, abs=0.02)


def test_specificity_rises_with_detail_and_not_with_repetition():
    vague, detailed = "I am sorry.", "The 9:40 train to Leeds was cancelled in March 2019."
    assert 0 < specificity(vague) < 0.2 < 0.6 < specificity(detailed) < 1
    for sentence in (vague, detailed):
        assert specificity(" ".join([sentence] * 9)) == specificity(sentence)


def test_prompts_come_from_plain_text_or_tick_tock_logs(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbf\r\nOne\r\nTwo\r\n \r\n\r\nThree")
    turn = "Turn: {}\nYou: {}\nTickTock: Hm.\nAppropriateness: 2\n\n"
    turns = [(1, "Four"), (2, "Five: six"), (1, "Seven")]
    (tmp_path / "b.txt").write_text("UserID: 0\n" + "".join(turn.format(*each) for each in turns))
    assert read_prompts(tmp_path) == [["One", "Two"], ["Three"], ["Four", "Five: six"], ["Seven"]]


@pytest.fixture(scope="module")
def report_dir(model_dir, tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    train(tiny_config({"context.enabled": False}, output_dir=root / "baseline", train_steps=5))
    (root / "prompts.txt").write_text(f"I am hungry.\nWhat do you recommend?\n\n{MARKUP}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiment, "SWEEP_WIDTHS", [5])
        patch.setattr(experiment, "SWEEP_PENALTIES", [1.0])
        flags = [f"--output_dir={root}", f"--prompts={root / 'prompts.txt'}", "--decoding=greedy"]
        assert main(["evaluate", f"--model_dir={root / 'baseline'},{model_dir}", *flags]) == 0
    return root


def test_report_agrees_with_the_models_own_scores_and_replies(report_dir, bot):
    report = json.loads((report_dir / "report.json").read_text())
    demo = report["models"]["demo"]
    pairs = [
        (d.turns[:n], d.turns[n])
        for d in read_demo()
        if d.split == "test"
        for n in range(1, len(d.turns))
    ]
    nats = -sum(bot.score_batch(*zip(*pairs, strict=True)))
    tokens = sum(len(bot.attention("", reply).reply_tokens) for _, reply in pairs)
    assert demo["test"]["perplexity"] == pytest.approx(math.exp(nats / tokens), rel=1e-4)
    first, second = demo["decodings"]["greedy"]["replies"][0]
    assert second == bot.reply(["I am hungry.", first, "What do you recommend?"], "greedy").text
    assert [row["chosen_beam"] for row in report["sweep"]["rows"]] == [1, 3, 5]


def test_report_tells_a_trained_model_from_an_untrained_one_and_from_its_control(report_dir):
    baseline, demo = json.loads((report_dir / "report.json").read_text())["models"].values()
    assert demo["test_difference"]["perplexity"]["high"] < 0
    assert baseline["test"]["true_reply_first"] < 0.35 < 0.6 < demo["test"]["true_reply_first"]
    assert demo["control"]["difference"]["perplexity"]["low"] > 0
    assert "control" not in baseline


def test_page_is_self_contained_and_keeps_text_as_text(report_dir):
    page = (report_dir / "report.html").read_text(encoding="utf-8")
    assert html.escape(MARKUP) in page
    assert "<script" not in page
    assert re.findall(r'(?:src|href)="(\w+):?', page) == ["data"]
