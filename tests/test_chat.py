"""chat.yml, with tiny models in place of the published ones, through each interface."""

import json
import shutil
import urllib.request

import numpy as np
import pytest
from checkpoints import published
from conftest import CONFIGS, TINY
from corpus_files import names_and_tea
from servers import serving

import seq2seq_ctx
from seq2seq_ctx.cli.main import main
from seq2seq_ctx.errors import ConfigError, ModelError, UserError

TEA = ["7!", "Tea is ready."]


def train(root, output, steps, **flags):
    params = TINY | {"classifier.optimizer.learning_rate": 0.01, "classifier.train_epochs": 6}
    params |= {"classifier.hidden_units": 64, "optimizer.learning_rate": 0.02}
    params |= {"ranker": {"train_epochs": 4, "batch_size": 64, "hidden_units": 32}}
    params |= {"decoder.pretrained": str(root / "llama"), "decoder.history": 4}
    params |= {
        "context.sentence_encoder": str(root / "bert"),
        "ranker.optimizer.learning_rate": 0.01,
    }
    flags = {"dialogues": root / "talks.csv", "data_dir": root, "precision": "float32"} | flags
    return seq2seq_ctx.train(
        str(CONFIGS / "chat.yml"),
        model_params=params,
        output_dir=output,
        train_steps=steps,
        eval_every_n_steps=1000,
        **flags,
    )


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Holds a `folder` whose pretrained models are gone from where it found them."""
    root = tmp_path_factory.mktemp("chat")
    (root / "talks.csv").write_text(names_and_tea())
    copies = [shutil.copytree(published(kind), root / kind) for kind in ("bert", "llama")]
    train(root, root / "folder", 400, labels=root / "talks.csv")
    for copy in copies:
        shutil.rmtree(copy)
    return root


@pytest.fixture(scope="module")
def chat(root):
    return seq2seq_ctx.load(root / "folder")


def test_it_learns_the_users_dialogues_and_takes_the_act_that_is_asked_for(chat):
    asked = chat.reply(TEA, act="question"), chat.reply(TEA, act="rejection")
    assert [(reply.text, reply.act) for reply in asked] == [
        ("Is it hot?", "question"),
        ("No, never.", "reject"),
    ]
    assert (
        chat.reply(["My name is N3.", "Hello.", "Who am I?"], act="statement").text[:7] == "You are"
    )


def test_ranker_puts_the_true_reply_first_whatever_its_company(chat):
    candidates = ["Yeah.", "Hello.", "Who am I?", "Tea is ready."]
    scores = chat.rank(["My name is N5."], candidates)
    assert np.argmax(scores) == 1
    assert np.argmax(chat.rank("7!", candidates)) == 3
    assert chat.rank(["My name is N5."], candidates[1:2]) == pytest.approx(scores[1:2], abs=1e-4)
    assert chat.rank("7!", []) == []


def test_replies_come_in_the_rankers_order_if_it_has_the_weight(root):
    params = {"ranker_weight": 1e4, "said_before_penalty": 0, "sampling.temperature": 2}
    bot = seq2seq_ctx.load(root / "folder", model_params={"inference": params})
    texts = list(dict.fromkeys(each.text for each in bot.reply(TEA).nbest))
    scores = bot.rank(TEA, texts)
    assert len(texts) > 2
    assert np.diff(scores).max() < 0.02


def test_context_vector_reaches_the_decoder_and_only_the_adapters_have_changed(chat, root):
    (transcripts,), model = next(iter(chat.batches([[*TEA, "Yeah."]]))), chat.model
    swapped = transcripts._replace(contexts=transcripts.contexts[:, ::-1] * 2)
    assert np.abs(model(transcripts) - model(swapped)).max() > 0.01
    with np.load(root / "folder" / "generator.weights.npz") as saved:
        assert {name.rpartition("/")[2] for name in saved if "block" in name} == {"down", "up"}


def test_limits_and_mismatches_are_clear_errors(chat, root, tmp_path):
    assert np.isfinite(chat.score(["9" * 100_000] * 3, "Yeah."))
    with pytest.raises(UserError, match="4,001 bytes; the limit is 4,000"):
        chat.score(TEA, "a" * 4001)
    with pytest.raises(ConfigError, match="has no attention"):
        chat.attention(TEA, "Yeah.")
    folder = shutil.copytree(root / "folder", tmp_path / "run")
    shutil.copy(published("llama", 2) / "model.safetensors", folder / "pretrained" / "decoder")
    with pytest.raises(ModelError, match="another pretrained model"):
        seq2seq_ctx.load(folder).reply(TEA)


@pytest.mark.slow
def test_fine_tuning_starts_from_the_trained_model(root, tmp_path):
    before = json.loads((root / "folder" / "summary.json").read_text())
    after = train(root, tmp_path, 1, init_from=root / "folder")
    assert after["dev_loss"] == pytest.approx(before["dev_loss"], abs=0.05)
    assert after["rank_curve"][0]["dev_loss"] < before["rank_curve"][0]["dev_loss"]


@pytest.mark.slow
def test_jax_trains_it_as_tensorflow_does(root, tmp_path, monkeypatch):
    def dev_loss(backend):
        monkeypatch.setenv("KERAS_BACKEND", backend)
        return train(root, tmp_path / backend, 10, init_from=root / "folder")["dev_loss"]

    assert dev_loss("jax") == pytest.approx(dev_loss("tensorflow"), rel=1e-3)


@pytest.mark.slow
def test_export_serves_the_live_models_replies_and_ranks(root, chat, tmp_path):
    seq2seq_ctx.export(root / "folder", tmp_path / "chat")
    with serving("--export_dir", tmp_path / "chat") as address:

        def predict(signature, **row):
            body = json.dumps({"signature_name": signature, "instances": [row]}).encode()
            with urllib.request.urlopen(f"{address}/v1/models/chat:predict", body) as answer:
                return json.load(answer)["predictions"][0]

        dialogue = "\n".join(TEA)
        assert predict("serving_default", dialogue=dialogue)["reply"] == chat.reply(TEA).text
        ranked = predict("rank", dialogue=dialogue, reply="Yeah.")
        assert [ranked] == pytest.approx(chat.rank(TEA, ["Yeah."]), abs=1e-3)
        for awkward in ("", "tea " * 5000, {"b64": "//4gb2ggww=="}, "🙂\0"):
            assert predict("steer", dialogue=awkward, act="question")["reply"]


@pytest.mark.slow
def test_report_gives_its_perplexity_and_the_control(root, tmp_path):
    places = [f"--dialogues={root / 'talks.csv'}", f"--data_dir={root}", f"--output_dir={tmp_path}"]
    assert main(["evaluate", f"--model_dir={root / 'folder'}", *places]) == 0
    found = json.loads((tmp_path / "report.json").read_text())["models"]["folder"]
    assert found["test"]["perplexity"] == pytest.approx(found["summary"]["dev_perplexity"], rel=0.2)
    assert found["control"]["test"]["perplexity"] > found["test"]["perplexity"]
