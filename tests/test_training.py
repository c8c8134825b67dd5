import json
import shutil
import signal
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from conftest import CONFIGS, ROOT, tiny_config
from corpus_files import write_archives

from seq2seq_ctx.config.loader import load_config
from seq2seq_ctx.config.schema import OptimizerConfig
from seq2seq_ctx.errors import ConfigError, DataError, ModelError, UserError
from seq2seq_ctx.inference.folder import ModelFolder
from seq2seq_ctx.training import guards, job, tasks
from seq2seq_ctx.training.job import train
from seq2seq_ctx.training.optimizer import Adam, learning_rate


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


@pytest.mark.parametrize("name", sorted(path.name for path in CONFIGS.glob("*.yml")))
def test_every_shipped_config_trains_a_few_steps(name, archives, tmp_path):
    paths = [CONFIGS / "css.yml"] * (name == "paper_recipe.yml") + [CONFIGS / name]
    places = {"output_dir": tmp_path, "manual_dir": archives, "data_dir": archives / "cache"}
    config = load_config(
        ",".join(map(str, paths)),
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
        assert 1 < summary["dev_perplexity"] < 1000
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
    from seq2seq_ctx.corpora.demo import read_demo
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

    def scripted(model, batches):
        def evaluate():
            seen.append(model.decoder.kernel.numpy())
            return {"loss": next(losses), "perplexity": len(seen), "unknown_share": 0.0}

        return evaluate

    monkeypatch.setattr(tasks, "perplexity_meter", scripted)
    summary = train(configure(train_steps=99, eval_every_n_steps=2, early_stopping_patience=2))
    assert (summary["steps"], summary["best_step"], summary["dev_perplexity"]) == (8, 4, 2)
    kept = arrays(tmp_path / "run" / "generator.weights.npz")["decoder/kernel"]
    assert [np.array_equal(kept, each) for each in seen] == [False, True, False, False]


def test_minutes_replace_epochs(configure):
    summary = train(configure(train_minutes=0.08, train_epochs=0.001))
    assert summary["train_seconds"] >= 4.8
    assert summary["curve"][-1]["seconds"] == summary["train_seconds"]


def test_rate_warms_up_holds_and_falls_to_zero():
    config = OptimizerConfig(learning_rate=1.0, warmup_steps=3, decay_share=0.5)
    points = [(0, 0), (3, 0.1), (50, 0.5), (75, 0.75), (100, 1)]
    assert [learning_rate(config, *point) for point in points] == [0.25, 1, 1, 0.5, 0]


@pytest.mark.parametrize("name", ["Adam", "LazyAdam"])
def test_adam_matches_keras_with_clipping(name):
    ours, theirs = (
        [keras.Variable(np.ones((2, 3), "float32")) for _ in range(2)] for _ in range(2)
    )
    adam = Adam(OptimizerConfig(name=name, weight_decay=0, epsilon=1e-7), ours)
    stock = keras.optimizers.Adam(0.1, global_clipnorm=1.0)
    for step in range(4):
        dense, rows = (tf.random.stateless_normal([n, 3], [step, n]) * step for n in (2, 3))
        sparse = tf.IndexedSlices(rows, tf.constant([1, 0, 1]), tf.constant([2, 3]))
        adam.apply([dense, sparse], tf.constant(step), tf.constant(0.1))
        stock.apply([dense, tf.convert_to_tensor(sparse)], theirs)
    np.testing.assert_allclose([v.numpy() for v in ours], [v.numpy() for v in theirs], atol=1e-4)


def test_trains_on_two_replicas(tmp_path):
    script = f"""
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from conftest import tiny_config
from seq2seq_ctx.training.job import train
config = tiny_config(output_dir={str(tmp_path)!r}, train_steps=40, eval_every_n_steps=20)
train(config, tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tests", check=True)
    summary = ModelFolder(tmp_path).read_summary()
    tokens_per_step = summary["target_tokens_per_second"] * summary["train_seconds"] / 40
    assert tokens_per_step == pytest.approx(400, rel=0.05)
    assert summary["curve"][1]["dev_loss"] < summary["curve"][0]["dev_loss"]
