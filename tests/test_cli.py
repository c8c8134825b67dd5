import io
import json
import subprocess
import sys

import pytest
from conftest import ROOT, run

from seq2seq_ctx.cli.main import COMMANDS, main

LINES = [
    "I am hungry, and I have been hungry all day long.",
    "",
    "Hi.\tHello.\tHow are you?",
    "Café?",
]


@pytest.fixture
def prompts(tmp_path):
    (tmp_path / "prompts.txt").write_text("\r\n".join(LINES), encoding="utf-8-sig")
    return str(tmp_path / "prompts.txt")


def test_infer_writes_one_reply_for_each_line_in_order(bot, model_dir):
    done = run(
        "infer", "--model_dir", model_dir, "--decoding=greedy", stdin="\n".join(LINES), LC_ALL="C"
    )
    assert done.stdout.splitlines() == [
        bot.reply(line.split("\t"), "greedy").text for line in LINES
    ]
    assert (done.returncode, done.stderr) == (0, "")


def test_infer_lists_the_n_best(model_dir, prompts, capsys):
    flags = ["--nbest", "--decoding=greedy", "--model_params={inference.beam_search.beam_width: 4}"]
    assert main(["infer", "--model_dir", str(model_dir), prompts, *flags]) == 0
    assert [len(line.split("\t")) for line in capsys.readouterr().out.splitlines()] == [8] * 4


def test_tag_writes_acts_with_probabilities(bot, model_dir, prompts, capsys):
    main(["tag", "--model_dir", str(model_dir), prompts])
    main(["tag", "--model_dir", str(model_dir), prompts, "--json"])
    lines, tags = (
        capsys.readouterr().out.splitlines(),
        bot.tag([turn for line in LINES for turn in line.split("\t")]),
    )
    assert lines[:6] == [f"{tag.act}\t{tag.probability:.3f}" for tag in tags]
    assert json.loads(lines[6])["probabilities"] == pytest.approx(tags[0].probabilities, abs=1e-6)


def test_chat_keeps_the_history_until_reset(bot, model_dir, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("I am hungry.\n\nWhy?\n/reset\nWhy?\n"))
    assert main(["chat", "--model_dir", str(model_dir)]) == 0
    first = bot.reply(["I am hungry."])
    replies = [first, bot.reply(["I am hungry.", first.text, "Why?"]), bot.reply(["Why?"])]
    lines = capsys.readouterr().out.splitlines()
    assert [line for line in lines if line.startswith("bot:")] == [
        f"bot: {reply.text}  [{reply.act}]" for reply in replies
    ]
    assert "you: Why?  [question]" in lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--config_paths=absent.yml"], "Cannot read the config file absent.yml"),
        (["train", "--train_step=3"], "Did you mean --train_steps?"),
        (["train", "--model_params={vocab_siz: 3}"], "Did you mean vocab_size?"),
        (["tag", "--model_dir=x", "absent.txt"], "absent.txt"),
        (["serve", "--backend=localhost"], "must start with http://"),
    ],
)
def test_mistake_gets_one_line(arguments, message):
    done = run(*arguments)
    assert done.returncode != 0
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_each_command_has_a_script_and_help_needs_no_tensorflow():
    scripts = [path for path in (ROOT / "bin").rglob("[a-z]*") if path.is_file()]
    assert {path.stem for path in scripts if path.suffix in ("", ".py")} == set(COMMANDS)
    script = "import sys, seq2seq_ctx.cli.main; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
