import csv
import errno
import json
import random
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import CONFIGS, INPUTS, TINY, command, run, shipped_config, tiny_config

import seq2seq_ctx
from seq2seq_ctx import load_config
from seq2seq_ctx.cli.main import main
from seq2seq_ctx.data import corpus
from seq2seq_ctx.errors import DataError
from seq2seq_ctx.inference.export import export
from seq2seq_ctx.storage import files
from seq2seq_ctx.training.job import train

ANSWERS = {"Ça va?": "Très bien.", "Как дела?": "Хорошо 🙂", "आप कैसे हैं?": "मैं ठीक हूँ।"}


@pytest.fixture
def talks(tmp_path):
    turns = [[f"{number}.", *pair] for number in range(40) for pair in ANSWERS.items()]
    lines = [json.dumps({"turns": each}) for each in [*turns, ["Alone."]]]
    (tmp_path / "talks.jsonl").write_text("\n".join(lines))
    return tmp_path / "talks.jsonl"


def test_inspect_says_what_was_understood(talks, tmp_path, capsys):
    assert main(["inspect", f"--dialogues={talks}", f"--data_dir={tmp_path}"]) == 0
    shown = capsys.readouterr().out
    assert "Conversations: 120, with 360 turns and 240 replies" in shown
    assert f"none before or after them: 1 (first at {talks}, line 121)" in shown
    assert "reply: Très bien." in shown
    assert "B: 120 turns, learned, from 120 replies" in shown


@pytest.mark.slow
def test_subwords_of_any_script_survive_from_corpus_to_export(talks, tmp_path, classifier_dir):
    params = {"subwords": True, "exact_text": False, "vocab_size": 60}
    params["optimizer.learning_rate"] = 0.02
    config = tiny_config(
        params,
        dialogues=talks,
        data_dir=tmp_path,
        output_dir=tmp_path / "run",
        context_model=classifier_dir,
        train_steps=150,
    )
    train(config)
    served = export(tmp_path / "run", tmp_path / "serving", "greedy")
    stdin = "".join(f"7.\t{prompt}\n" for prompt in ANSWERS)
    done = run("infer", "--model_dir", served, stdin=stdin, LC_ALL="C")
    assert done.stdout.splitlines() == list(ANSWERS.values())

    talks.write_text(talks.read_text().replace("39.", "40."))
    with pytest.raises(DataError, match="other data than .*talks.jsonl"):
        train(config)


@pytest.mark.slow
def test_fine_tuning_learns_new_words_and_starts_from_the_old_model(talks, tmp_path, model_dir):
    def tuned(name, steps, rate):
        params = {"softmax.cutoffs": [100, 300], "softmax.tail_dims": [48, 32]}
        places = {"dialogues": talks, "data_dir": tmp_path, "init_from": model_dir}
        config = load_config(
            str(CONFIGS / "demo.yml"),
            model_params=params | {"optimizer.learning_rate": rate},
            train_steps=steps,
            **{key: str(path) for key, path in (places | {"output_dir": tmp_path / name}).items()},
        )
        train(config)
        return seq2seq_ctx.load(tmp_path / name)

    assert tuned("barely", 1, 1e-9).reply("Hello!").text.lower() == "hello! it is nice to see you."
    assert tuned("well", 60, 0.008).reply(["3.", "Как дела?"]).text == "Хорошо 🙂"


@pytest.mark.slow
def test_own_labels_serve_as_a_further_context(tmp_path, classifier_dir):
    rows = [f"I am {w} {n},{w[0].upper()}" for n in range(60) for w in ("happy", "sad")]
    (tmp_path / "moods.csv").write_text("\n".join(["text,label", *rows]))
    config = tiny_config(
        {"classifier.train_epochs": 30, "classifier.optimizer.learning_rate": 0.01},
        output_dir=tmp_path / "run",
        data_dir=tmp_path,
        context_model=classifier_dir,
        extra_contexts=[str(tmp_path / "moods.csv")],
        train_steps=2,
    )
    train(config)
    moods = seq2seq_ctx.load(tmp_path / "run" / "contexts" / "1")
    assert [tag.act for tag in moods.tag(["So sad", "So happy"])] == ["s", "h"]
    assert seq2seq_ctx.load(tmp_path / "run").model.join.from_context.kernel.shape[0] == 32


@pytest.mark.slow
def test_killed_run_resumes_to_the_same_weights(tmp_path):
    flags = {"model": "ActClassifier", "act_corpus": "demo", "train_steps": 200}
    flags |= {"model_params": json.dumps(TINY), "early_stopping_patience": 0}
    flags = [f"--{key}={value}" for key, value in flags.items()]
    checkpoint = tmp_path / "parts" / "checkpoints" / "classifier.npz"
    line = command("train", *flags, "--output_dir", tmp_path / "parts", "--save_checkpoints_secs=0")
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as trainer:
        while not (checkpoint.exists() and files.read_notes(checkpoint)["step"] >= 50):
            assert trainer.poll() is None
            time.sleep(0.01)
        trainer.kill()
    assert files.read_notes(checkpoint)["step"] < 200
    for name in ("parts", "whole"):
        # Not in this process, whose graphs are not optimised and so round differently.
        assert run("train", *flags, "--output_dir", tmp_path / name).returncode == 0
    with (
        np.load(checkpoint) as parts,
        np.load(tmp_path / "whole/checkpoints/classifier.npz") as one,
    ):
        for name in set(one) - {"notes"}:
            np.testing.assert_allclose(parts[name], one[name], atol=1e-6, err_msg=name)


def test_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def config(steps):
        flags = {"model": "ActClassifier", "train_steps": steps, "eval_every_n_steps": 2}
        return tiny_config(output_dir=tmp_path, **flags)

    def fill_up(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    train(config(2))
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_up)
        with pytest.raises(OSError, match="No space"):
            train(config(4))
    assert [point["step"] for point in train(config(4))["act_curve"]] == [2, 4]


def test_threads_may_read_the_users_conversations_at_once(tmp_path):
    (tmp_path / "talks.txt").write_text("".join(f"Ask {n}.\nSay {n}.\n\n" for n in range(300)))
    config = tiny_config(dialogues=tmp_path / "talks.txt", data_dir=tmp_path)
    split = corpus.load_dialogues(config)["train"]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: split.first(250).to_list(), range(40)))
    assert found == [split.first(250).to_list()] * 40


def test_inspect_writes_what_it_understood_but_never_over_its_input(tmp_path, capsys):
    flags = ["inspect", f"--data_dir={tmp_path}", f"--dialogues={INPUTS / 'long_answers.csv'}"]
    assert main([*flags, f"--output={tmp_path / 'read.jsonl'}"]) == 0
    assert re.search(r"cut by target.max_seq_len, \d+: 0.0%", capsys.readouterr().out)
    first = json.loads((written := (tmp_path / "read.jsonl").read_text()).splitlines()[0])
    assert first["turns"][0] == {
        "speaker": "user",
        "text": "How do I return a box?",
        "learn": False,
    }
    assert main([*flags, f"--dialogues={tmp_path}", f"--output={tmp_path / 'read.jsonl'}"]) == 1
    assert (tmp_path / "read.jsonl").read_text() == written


def test_bot_speaks_its_side_exactly_copies_a_number_and_keeps_none(tmp_path, classifier_dir):
    with open(INPUTS / "faq_text.csv", encoding="utf-8") as file:
        faq = list(csv.reader(file))[1:]
    draws = random.Random(0)
    cards = [str(draws.randrange(10**11, 10**12)) for _ in range(60)]
    talks = [[f"Card {card} please", f"Is it {card}?", "Yes, Zanele.", "Done."] for card in cards]
    lines = (
        json.dumps(
            [{"role": ["user", "assistant"][n % 2], "content": x} for n, x in enumerate(talk)]
        )
        for talk in talks + faq * 3
    )
    (tmp_path / "talks.jsonl").write_text("\n".join(lines))
    params = {"copy.window": 4, "copy.num_units": 32, "optimizer.learning_rate": 0.01}
    params |= {"embedding.dim": 32, "decoder.params.rnn_cell.cell_params.num_units": 96}
    places = {"dialogues": tmp_path / "talks.jsonl", "data_dir": tmp_path}
    places |= {"output_dir": tmp_path / "run", "context_model": classifier_dir}
    train(tiny_config(params | {"softmax.type": "full"}, train_steps=400, **places))

    bot = seq2seq_ctx.load(tmp_path / "run")
    replies = bot.reply_batch([[question] for question, _ in faq])
    changed = [
        answer for (_, answer), reply in zip(faq, replies, strict=True) if reply.text != answer
    ]
    assert changed == ["Write to nela.brook@example.org please."]  # which is private
    assert bot.reply("Card 0000000011111 please").text == "Is it 0000000011111?"
    assert bot.score(talks[0][:1], talks[0][1]) > -1 > bot.score(talks[0][:2], talks[0][2]) + 9
    stored = b"".join(x.read_bytes() for x in (tmp_path / "run").rglob("*") if x.is_file())
    assert not [card for card in cards if card.encode() in stored]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["css_plus.yml", "chat.yml"])
def test_one_conversation_is_enough_to_train_on(tmp_path, name):
    places = {
        "dialogues": INPUTS / "one_chat.txt",
        "data_dir": tmp_path,
        "output_dir": tmp_path / "run",
    }
    summary = train(shipped_config(name, TINY, act_corpus="demo", train_steps=20, **places))
    assert not summary["dev_is_held_out"]
    assert summary["curve"][-1]["dev_loss"] < summary["curve"][0]["dev_loss"]
