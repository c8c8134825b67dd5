import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from conftest import ROOT
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from tensorflow.core.framework.tensor_pb2 import TensorProto

import seq2seq_ctx
from seq2seq_ctx.cli.main import main
from seq2seq_ctx.config.decoding import PRESETS
from seq2seq_ctx.errors import ConfigError, ModelError
from seq2seq_ctx.inference import servable

NAMES = [
    "serving_default",
    "nbest",
    "greedy",
    "paper_beam",
    "sample",
    "tag",
    "tag_turns",
    "score",
    "attention",
]

ORDINARY = ["Hello!", "I am hungry.\nWhat do you fancy?\nWhat do you recommend?", "Why?\nNo.\nTea?"]
AWKWARD = [
    "",
    "tea " * 5000,
    "\xff\xfe oh \xc3",
    "🙂👍🏽🎬".encode().decode("latin-1"),
    "\n\n",
    "a\0b",
]
EVERY_INPUT = {"dialogue": AWKWARD, "reply": AWKWARD[::-1], "text": AWKWARD, "seed": [1] * 6}


@pytest.fixture(scope="module")
def served(export_dir):
    """What a fresh process gets. SERVING_PYTHON names one with another TensorFlow."""
    requests = [("serving_default", {"dialogue": rows}) for rows in (ORDINARY, AWKWARD + ORDINARY)]
    requests += [("serving_default", {"dialogue": [row]}) for row in ORDINARY]
    requests += [(name, EVERY_INPUT) for name in NAMES]
    python = os.environ.get("SERVING_PYTHON", sys.executable)
    done = subprocess.run(
        [python, ROOT / "tests" / "session_client.py", export_dir / "1"],
        input=json.dumps(requests),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    batch, mixed, *rest = json.loads(done.stdout)
    return {"batch": batch, "mixed": mixed, "alone": rest[:3], "awkward": rest[3:]}


def test_session_gives_the_live_models_replies_alone_and_batched(served, bot):
    live = bot.reply_batch([row.split("\n") for row in ORDINARY])
    alone = {key: [each[key][0] for each in served["alone"]] for key in ("reply", "score", "act")}
    beside_awkward = {key: column[len(AWKWARD) :] for key, column in served["mixed"].items()}
    for outputs in (served["batch"], alone, beside_awkward):
        assert outputs == {
            "reply": [reply.text for reply in live],
            "act": [reply.act for reply in live],
            "score": pytest.approx([reply.score for reply in live], abs=1e-4),
        }


def test_awkward_rows_get_valid_answers_and_every_output_has_a_row_for_each(served):
    for name, outputs in zip(NAMES, served["awkward"], strict=True):
        assert {len(column) for column in outputs.values()} == {len(AWKWARD)}, name
        assert all(outputs.get("reply", [True])), name
        assert all(-1e6 < score <= 0 for score in outputs.get("score", [])), name
        assert np.isfinite(outputs.get("probability", [])).all(), name


def test_load_opens_an_export(export_dir, bot):
    exported, turns = seq2seq_ctx.load(export_dir), ORDINARY[1].split("\n")
    for decoding in PRESETS:
        assert (
            exported.reply(turns, decoding, seed=5).text == bot.reply(turns, decoding, seed=5).text
        )
    assert exported.score(turns, "Soup.") == pytest.approx(bot.score(turns, "Soup."), abs=1e-4)
    assert [tag.act for tag in exported.tag(turns)] == [tag.act for tag in bot.tag(turns)]
    with pytest.raises(ConfigError, match="decoding is fixed"):
        seq2seq_ctx.load(export_dir, model_params={"inference.min_length": 2})


def test_next_version_takes_the_decoding_given_at_export(model_dir, export_dir, tmp_path, bot):
    shutil.copytree(export_dir / "1", tmp_path / "9")
    settings = ["--decoding=greedy", "--model_params={inference: {max_length: 2}}"]
    assert main(["export", f"--model_dir={model_dir}", f"--export_dir={tmp_path}", *settings]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]
    short = seq2seq_ctx.load(tmp_path).reply(["I am hungry."]).text
    assert bot.reply(["I am hungry."], "greedy").text.startswith(short)
    assert len(short.split()) <= 2


def test_failed_export_never_shows_a_numbered_folder(model_dir, tmp_path, monkeypatch):
    from seq2seq_ctx.inference import export

    def refuse(staging):
        assert [path.name.isdecimal() for path in tmp_path.iterdir()] == [False]
        raise ModelError("refused")

    monkeypatch.setattr(export.Signatures, "__getitem__", lambda self, _: self._make("tag"))
    monkeypatch.setattr(servable, "check", refuse)
    with pytest.raises(ModelError, match="refused"):
        export.export(model_dir, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: tf.py_function(abs, [x], tf.float32), "EagerPyFunc"),
        (tf.function(lambda x: x * 2, jit_compile=True, autograph=False), "XLA"),
        (lambda x: tf.raw_ops.CudnnRNN(input=x, input_h=x, input_c=x, params=x)[0], "CudnnRNN"),
    ],
)
def test_check_refuses_what_serving_cannot_run(tmp_path, body, message):
    function = tf.function(
        lambda x: body(x), input_signature=[tf.TensorSpec(None)], autograph=False
    )
    tf.saved_model.save(tf.Module(), str(tmp_path), function)
    with pytest.raises(ModelError, match=message):
        servable.check(tmp_path)


def test_listed_ops_exist_in_this_tensorflow():
    """Run under TensorFlow 2.20, this shows that the list holds nothing newer."""
    from tensorflow.python.framework import op_def_registry

    assert [op for op in servable.serving_ops() if op_def_registry.get(op) is None] == []


def fields(message, number):
    return [f.data for f in UnknownFieldSet(Empty.FromString(message)) if f.field_number == number]


def test_warmup_holds_a_working_request_for_each_signature(export_dir):
    loaded, names = tf.saved_model.load(str(export_dir / "1")), []
    for record in tf.data.TFRecordDataset(str(export_dir / "1" / servable.WARMUP_FILE)):
        (request,) = fields(fields(record.numpy(), 6)[0], 1)
        names.append(fields(fields(request, 1)[0], 3)[0].decode())
        inputs = {
            fields(entry, 1)[0].decode(): tf.make_ndarray(
                TensorProto.FromString(fields(entry, 2)[0])
            )
            for entry in fields(request, 2)
        }
        assert loaded.signatures[names[-1]](**{k: tf.constant(v) for k, v in inputs.items()})
    assert sorted(names) == sorted(loaded.signatures)
