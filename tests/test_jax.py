"""The JAX backend, on CPUs. Keras has one backend for each process, so it runs in children."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import CONFIGS, DIALOGUE_CONFIGS, ROOT, run, shipped_config, tiny_config, tiny_flags
from updates import EXACT, assert_same_run, update_of

import seq2seq_ctx
from seq2seq_ctx.backends import JAX, call_on
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.training.job import train

FOLDER = ROOT / "tests" / "formats" / "folder_1"  # which TensorFlow trained
TURNS = ["Hello!", "I am hungry."]


def simulate_devices(monkeypatch, count):
    monkeypatch.setenv("XLA_FLAGS", f"--xla_force_host_platform_device_count={count}", " ")


@pytest.mark.slow
def test_eight_devices_resume_tensorflows_run_and_make_its_updates(tmp_path, monkeypatch, capsys):
    def configs(backend, steps):
        acts = {"model": "ActClassifier", "output_dir": tmp_path / backend / "acts"}
        replies = {
            "context_model": tmp_path / "begun/acts",
            "output_dir": tmp_path / backend / "css",
        }
        return [tiny_config(EXACT, train_steps=steps, **flags) for flags in (acts, replies)]

    def train_all(configs):
        return [train(config) for config in configs]

    train_all(configs("begun", 1))
    for backend in ("tensorflow", "jax"):
        shutil.copytree(tmp_path / "begun", tmp_path / backend)
    train_all(configs("tensorflow", 5))
    simulate_devices(monkeypatch, 8)
    call_on(JAX, train_all, configs("jax", 5))
    assert "Training on 8 x CPU (JAX)" in capsys.readouterr().err
    for model in ("acts", "css"):
        assert_same_run(tmp_path / "jax" / model, tmp_path / "tensorflow" / model)
    *_, last, resumed = train(configs("jax", 6)[1])["curve"]
    assert (last["step"], resumed["step"]) == (5, 6)
    assert resumed["dev_loss"] == pytest.approx(last["dev_loss"], abs=0.01)


@pytest.mark.slow
def test_command_learns_in_bfloat16_in_two_passes(tmp_path):
    flags = ["--config_paths", CONFIGS / "demo.yml", "--model=ActClassifier", "--train_steps=100"]
    flags += ["--output_dir", tmp_path, "--precision=bfloat16", "--accumulation_steps=2"]
    done = run("train", *flags, "--model_params={classifier.batch_size: 32}", KERAS_BACKEND="jax")
    assert "Training on 1 x CPU (JAX), in bfloat16" in done.stderr
    assert json.loads((tmp_path / "summary.json").read_text())["act_test_accuracy"] > 0.8


@pytest.mark.slow
def test_process_on_jax_replies_and_fits_with_tensorflows_folder():
    def use(folder):
        bot = seq2seq_ctx.load(folder)  # which exports it
        batches = bot.batches([TURNS])
        bot.model.compile("adam")
        losses = bot.model.fit(batches, epochs=3, verbose=0, shuffle=False).history["loss"]
        return bot.reply(TURNS), losses

    reply, losses = call_on(JAX, use, FOLDER)
    expected = seq2seq_ctx.load(FOLDER).reply(TURNS)
    assert (reply.text, reply.score) == (expected.text, pytest.approx(expected.score, abs=1e-4))
    assert losses[-1] < losses[0]


@pytest.mark.slow
def test_step_of_each_shipped_config_lowers_for_a_tpu(monkeypatch):
    def lowered(name):
        import jax

        from seq2seq_ctx.training import jax_devices
        from seq2seq_ctx.training.step import StepNumbers

        jax_devices._tpu_chips = jax.local_devices
        devices = jax_devices.JaxDevices(config := shipped_config(name, strategy="tpu"))
        batches, step = devices.training(*update_of(config, devices))
        values = [variable.value for variable in step.variables]
        numbers = StepNumbers(np.int32(0), *np.ones(4, np.float32))
        export = jax.export.export(step.function, platforms=["tpu"])
        return export(values, next(batches).examples, numbers).mlir_module()

    simulate_devices(monkeypatch, 2)
    modules = call_on(JAX, lambda: [lowered(name) for name in DIALOGUE_CONFIGS])
    for name, module in zip(DIALOGUE_CONFIGS, modules, strict=True):
        products = [line for line in module.splitlines() if "dot_general" in line]
        assert any("xbf16>" in line for line in products), name
        assert "all_reduce" in module, name
        assert "f64>" not in module, name


def test_tpu_that_is_not_there_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match="A TPU was asked for, but JAX finds none"):
        seq2seq_ctx.train(**tiny_flags(output_dir=tmp_path, strategy="tpu"))
    assert not list(tmp_path.iterdir())
    with pytest.raises(ConfigError, match="only this machine's own TPU"):
        seq2seq_ctx.load_config(tpu="elsewhere")


def test_models_and_their_step_need_no_tensorflow():
    script = """
import sys
sys.modules["tensorflow"] = None
import jax, numpy as np
from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.examples import Prompt, ReplyExamples, Sequences
from seq2seq_ctx.models import CSS
from seq2seq_ctx.training import jax_step, objectives, optimizer, step

model = CSS(config := ModelConfig(), 9, 2)
adam = optimizer.Optimizer(config.optimizer, dict(enumerate(model.weights)))
update = step.Update(model, objectives.negative_log_likelihood, adam)
run = jax_step.JaxStep(update, jax_step.mesh_of(jax.devices()))
words = Sequences(np.int32([[[3, 4, 0]]]), np.int32([[3]]))
examples = ReplyExamples(Prompt(words, np.float32([[[1, 2]]]), None, None), words)
for number in range(5):
    print(run(examples, step.StepNumbers(np.int32(number), *np.float32([3, 1e-3, 0, 1])))[0])
"""
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    first, *_, last = map(float, shown.split())
    assert first == pytest.approx(3 * np.log(9), rel=0.1)
    assert last < 0.8 * first
