"""Replicas, workers, accumulation, XLA and low precision, as far as a CPU can show them."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf
from conftest import CONFIGS, PLUS, ROOT, TINY, command, free_port, tiny_config
from tensorflow.python.framework import kernels

import seq2seq_ctx
from seq2seq_ctx.config.loader import load_config
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.inference import files
from seq2seq_ctx.training import strategies
from seq2seq_ctx.training.devices import Devices
from seq2seq_ctx.training.job import train

# No dropout, since it differs by replica; a clip that always acts; and an epsilon under which an
# update follows its gradient's size.
EXACT = PLUS | {"classifier.dropout_keep_prob": 1, "classifier.train_epochs": 0.2}
EXACT |= {"dropout_ramp_epochs": 1e12}
for part in ("", "classifier."):
    EXACT[f"{part}optimizer"] = {"clip_gradients": 0.05, "params.epsilon": 1e-3, "warmup_steps": 0}
STEPS = {"train_steps": 6}


def weights(folder):
    found = {}
    for part in ("classifier", "generator"):
        with np.load(folder / "checkpoints" / f"{part}.npz") as saved:
            found |= {f"{part} {name}": saved[name] for name in saved if name != "notes"}
    return found


def assert_same_run(folder, reference):
    ours, expected = weights(folder), weights(reference)
    for name in expected:
        np.testing.assert_allclose(ours[name], expected[name], atol=2e-6, rtol=1e-4, err_msg=name)
    ours, expected = (
        json.loads((each / "summary.json").read_text()) for each in (folder, reference)
    )
    for curve in ("curve", "act_curve"):
        for figure in ("train_loss", "dev_loss"):
            assert ours[curve][-1][figure] == pytest.approx(expected[curve][-1][figure], rel=1e-5)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_device")
    train(tiny_config(EXACT, output_dir=folder, **STEPS))
    return folder


def test_two_devices_make_the_update_of_one_with_their_own_dropout(reference, tmp_path):
    script = f"""
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from conftest import tiny_config
from seq2seq_ctx.training import job, update
class Logged(update.Dropout):
    def __init__(self, seed, strength):
        with tf.control_dependencies([tf.print("seed", seed)]):
            super().__init__(tf.identity(seed), strength)
update.Dropout = Logged
job.train(tiny_config({EXACT}, output_dir={str(tmp_path)!r}, strategy="mirrored", **{STEPS}))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "tests", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert_same_run(tmp_path, reference)
    assert all(f"seed [0 {draw}]" in done.stderr for draw in range(2 * STEPS["train_steps"]))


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


def test_xla_step_matches_compiles_once_for_each_shape_and_suits_a_tpu(
    reference, tmp_path, monkeypatch
):
    shapes, functions, make = {}, [], Devices.function

    def recorded(self, on_replica, specs):
        function = make(self, on_replica, specs)
        functions.append(function)

        def call(*arguments):
            signature = str([x.shape for x in tf.nest.flatten(arguments)])
            shapes.setdefault(function, set()).add(signature)
            return function(*arguments)

        return call

    monkeypatch.setattr(Devices, "function", recorded)
    train(tiny_config(EXACT, output_dir=tmp_path, xla=True, **STEPS))
    assert_same_run(tmp_path, reference)

    # The TPU's kernels are XLA's, less those for strings and 64-bit floats.
    known = {
        k.op for k in kernels.get_all_registered_kernels().kernel if k.device_type == "XLA_CPU_JIT"
    }
    fixed = [function for function in functions if function.input_signature is None]
    assert len(fixed) == 4  # each model's update and evaluation
    for function in fixed:
        assert function.experimental_get_tracing_count() == len(shapes[function]) <= 3
        for concrete in function._list_all_concrete_functions():
            library = concrete.graph.as_graph_def().library.function
            nodes = [node for each in library for node in each.node_def]
            assert {node.op for node in nodes} <= known - {"Where", "Unique"}
            assert not {a.type for n in nodes for a in n.attr.values()} & {tf.string, tf.float64}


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
        (["CPU", "TPU"], {}, "tpu"),
    ],
)
def test_auto_looks_at_local_devices_and_tf_config(monkeypatch, devices, cluster, expected):
    found = [tf.config.PhysicalDevice(kind, kind) for kind in devices]
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda: found)
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster}))
    monkeypatch.setenv("TPU_NAME", "elsewhere")
    assert strategies.strategy_name(load_config()) == expected


def test_tpu_is_the_local_one_whatever_the_environment_names(monkeypatch):
    def resolver(tpu):
        raise ValueError(f"asked for {tpu}")

    monkeypatch.setenv("TPU_NAME", "elsewhere")
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", resolver)
    with pytest.raises(ConfigError, match="Cannot start the TPU.*asked for local"):
        strategies.choose_devices(load_config(strategy="tpu"))
