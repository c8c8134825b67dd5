import dataclasses
import json
import shutil
import signal

import numpy as np
import pytest
import tensorflow as tf
from conftest import DIALOGUE_CONFIGS, shipped_config, tiny_config
from corpus_files import write_archives

import seq2seq_ctx
from seq2seq_ctx.assembly.describing import Describer
from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.errors import ConfigError, DataError, ModelError, UserError
from seq2seq_ctx.evaluation.likelihood import Meter
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.training import guards, job, plans
from seq2seq_ctx.training.job import train
from seq2seq_ctx.training.progress import Budget, Progress
from seq2seq_ctx.training.schedule import learning_rate


def arrays(path):
    with np.load(path) as saved:
        return {name: saved[name] for name in saved if name != "notes"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}


@pytest.fixture
def configure(tmp_path, classifier_dir):
    def config(name="run", params=None, **flags):
        return tiny_config(
            params, output_dir=tmp_path / name, context_model=classifier_dir, **flags
        )

    return config


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    return write_archives(tmp_path_factory.mktemp("archives"))


@pytest.mark.parametrize(
    "name",
    [n if n == "css.yml" else pytest.param(n, marks=pytest.mark.slow) for n in DIALOGUE_CONFIGS],
)
def test_every_shipped_config_trains_a_few_steps(name, archives, tmp_path):
    places = {"output_dir": tmp_path, "manual_dir": archives, "data_dir": archives / "cache"}
    config = shipped_config(
        name,
        train_steps=3,
        model_params={"classifier.train_epochs": 1},
        **{key: str(path) for key, path in places.items()},
    )
    summary = train(config)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert 0 <= summary["act_test_accuracy"] <= 1
    if config.model == "ActClassifier":
        assert summary["act_curve"][-1]["step"] == 3
    else:
        assert summary["steps"] == 3
        # A random stand-in for a pretrained decoder starts out sure of the wrong tokens.
        assert 1 < summary["dev_perplexity"] < (1e8 if config.params.pretrained else 1000)
        assert summary["target_tokens_per_second"] * summary["train_seconds"] > 100
    if name == "css.yml":
        assert train(config) == summary  # a corpus with no acts is recognised as the same data


def test_demo_learns_and_logs_to_tensorboard(model_dir):
    summary = ModelFolder(model_dir).read_summary()
    assert summary["dev_perplexity"] < 2
    assert summary["act_test_accuracy"] > 0.85
    (events,) = (model_dir / "logs" / "generator").iterdir()
    assert b"dev_perplexity" in events.read_bytes()


def test_one_epoch_with_evaluations_between_trains_on_each_token_once(configure):
    from seq2seq_ctx.text.normalize import tokenize

    replies = [turn for d in read_demo() if d.split == "train" for turn in d.turns[1:]]
    summary = train(configure(train_epochs=1, eval_every_n_steps=7, batch_tokens=600))
    trained = summary["target_tokens_per_second"] * summary["train_seconds"]
    assert round(trained) == len(tokenize(tf.constant(replies)).values) + len(replies)
    assert len(summary["curve"]) > 3


def test_interrupted_run_resumes_to_the_same_weights(configure, tmp_path, monkeypatch):
    settings = {"params": {"dropout_ramp_epochs": 0}, "train_steps": 30, "batch_tokens": 1000}
    train(configure("whole", **settings))

    def rate_then_interrupt(config, step, progress):
        if step == 11:
            signal.raise_signal(signal.SIGTERM)
        return learning_rate(config, step, progress)

    with monkeypatch.context() as patch:
        patch.setattr("seq2seq_ctx.training.trainer.learning_rate", rate_then_interrupt)
        with pytest.raises(KeyboardInterrupt, match="Saved at step 12"):
            train(configure("parts", **settings))
    assert train(configure("parts", **settings))["epochs"] > 1
    whole, parts = (
        arrays(tmp_path / name / "checkpoints/generator.npz") for name in ("whole", "parts")
    )
    for name in whole:
        np.testing.assert_allclose(parts[name], whole[name], atol=1e-6, err_msg=name)


def test_used_folder_is_protected(configure, tmp_path, monkeypatch):
    config, folder = configure(train_steps=2), tmp_path / "run"
    summary = train(config)
    before = contents(folder)

    assert train(config) == summary
    assert train(configure(params={"optimizer.learning_rate": 0.5}, train_steps=2)) == summary
    with pytest.raises(ConfigError, match="embedding.dim is 16 there and 20 here"):
        train(configure(params={"embedding.dim": 20}))
    with guards.sole_trainer(ModelFolder(folder)), pytest.raises(ModelError, match="Another run"):
        train(config)
    with monkeypatch.context() as patch:
        shorter = list(job.corpus.read_demo())[:-20]
        patch.setattr(job.corpus, "read_demo", lambda: shorter)
        with pytest.raises(DataError, match="other data"):
            train(config)
    assert contents(folder) == before

    with pytest.raises(UserError, match="diverged"):
        train(configure(params={"optimizer.learning_rate": 1e30}, train_steps=50))
    shutil.rmtree(folder / "checkpoints")
    train(configure(train_steps=9))
    assert (folder / "generator.weights.npz").read_bytes() == before[
        folder / "generator.weights.npz"
    ]


def test_foreign_model_json_is_not_overwritten(tmp_path):
    (tmp_path / "model.json").write_text('{"layers": []}')
    with pytest.raises(ModelError, match="model.json"):
        train(tiny_config(output_dir=tmp_path))
    assert contents(tmp_path) == {tmp_path / "model.json": b'{"layers": []}'}


def test_training_stops_early_and_keeps_the_best_weights(configure, tmp_path, monkeypatch):
    losses, seen = iter([3.0, 1.0, 2.0, 2.5, 0.1]), []

    def scripted(model):
        def figures(_):
            seen.append(model.decoder.cells.weights[0].numpy())
            return {"loss": next(losses), "perplexity": len(seen), "unknown_share": 0.0}

        return Meter(lambda examples: [tf.size(examples.replies.ids)], figures)

    monkeypatch.setattr(plans, "perplexity_meter", scripted)
    summary = train(configure(train_steps=99, eval_every_n_steps=2, early_stopping_patience=2))
    assert (summary["steps"], summary["best_step"], summary["dev_perplexity"]) == (8, 4, 2)
    kept = arrays(tmp_path / "run" / "generator.weights.npz")["decoder/kernel"]
    assert [np.array_equal(kept, each) for each in seen] == [False, True, False, False]


def test_minutes_replace_epochs_and_the_classifiers_real_settings_are_recorded(configure, tmp_path):
    params = {"classifier.optimizer.learning_rate": 0.5}
    summary = train(configure(params=params, train_minutes=0.08, train_epochs=0.001))
    recorded = ModelFolder(tmp_path / "run").read_config().params.classifier
    assert recorded.optimizer.learning_rate == 0.002
    assert summary["train_seconds"] >= 4.8
    assert summary["curve"][-1]["seconds"] == summary["train_seconds"]


def test_small_corpus_is_evaluated_after_each_tenth_of_its_run(configure):
    summary = train(configure(train_steps=50, batch_tokens=6000, early_stopping_patience=0))
    assert [point["step"] for point in summary["curve"]] == list(range(5, 51, 5))


def test_large_corpus_is_evaluated_every_thousand_steps():
    due = [
        n for n in range(1, 2500) if Progress(n, epochs=n / 3000).evaluation_due(Budget(2), None)
    ]
    assert due == [1000, 2000]


def test_another_runs_classifier_is_refused_in_replying_and_in_resuming(model_dir, tmp_path):
    folder = shutil.copytree(model_dir, tmp_path / "run")
    with np.load(path := folder / "classifier.weights.npz") as saved:
        another = dict(saved) | {"hidden/kernel": saved["hidden/kernel"][::-1]}
    np.savez(path, **another)
    with pytest.raises(ModelError, match="another classifier"):
        seq2seq_ctx.load(folder).reply("Hi.")
    with pytest.raises(ModelError, match="another classifier"):
        train(dataclasses.replace(ModelFolder(folder).read_config(), output_dir=str(folder)))


def test_context_vectors_are_computed_once_however_many_epochs(configure, monkeypatch):
    counts, describe = [], Describer.__call__

    def counted(describer, texts):
        counts.append(len(texts))
        return describe(describer, texts)

    monkeypatch.setattr(Describer, "__call__", counted)
    train(configure(train_epochs=3, batch_tokens=3000))
    answered = sum(len(each.turns) - 1 for each in read_demo() if each.split != "test")
    assert sum(counts[1:]) == answered  # the first call is for the sample that centres them


def test_small_corpus_gets_enough_steps_however_short_its_epochs_are():
    budget = Budget(None, enough=(2000, 100), least_steps=500)
    done = [(100, 100), (500, 500), (1000, 100), (2000, 20)]
    assert [Progress(step, epochs=epochs).share_of(budget) for step, epochs in done] == [
        0.2,
        1,
        1,
        1,
    ]
