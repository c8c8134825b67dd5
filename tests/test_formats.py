"""Each folder in formats/ was written by the release that introduced its format. Never redo one."""

import pytest
from conftest import ROOT

import seq2seq_ctx


def test_format_1_folder_gives_the_figures_that_it_gave_when_written():
    bot = seq2seq_ctx.load(ROOT / "tests" / "formats" / "folder_1")
    score = bot.score(["Hello!", "I am hungry."], "Then it is a good time to eat.")
    assert score == pytest.approx(-35.6644, abs=1e-3)
    (tag,) = bot.tag(["Do you like it?"])
    assert (tag.act, tag.probability) == ("question", pytest.approx(0.8129, abs=1e-3))
