"""Replicas, workers, accumulation, XLA and low precision, as far as a CPU can show them."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf
from conftest import (
    CONFIGS,
    DIALOGUE_CONFIGS,
    ROOT,
    TINY,
    command,
    free_port,
    shipped_config,
    tiny_config,
)
from updates import EXACT, assert_same_run, update_of

import seq2seq_ctx
from seq2seq_ctx import load_config
from seq2seq_ctx.storage import files
from seq2seq_ctx.training.job import train
from seq2seq_ctx.training.tensorflow_devices import TensorFlowDevices, strategy_name

STEPS = {"train_steps": 6}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_device")
    train(tiny_config(EXACT, output_dir=folder, **STEPS))
    return folder


@pytest.mark.slow
def test_two_devices_make_the_update_of_one_with_their_own_dropout(reference, tmp_path):
    script = f"""
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from conftest import tiny_config
from seq2seq_ctx.training import job, step
class Logged(step.Dropout):
    def __init__(self, key, *rest, **named):
        with tf.control_dependencies([tf.print("key", key)]):
            super().__init__(tf.identity(key), *rest, **named)
step.Dropout = Logged
job.train(tiny_config({EXACT}, output_dir={str(tmp_path)!r}, strategy="mirrored", **{STEPS}))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "tests", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert_same_run(tmp_path, reference)
    assert len(set(re.findall(r"key (-?\d+)", done.stderr))) == 2 * STEPS["train_steps"]


@pytest.mark.slow
def test_two_passes_make_the_update_of_one(reference, tmp_path):
    params = EXACT | {"classifier.batch_size": 64}
    train(tiny_config(params, output_dir=tmp_path, accumulation_steps=2, batch_tokens=100, **STEPS))
    assert_same_run(tmp_path, reference)


def start_workers(folder, steps):
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    flags = {"dialogue_corpus": "demo", "act_corpus": "demo", "batch_tokens": 200}
    flags |= {"model_params": json.dumps(TINY | EXACT), "output_dir": folder, "train_steps": steps}
    line = command("train", *(f"--{k}={v}" for k, v in flags.items()), "--save_checkpoints_steps=2")
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": index}} for index in (0, 1)]
    return [subprocess.Popen(line, env=os.environ | {"TF_CONFIG": json.dumps(t)}) for t in tasks]


@pytest.mark.slow
def test_two_workers_make_the_update_of_one_though_one_is_killed(reference, tmp_path):
    chief, other = workers = start_workers(tmp_path, STEPS["train_steps"])
    checkpoint = tmp_path / "checkpoints" / "generator.npz"
    try:
        while not (checkpoint.exists() and files.read_notes(checkpoint)["step"]):
            assert chief.poll() is other.poll() is None
            time.sleep(0.002)
        other.kill()
        chief.kill()  # as a scheduler would; left alone, it fails once it misses the other
        chief.wait()
        assert files.read_notes(checkpoint)["step"] < STEPS["train_steps"]
        workers += start_workers(tmp_path, STEPS["train_steps"])
        assert [worker.wait(240) for worker in workers[2:]] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert_same_run(tmp_path, reference)


@pytest.fixture
def functions(monkeypatch):
    """Each function that the devices make."""
    made, make = [], TensorFlowDevices.function

    def recorded(*arguments):
        made.append(make(*arguments))
        return made[-1]

    monkeypatch.setattr(TensorFlowDevices, "function", recorded)
    return made


@pytest.mark.slow
def test_xla_step_matches_and_compiles_only_a_few_shapes(reference, tmp_path, functions):
    train(tiny_config(EXACT, output_dir=tmp_path, xla=True, **STEPS))
    assert_same_run(tmp_path, reference)
    assert {function.experimental_get_tracing_count() for function in functions} <= {1, 2, 3}


# The steps of these use no layer that another config's does not.
ALIKE = {"chat_large.yml", "chat_small.yml", "css_sentence.yml", "nmt_large.yml"}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow) if name in ALIKE else name
        for name in (*DIALOGUE_CONFIGS, *(path.name for path in CONFIGS.glob("nmt_*")))
    ],
)
def test_gpu_step_traces_in_each_precision(name, functions, monkeypatch):
    gpus = [tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda *_: gpus)
    details = {"compute_capability": (8, 0)}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    config = shipped_config(name)
    update, source = update_of(config, TensorFlowDevices(config))
    usual = tf.bfloat16 if config.params.pretrained else tf.half
    for precision, dtype in ("auto", usual), ("bfloat16", tf.bfloat16), ("float32", tf.float32):
        devices = TensorFlowDevices(dataclasses.replace(config, precision=precision))
        update.model.use_kernels(devices.kernels)
        devices.training(update, source)
        operations = functions[-1].get_concrete_function().graph.get_operations()
        products = {op.get_attr("T") for op in operations if "MatMul" in op.type}
        assert dtype in products <= {dtype, tf.float32}


@pytest.mark.slow
def test_float16_retries_an_overflow_and_any_device_carries_on(tmp_path, classifier_dir):
    def config(**flags):
        return tiny_config(output_dir=tmp_path, context_model=classifier_dir, **flags)

    first = train(config(train_steps=1))["dev_loss"]
    checkpoint = tmp_path / "checkpoints" / "generator.npz"
    with np.load(checkpoint) as saved:
        arrays = dict(saved) | {
            "notes": json.dumps(files.read_notes(checkpoint) | {"loss_scale": 2.0**30})
        }
    np.savez(checkpoint, **arrays)
    assert train(config(train_steps=40, precision="float16"))["dev_loss"] < first - 0.01
    assert 1 < files.read_notes(checkpoint)["loss_scale"] < 2**30


@pytest.mark.slow
def test_demo_learns_in_bfloat16_on_another_file_system(tmp_path):
    folder = f"ram://{tmp_path.name}/run"
    config = load_config(
        str(CONFIGS / "demo.yml"), output_dir=folder, precision="bfloat16", train_epochs=8
    )
    summary = train(config)
    assert summary["dev_perplexity"] < 3
    assert summary["act_test_accuracy"] > 0.85
    assert train(config) == summary
    assert seq2seq_ctx.load(folder).tag("Do you like films?")[0].act == "question"


@pytest.mark.parametrize(
    ("devices", "cluster", "expected"),
    [
        (["CPU"], {}, "single"),
        (["CPU", "GPU"], {"worker": ["a"]}, "single"),
        (["CPU", "GPU", "GPU"], {}, "mirrored"),
        (["CPU", "GPU", "GPU"], {"chief": ["a"], "worker": ["b"]}, "multi_worker"),
    ],
)
def test_auto_looks_at_local_devices_and_tf_config(monkeypatch, devices, cluster, expected):
    found = [tf.config.PhysicalDevice(kind, kind) for kind in devices]
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda: found)
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster}))
    assert strategy_name(load_config()) == expected
