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
from seq2seq_ctx.storage import files

NAMES = [
    "serving_default",
    "nbest",
    "greedy",
    "paper_beam",
    "sample",
    "tag",
    "tag_turns",
    "context",
    "score",
    "attention",
]

ORDINARY = ["Hello!", "I am hungry.\nWhat do you fancy?\nWhat do you recommend?", "Why?\nNo.\nTea?"]
ORDINARY += ["Ｉ ａｍ ｈｕｎｇｒｙ． Cafe\u0301?".encode().decode("latin-1")]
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
    return {"batch": batch, "mixed": mixed, "alone": rest[:4], "awkward": rest[4:]}


def test_session_gives_the_live_models_replies_alone_and_batched(served, bot):
    live = bot.reply_batch([row.encode("latin-1").decode().split("\n") for row in ORDINARY])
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


def test_load_opens_an_export(export_dir, exported, bot):
    turns = ORDINARY[1].split("\n")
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


@pytest.fixture
def quick_export(monkeypatch):
    """Gives every signature the cheapest function."""
    from seq2seq_ctx.inference import export

    monkeypatch.setattr(export.Signatures, "__getitem__", lambda self, _: self._make("tag"))
    return export.export


def test_failed_export_never_shows_a_numbered_folder(
    quick_export, model_dir, tmp_path, monkeypatch
):
    def refuse(staging):
        assert [path.name.isdecimal() for path in tmp_path.iterdir()] == [False]
        raise ModelError("refused")

    monkeypatch.setattr(servable, "check", refuse)
    with pytest.raises(ModelError, match="refused"):
        quick_export(model_dir, tmp_path)
    assert not list(tmp_path.iterdir())


def test_killed_exports_leftovers_are_cleared_and_a_running_ones_are_not(
    quick_export, model_dir, tmp_path
):
    killed, running, users = (
        tmp_path / f"incomplete-{end}" for end in ("a" * 32, "b" * 32, "notes")
    )
    for folder in (killed, running, users):
        (folder / "variables").mkdir(parents=True)
    with files.locked(running):
        quick_export(model_dir, tmp_path)
    assert set(tmp_path.iterdir()) == {tmp_path / "1", running, users}


def test_disk_that_cannot_be_written_gets_one_line(quick_export, model_dir, tmp_path, monkeypatch):
    def save_to_a_full_disk(*_):
        said = (
            "{{function_node Save}} a/b.tempstate1; No space left on device\n\t [[{{node Save}}]]"
        )
        raise tf.errors.ResourceExhaustedError(None, None, said)

    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match=r"^Cannot write the export to .*: Not a directory\.$"):
        quick_export(model_dir, tmp_path / "file" / "base")
    monkeypatch.setattr(tf.saved_model, "save", save_to_a_full_disk)
    with pytest.raises(ModelError, match=r"^Cannot write .*: No space left on device\.$"):
        quick_export(model_dir, tmp_path / "base")
    assert not list((tmp_path / "base").iterdir())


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


@pytest.mark.parametrize("name", ["normalize_utf8", "case_fold_utf8"])
def test_check_refuses_the_ops_whose_data_serving_lacks(tmp_path, name):
    import tensorflow_text

    specs = [tf.TensorSpec([None], tf.string)]
    function = tf.function(lambda x: getattr(tensorflow_text, name)(x), specs, autograph=False)
    tf.saved_model.save(tf.Module(), str(tmp_path), function)
    with pytest.raises(ModelError, match="UTF8"):
        servable.check(tmp_path)


def test_listed_ops_exist_in_this_tensorflow():
    import tensorflow_text  # noqa: F401
    from tensorflow.python.framework import op_def_registry

    assert [op for op in servable.serving_ops() if op_def_registry.get(op) is None] == []


def fields(message, number):
    return [f.data for f in UnknownFieldSet(Empty.FromString(message)) if f.field_number == number]


def test_warmup_holds_a_working_request_for_each_signature(export_dir, exported):
    loaded, names = exported._functions, []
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
