import math
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import seq2seq_ctx
from seq2seq_ctx.config.decoding import PRESETS
from seq2seq_ctx.errors import ConfigError, DataError, ModelError
from seq2seq_ctx.inference import batches

FILM = ["I want to watch a film tonight."]
DIALOGUES = [FILM, ["Hi.", "Hello.", "How are you?"], [], ["Zanzibar?"], ["I am hungry. " * 30]]


def test_reply_depends_on_earlier_turns(bot):
    def recommendation(opening):
        turns = [opening, bot.reply([opening], "greedy").text, "What do you recommend?"]
        return bot.reply(turns, "greedy").text

    assert recommendation(FILM[0]) != recommendation("I am hungry.")


@pytest.mark.parametrize("decoding", PRESETS)
def test_replies_are_the_same_alone_and_batched_and_score_as_teacher_forcing_does(bot, decoding):
    batched = bot.reply_batch(DIALOGUES, decoding)
    for turns, reply in zip(DIALOGUES, batched, strict=True):
        assert reply.text == bot.reply(turns, decoding).text
        assert reply.act == bot.tag([reply.text])[0].act
        for text, score in reply.nbest:
            assert score == pytest.approx(bot.score(turns, text), abs=1e-3)


def test_reply_is_ordinary_text(bot):
    from seq2seq_ctx.corpora.demo import read_demo

    assert bot.reply(FILM, "greedy").text in {turn for d in read_demo() for turn in d.turns}


def test_paper_beam_answers_with_the_third_best(bot):
    reply = bot.reply(FILM, "paper_beam")
    scores = [score for _, score in reply.nbest]
    assert scores == sorted(scores, reverse=True)
    assert (reply.text, reply.score) == reply.nbest[2]


def test_samples_vary_with_the_seed_alone(bot):
    texts = [bot.reply(["Zanzibar?"], "sample", seed).text for seed in [*range(12), 0]]
    assert texts[0] == texts[-1]
    assert len(set(texts)) > 1


def test_own_reply_is_not_repeated_if_another_was_found(model_dir):
    def replies(**settings):
        settings |= {
            "generic_penalty": 0,
            "sampling.temperature": 1.5,
            "beam_search.beam_width": 32,
            "max_length": 12,
        }
        bot, turns = seq2seq_ctx.load(model_dir, model_params={"inference": settings}), []
        for _ in range(4):
            turns += [*FILM, bot.reply([*turns, *FILM]).text]
        return set(turns[1::2])

    assert len(replies(said_before_penalty=1e-9)) < len(replies()) == 4


def test_blocked_word_is_avoided(bot, model_dir):
    word = max(bot.reply(FILM).text.strip(".?!").split(), key=len).strip(".,?!")
    careful = seq2seq_ctx.load(model_dir, model_params={"inference.blocked_words": [word.upper()]})
    assert all(word not in text for text, _ in careful.reply(FILM).nbest)


def test_line_break_inside_a_turn_starts_no_new_turn(bot):
    assert bot.score(["I am\nhungry."], "Oh.") == bot.score("I am hungry.", "Oh.")


def test_tags(bot):
    question, farewell = bot.tag(["Do you like films?", "Goodbye."])
    assert (question.act, farewell.act) == ("question", "conventional")
    assert question.probability == question.probabilities["question"] > 0.5
    assert math.isclose(sum(farewell.probabilities.values()), 1, abs_tol=1e-5)
    assert bot.tag([]) == bot.reply_batch([]) == []


def test_attention_names_the_words_as_they_were_written(bot):
    attention = bot.attention(["Hi.", "To Zanzibar?"], "Why not")
    assert attention.prompt_tokens == ["To", "Zanzibar", "?", "<end>"]
    assert attention.reply_tokens == ["Why", "not", "<end>"]
    np.testing.assert_allclose(np.sum(attention.weights, axis=1), [1, 1, 1], atol=1e-5)


def test_messages_are_read_as_training_reads_them(bot):
    hungry = {"role": "user", "content": "I am hungry."}
    system = {"role": "system", "content": "Talk of films."}
    parts = {"role": "assistant", "content": [{"type": "text", "text": "Oh."}]}
    turns = ["I am hungry.", "Oh.", "Why?"]
    assert bot.reply(hungry) == bot.reply([system, hungry]) == bot.reply(turns[0])
    assert bot.reply({"messages": [hungry, system, parts, "Why?"]}) == bot.reply(turns)
    assert bot.score(hungry, parts) == bot.score(*turns[:2])
    assert bot.tag(hungry) == bot.tag(turns[0])
    assert bot.tag_conversation([system, hungry, parts]) == bot.tag_conversation(turns[:2])
    with pytest.raises(DataError, match="among role, words"):
        bot.reply({"role": "user", "words": "Hi."})
    with pytest.raises(TypeError, match="Expected a list"):
        bot.reply_batch(hungry)


def test_misuse_is_named(bot, model_dir):
    with pytest.raises(ConfigError, match="64 bits"):
        bot.reply(FILM, "sample", seed=2**63)
    with pytest.raises(ConfigError, match="beam_width is 1000000000, but must be at most 1,024"):
        seq2seq_ctx.load(model_dir, model_params={"inference.beam_search.beam_width": 10**9})
    with pytest.raises(ConfigError, match="Did you mean greedy"):
        bot.reply(FILM, "gredy")
    with pytest.raises(TypeError, match="must be a string"):
        bot.reply([None])
    with pytest.raises(ModelError, match="does not exist"):
        seq2seq_ctx.load("no/such/folder")


@pytest.mark.slow
def test_moved_folder_replies_with_nothing_on_stderr(bot, model_dir, tmp_path):
    shutil.copytree(
        model_dir, tmp_path / "moved", ignore=shutil.ignore_patterns("checkpoints", "logs")
    )
    script = f"import seq2seq_ctx; print(seq2seq_ctx.load('moved').reply({FILM}).text)"
    environment = {"PYTHONPATH": str(Path(seq2seq_ctx.__file__).parent.parent)}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == (bot.reply(FILM).text + "\n", "")
    assert str(model_dir) not in (model_dir / "model.json").read_text()


def swap_first_lines(content):
    first, second, rest = content.split(b"\n", 2)
    return b"\n".join([second, first, rest])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("generator.weights.npz", None, "generator.weights.npz is missing"),
        ("generator.weights.npz", lambda b: b[: len(b) // 2], "generator.weights.npz is damaged"),
        ("classifier.weights.npz", lambda b: b"", "classifier.weights.npz is damaged"),
        ("generator.vocab.tsv", lambda b: b.split(b"\n", 1)[1], "does not fit"),
        ("generator.vocab.tsv", swap_first_lines, "is not the vocabulary"),
        ("classifier.vocab.tsv", None, "classifier.vocab.tsv is missing"),
        ("model.json", lambda b: b.replace(b'version": 2', b'version": 99'), "format 99"),
    ],
)
def test_damaged_folder_is_an_error(model_dir, tmp_path, name, damage, message):
    path = shutil.copytree(model_dir, tmp_path / "model") / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(ModelError, match=message):
        seq2seq_ctx.load(path.parent).reply(FILM)


def test_batches_of_like_length_run_side_by_side_and_rows_keep_their_order(monkeypatch):
    monkeypatch.setattr(batches, "WORKERS", 2)
    both, seen = threading.Barrier(2, timeout=60), []

    def run(inputs):
        both.wait()
        seen.append([len(text) for text in inputs["text"]])
        return inputs

    texts = [b"a" * length for length in (9, 1, 8, 2)]
    rows = batches.in_batches(run, "tag", {"text": texts}, batches.Capacity(2))
    assert rows == [{"text": text} for text in texts]
    assert sorted(seen) == [[1, 2], [8, 9]]


@pytest.mark.parametrize(
    ("signature", "row", "beam_width", "rows"),
    [
        ("nbest", {"dialogue": b"How are you today?\n" * 30}, 8, 32),
        ("nbest", {"dialogue": b"Hi."}, 100, 2),
        ("score", {"dialogue": b"Hi.", "reply": b"!" * 4000}, 8, 1),
        ("tag_turns", {"dialogue": b"a\n" * 999}, 8, 2),
    ],
)
def test_costly_rows_make_small_batches(signature, row, beam_width, rows):
    def sizes(inputs):
        return {"size": [len(inputs["dialogue"])] * len(inputs["dialogue"])}

    inputs = {name: [value] * 64 for name, value in row.items()}
    capacity = batches.Load(beam_width).capacity(signature)
    assert batches.in_batches(sizes, signature, inputs, capacity) == [{"size": rows}] * 64


def test_model_with_no_ranker_says_how_to_get_one(bot):
    with pytest.raises(ConfigError, match=r"no ranker\. Train one with ranker\.enabled"):
        bot.rank("Hi.", ["Hello."])


@pytest.mark.slow
def test_plain_program_replies_on_the_commands_threads_and_trains_on_all(model_dir, tmp_path):
    script = f"""
import seq2seq_ctx
print(seq2seq_ctx.load({str(model_dir)!r}).reply("Hello!").text)
import tensorflow as tf

def threads(*_):
    import tensorflow as tf
    print(tf.config.threading.get_intra_op_parallelism_threads())

threads()
seq2seq_ctx.api._train = threads
seq2seq_ctx.train(output_dir={str(tmp_path)!r})
"""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TF_NUM")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.stdout.lower().splitlines() == [b"hello! it is nice to see you.", b"1"]
    assert done.stderr.splitlines() == [b"0"]  # from the child, where 0 is TensorFlow's default
