import csv
import html
import json
import math
import re

import numpy as np
import pytest
import sacrebleu
from conftest import MARKUP

from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.corpora.prompts import read_prompts
from seq2seq_ctx.errors import DataError
from seq2seq_ctx.evaluation import sheets
from seq2seq_ctx.evaluation.correctness import facts
from seq2seq_ctx.evaluation.metrics import measured, paired_bootstrap, reply_metrics
from seq2seq_ctx.evaluation.specificity import specificity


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
    assert re.findall(r'(?:src|href)="(\w+):?', page) == ["data", "data"]


def test_correctness_is_that_of_the_models_own_replies_and_scores(report_dir, model_dir, bot):
    report = json.loads((report_dir / "report.json").read_text())
    found = report["models"]["demo"]["correctness"]
    tests = [each.turns for each in read_demo() if each.split == "test"]
    histories, truths = zip(*((x[:n], x[n]) for x in tests for n in range(1, len(x))), strict=True)
    replies = [reply.text for reply in bot.reply_batch(histories, "greedy")]
    assert found["exact_match"] == pytest.approx(np.mean(np.array(replies) == truths))
    assert found["bleu"] == pytest.approx(sacrebleu.corpus_bleu(replies, [truths]).score)
    assert found["chrf"] == pytest.approx(sacrebleu.corpus_chrf(replies, [truths]).score)
    bits = -sum(bot.score_batch(histories, truths)) / math.log(2)
    known = (model_dir / "generator.vocab.tsv").read_text().lower().split()
    words = re.findall(r"'?\w+", " ".join(truths).lower())
    bits += sum(8 * len(word) for word in words if word not in known)
    assert found["bits_per_byte"] == pytest.approx(bits / sum(len(x) + 1 for x in truths), rel=1e-3)
    assert [verdict.split()[0] for verdict in report["verdicts"]] == ["demo", "demo"]
    assert all(verdict.endswith("is clear.") for verdict in report["verdicts"])


def test_numbers_links_and_names_are_found():
    found = facts(
        "Ask Nela. See https://a.example/x?id=7, or a@b.org. An iPhone is $1,250.50 at 9:30!"
    )
    assert found["numbers"] == {"1,250.50", "9:30"}
    assert found["links"] == {"https://a.example/x?id=7", "a@b.org"}
    assert found["names"] == {"Nela", "iPhone"}


def test_sheet_is_blind_holds_no_formula_and_is_tallied(tmp_path):
    histories = [[f"=1+{n}"] for n in range(4)]
    replies = {"good": ["=Fine", "Fine", "Fine", "So"], "bad": ["Eh", "Eh", "Eh", "So"]}
    sheets.write_sheet(tmp_path, histories, replies, 100)
    guide, header, *rows = csv.reader((tmp_path / "sheet.csv").read_text("utf-8-sig").splitlines())
    assert len(rows) == 7
    assert not [cell for row in rows for cell in row if re.search("^=|good|bad", cell)]
    for row in rows:
        row[3] = {"B: Eh": 0, "B: So": 1}.get(row[2], 2)
    with open(tmp_path / "filled.csv", "w") as file:
        csv.writer(file, delimiter=";").writerows([guide, header, *rows])
    assert list(sheets.tally(str(tmp_path / "filled.csv"), tmp_path / sheets.KEY, "utf-8")) == [
        "good: 100% sensible, 75% specific, SSA 88, from 4 ratings",
        "bad: 25% sensible, 0% specific, SSA 12, from 4 ratings",
    ]
    with pytest.raises(DataError, match="may hold ratings"):
        sheets.require_no_sheet(tmp_path)
