import os
import socket
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

import seq2seq_ctx
from seq2seq_ctx import load_config, runtime

# Two processes share the tests, and would slow each other down with more threads.
os.environ |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # it slows small models; test-all turns it on
os.environ["JAX_PLATFORMS"] = "cpu"  # or a machine with libtpu would ask a metadata server
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"  # compiling outlasts running
runtime.collect_garbage_seldom()
runtime.import_tensorflow()
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
CONFIGS, INPUTS = ROOT / "example_configs", ROOT / "tests" / "inputs"
MARKUP = "<script>alert(1)</script>"
DIALOGUE_CONFIGS = sorted(
    {p.name for p in CONFIGS.iterdir() if "nmt_" not in p.name + p.read_text()} - {"faq.yml"}
)

# Small enough to train in seconds, with both adaptive tails in use.
TINY = {
    "embedding.dim": 16,
    "encoder.params.rnn_cell.cell_params.num_units": 12,
    "decoder.params.rnn_cell.cell_params.num_units": 24,
    "attention.params.num_units": 8,
    "softmax.cutoffs": [40, 150],
    "softmax.tail_dims": [12, 8],
    "classifier.embedding.dim": 8,
    "classifier.num_filters": 8,
    "classifier.hidden_units": 16,
    "classifier.train_epochs": 1,
}
PLUS = {"copy.window": 8, "copy.num_units": 32, "steering.enabled": True, "classifier.history": 2}


def pytest_configure():
    """Optimising a graph takes longer than these small ones run. Child processes still do it."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps tests that share a trained model in one process. test_jax.py's share none."""
    for item in items:
        shared = {"model_dir", "plus_dir"} & set(item.fixturenames)
        if item.path.stem != "test_jax":
            item.add_marker(pytest.mark.xdist_group("models" if shared else item.path.stem))


def tiny_flags(model_params=None, **flags):
    defaults = {"dialogue_corpus": "demo", "act_corpus": "demo", "batch_tokens": 200}
    return defaults | flags | {"model_params": TINY | (model_params or {})}


def tiny_config(model_params=None, **flags):
    return load_config(**tiny_flags(model_params, **flags))


def shipped_config(name, model_params=None, **flags):
    """With tiny models in place of any that it would download."""
    from checkpoints import in_place_of_the_hubs

    paths = [CONFIGS / "css.yml"] * (name == "paper_recipe.yml") + [CONFIGS / name]
    paths = ",".join(map(str, paths))
    tiny = in_place_of_the_hubs(load_config(paths, **flags).params)
    return load_config(paths, model_params=tiny | (model_params or {}), **flags)


def command(name, *arguments):
    return [sys.executable, ROOT / "bin" / name, *map(str, arguments)]


def run(name, *arguments, stdin="", **environment):
    return subprocess.run(
        command(name, *arguments),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
        cwd=ROOT,
    )


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(scope="session")
def model_dir(tmp_path_factory):
    """The demo model, with adaptive tails and the default decoding. Tests must not change it."""
    from seq2seq_ctx.config.decoding import Decoding
    from seq2seq_ctx.config.settings import as_dict
    from seq2seq_ctx.training.job import train

    path = tmp_path_factory.mktemp("models") / "demo"
    params = {"softmax.cutoffs": [100, 300], "softmax.tail_dims": [48, 32]}
    params["inference"] = as_dict(Decoding())
    train(load_config(str(CONFIGS / "demo.yml"), output_dir=str(path), model_params=params))
    return path


@pytest.fixture(scope="session")
def bot(model_dir):
    return seq2seq_ctx.load(model_dir)


@pytest.fixture(scope="session")
def export_dir(model_dir, tmp_path_factory):
    """An export whose model folder no longer exists."""
    import shutil

    from seq2seq_ctx.inference.export import export

    root = tmp_path_factory.mktemp("serving")
    export(shutil.copytree(model_dir, root / "copy"), root / "demo")
    shutil.rmtree(root / "copy")
    return root / "demo"


@pytest.fixture(scope="session")
def exported(export_dir):
    return seq2seq_ctx.load(export_dir)


@pytest.fixture(scope="session")
def server(export_dir):
    from servers import serving

    with serving("--export_dir", export_dir, "--allow_host=bot.example") as address:
        yield address


@pytest.fixture(scope="session")
def classifier_dir(tmp_path_factory):
    from seq2seq_ctx.training.job import train

    path = tmp_path_factory.mktemp("acts")
    train(tiny_config(model="ActClassifier", output_dir=path))
    return path


@pytest.fixture(scope="session")
def plus_dir(tmp_path_factory):
    """Holds a `folder` and an `export` of a model with css_plus's options."""
    from corpus_files import names_and_tea

    from seq2seq_ctx.inference.export import export
    from seq2seq_ctx.training.job import train

    root = tmp_path_factory.mktemp("plus")
    (table := root / "talks.csv").write_text(names_and_tea())
    params = {"optimizer.learning_rate": 0.01, "classifier.optimizer.learning_rate": 0.01}
    params |= {"classifier.train_epochs": 6, "classifier.hidden_units": 64, "exact_text": False}
    params["steering.share"] = 0.8
    places = {"dialogues": table, "labels": table, "data_dir": root, "output_dir": root / "folder"}
    places["keep_private"] = True  # so that it has rare words, as a model of Cornell does
    train(tiny_config(PLUS | params, train_steps=400, eval_every_n_steps=400, **places))
    export(root / "folder", root / "export")
    return root


@pytest.fixture(scope="session")
def report_dir(model_dir, tmp_path_factory):
    from seq2seq_ctx.cli.main import main
    from seq2seq_ctx.evaluation import experiment
    from seq2seq_ctx.training.job import train

    root = tmp_path_factory.mktemp("report")
    train(tiny_config({"context.enabled": False}, output_dir=root / "baseline", train_steps=5))
    (root / "prompts.txt").write_text(f"I am hungry.\nWhat do you recommend?\n\n{MARKUP}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(experiment, "SWEEP_WIDTHS", [5])
        patch.setattr(experiment, "SWEEP_PENALTIES", [1.0])
        flags = [f"--output_dir={root}", f"--prompts={root / 'prompts.txt'}", "--decoding=greedy"]
        assert main(["evaluate", f"--model_dir={root / 'baseline'},{model_dir}", *flags]) == 0
    return root


def make_faq(output_dir, dialogues=INPUTS / "faq_text.csv", model_params=None, **flags):
    from seq2seq_ctx.training.answers import train

    flags |= {"dialogues": dialogues, "output_dir": output_dir}
    return train(shipped_config("faq.yml", model_params, **flags))


@pytest.fixture(scope="session")
def faq_export(tmp_path_factory):
    """Lies beside its `folder`. Its encoder is random, so it knows only spelling."""
    root = tmp_path_factory.mktemp("faq")
    (root / "decline.txt").write_text("Do you sell guns?\n")
    make_faq(
        root / "folder", decline=root / "decline.txt", model_params={"faq.fallback": "Ask Nela."}
    )
    seq2seq_ctx.export(root / "folder", root / "export")
    return root / "export"
