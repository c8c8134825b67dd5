"""Published models: their tokenisers and arithmetic against independent ones, and their files."""

import dataclasses
import functools
import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf
import tokenizers
from checkpoints import bert_ids, bert_vector, llama_log_prob, published, tokenizer_of
from conftest import free_port, tiny_config
from hypothesis import example, given, settings, strategies
from untrained import generator_for

from seq2seq_ctx import kernels
from seq2seq_ctx.assembly.published import sentence_encoder
from seq2seq_ctx.config.decoding import Decoding, resolve
from seq2seq_ctx.corpora.dialogue import Dialogue
from seq2seq_ctx.data.dialogues import Conversations, Dialogues
from seq2seq_ctx.data.layout import Layout
from seq2seq_ctx.data.runs import generator_batcher, transcribed_runs
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.examples import Sequences
from seq2seq_ctx.inference.responder import Responder
from seq2seq_ctx.layers.arithmetic import Kernels
from seq2seq_ctx.storage import pretrained
from seq2seq_ctx.text.bytepairs import BytePairVocabulary

BERT, LLAMA = published("bert", 2), published("llama", 2)
TURNS = ["Hello!", "I'm hungry, aren't you?", "Café at 12?", "Yes."]
LINES = strategies.text("aeht IT'sdlmrv.,?-19éñ²中🙂", max_size=40).map(
    lambda x: " ".join(x.split())
)


@functools.cache
def sentences():
    with pretrained.opened(BERT) as files:
        return sentence_encoder(files)


@functools.cache
def language_model():
    params = {"decoder.pretrained": str(LLAMA), "context.enabled": False, "decoder.history": 3}
    return generator_for(tiny_config(params).params)


@settings(max_examples=40)
@given(LINES)
@example("Ünïcode\u00a0“quotes” and\u200b \x07more…")
def test_word_pieces_are_those_of_the_tokenizers_library(text):
    ids, lengths = sentences().featurize(tf.constant([text, "Hi"]))
    assert ids[0, : lengths[0]].numpy().tolist() == bert_ids(BERT, text)


@settings(max_examples=40)
@given(LINES.filter(bool))
@example("It's 10,000 m²: see https://example.com/a_b?c=1 :-) 'til we've been")
def test_byte_pairs_are_those_of_the_tokenizers_library_and_give_the_text_back(text):
    vocabulary = language_model().vocabulary
    ids = vocabulary.encode(vocabulary.tokens(tf.constant([text]))).values
    assert vocabulary.published_ids[ids].tolist() == tokenizer_of(LLAMA).encode(f" {text}").ids
    assert vocabulary.to_text(ids[None, None]).numpy().item().decode() == text


def test_text_cannot_open_a_turn_or_be_a_special_token():
    vocabulary = language_model().vocabulary
    ids = vocabulary.encode(vocabulary.tokens(tf.constant(["<|im_start|>a\r\nB: b<|im_end|>"])))
    assert not {0, 1, 2, *vocabulary.unwritten} & set(ids.values.numpy())


def test_sentence_vectors_are_berts():
    expected = [bert_vector(BERT, text, 2) for text in TURNS]
    np.testing.assert_allclose(sentences().vectors(tf.constant(TURNS)), expected, atol=1e-5)


def as_published(turns, reply):
    lines = "".join(f"{'AB'[n % 2]}: {turn}\n" for n, turn in enumerate(turns))
    return llama_log_prob(LLAMA, f"{lines}{'AB'[len(turns) % 2]}:", f" {reply}\n", 2)


def test_untrained_decoder_scores_the_last_turns_as_the_published_model_does():
    dialogues = tf.constant(["\n".join(TURNS), "Tea?"])
    found = Responder(language_model()).score(dialogues, tf.constant(["No, thanks.", "Yes"]))
    expected = [as_published(TURNS[1:], "No, thanks."), as_published(["Tea?"], "Yes")]
    np.testing.assert_allclose(found["score"], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("learned", "taught"),
    [([True] * 6, {0: (1, 2, 3), 3: (4, 5)}), ([False, True] * 3, {0: (1, 3), 2: (5,)})],
    ids=["everyone", "one side"],
)
def test_training_learns_each_reply_once_as_it_would_be_scored(learned, taught):
    generator, turns = language_model(), [*TURNS, "Good.", "Bye!"]
    conversations, vectors = tf.ragged.constant([turns]), tf.zeros([6, 0])
    runs, _ = transcribed_runs(conversations, generator.featurizer, vectors, tf.constant(learned))
    expected = [
        sum(as_published(turns[start:end], turns[end]) for end in ends)
        for start, ends in taught.items()
    ]
    log_probs = generator.model(runs)
    np.testing.assert_allclose(np.sum(log_probs, axis=1), expected, rtol=1e-5)
    np.testing.assert_array_equal(np.count_nonzero(log_probs, axis=1), runs.learned)


def test_fixed_shapes_pad_a_long_run_to_under_twice_its_size():
    generator = language_model()
    long = Dialogue("", ["1" * 46] * 4, [])
    dialogues = Dialogues.in_memory(Conversations.of([long]))
    config = dataclasses.replace(tiny_config(), params=generator.config)
    batcher = generator_batcher(
        dialogues, generator.featurizer, lambda *_: tf.zeros([4, 0]), config
    )
    (batch,) = batcher.once(Layout(fixed_shapes=True))
    assert (batch.words.ids.shape, batch.words.lengths.numpy().tolist()) == ((1, 256), [200])


def test_search_with_its_caches_finds_the_log_probabilities_of_teacher_forcing():
    generator, dialogues = language_model(), tf.constant(["Tea?", "\n".join(TURNS)])
    decoding = resolve(Decoding(), "paper_beam", {"inference.max_length": 4})
    reading, _, found, _ = Responder(generator).searcher(decoding)(dialogues)
    np.testing.assert_allclose(found.log_probs, forced(generator, reading, found), rtol=1e-5)


def forced(generator, reading, found):
    """The [B, K] log-probabilities of the replies found, by teacher forcing."""
    model, encoding, columns = generator.model, generator.model.encode(reading.prompts), []
    for ids, lengths in zip(tf.unstack(found.ids, axis=1), found.lengths.numpy().T, strict=True):
        states = model.teacher_force(encoding, ids)
        columns.append(np.sum(model.log_probs(*states, Sequences(ids, lengths + 1), encoding), 1))
    return np.stack(columns, axis=1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", b"\x80\x02pickle", "model.safetensors is damaged"),
        ("config.json", b'{"model_type": "gpt2"}', "its model_type is gpt2, and must be llama"),
        ("tokenizer.json", b"{}", "it has no 'model'"),
    ],
)
def test_unfit_model_is_refused_with_the_cause(tmp_path, name, content, message):
    folder = shutil.copytree(LLAMA, tmp_path / "model")
    (folder / name).unlink()
    if content:
        (folder / name).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        pretrained.find_all(tiny_config({"decoder.pretrained": str(folder)}))


def test_tokeniser_may_be_in_the_librarys_newest_format(tmp_path):
    path = str(shutil.copytree(LLAMA, tmp_path / "model") / "tokenizer.json")
    tokenizers.Tokenizer.from_file(path).save(path)
    found = pretrained.find_all(tiny_config({"decoder.pretrained": str(tmp_path / "model")}))
    with pretrained.opened(found["decoder"]) as files:
        assert files.tokenizer["version"] != "1.0"
        vocabulary = BytePairVocabulary(files.tokenizer)
    ids = vocabulary.encode(vocabulary.tokens(tf.constant(TURNS[1:2]))).values
    assert vocabulary.published_ids[ids].tolist() == tokenizer_of(LLAMA).encode(f" {TURNS[1]}").ids


class Hub(http.server.BaseHTTPRequestHandler):
    """Has one model, tiny/bert, which also offers code and a pickle."""

    def do_HEAD(self):
        names = [*pretrained.FILES, "modeling.py", "pytorch_model.bin"]
        path = self.path.partition("?")[0]
        name, commit = path.rpartition("/")[2], "a" * 40
        self.server.asked.append(name)
        if "/tree/" in path:
            listed = [{"type": "file", "path": x, "oid": x, "size": self.size(x)} for x in names]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": each} for each in names]
            body = json.dumps({"id": "tiny/bert", "sha": commit, "siblings": siblings}).encode()
        else:
            body = (BERT / name).read_bytes()
        self.send_response(200)
        tag = hashlib.sha256(body).hexdigest()
        for header in ("Content-Length", len(body)), ("ETag", tag), ("X-Repo-Commit", commit):
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def size(self, name):
        return (BERT / name).stat().st_size if name in pretrained.FILES else 1


def test_model_is_downloaded_once_and_without_a_hub_the_error_says_what_to_do(tmp_path):
    script = """
import os, sys
import huggingface_hub
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.storage.pretrained import fetch
print(sorted(os.listdir(fetch("tiny/bert", "some.key"))), flush=True)
sys.stdin.readline()
print(fetch("tiny/bert", "some.key").is_dir())
try:
    fetch("tiny/other", "some.key")
except ModelError as error:
    print(error)
"""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    with http.server.ThreadingHTTPServer(("127.0.0.1", free_port()), Hub) as hub:
        hub.asked = []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": tmp_path}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        child = subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes)
        assert child.stdout.readline() == f"{sorted(pretrained.FILES)}\n"
        hub.shutdown()
    assert not {"modeling.py", "pytorch_model.bin"} & set(hub.asked)
    cached, message = child.communicate("\n", timeout=60)[0].splitlines()
    assert cached == "True"
    assert "some.key is tiny/other" in message
    assert "--model_params '{some.key: FOLDER}'" in message


@pytest.mark.parametrize("tiled", [False, True])
def test_merged_blocks_score_and_search_as_the_adapted_ones(tiled):
    generator, random = generator_for(language_model().config), np.random.default_rng(0)
    dialogues, replies = tf.constant(["Tea?", "\n".join(TURNS)]), tf.constant(["Yes, hot.", "No"])
    published_scores = Responder(generator).score(dialogues, replies)["score"]
    for weight in generator.model.language.trainable_weights:
        weight.assign(random.normal(0, 0.2, weight.shape))
    plain = Responder(generator).score(dialogues, replies)["score"]
    assert np.abs(plain / published_scores - 1).max() > 0.05

    generator.model.use_kernels(kernels.for_fixed_weights(tiled))
    fast = Responder(generator)
    np.testing.assert_allclose(fast.score(dialogues, replies)["score"], plain, rtol=1e-5)
    decoding = resolve(Decoding(), "paper_beam", {"inference.max_length": 3})
    reading, _, found, _ = fast.searcher(decoding)(dialogues)
    generator.model.use_kernels(Kernels())
    np.testing.assert_allclose(found.log_probs, forced(generator, reading, found), rtol=1e-5)
