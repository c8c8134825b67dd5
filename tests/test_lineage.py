"""tf-seq2seq's configs, commands and files."""

import json
import subprocess
import sys

import numpy as np
import pytest
import sacrebleu
import tensorflow as tf
from conftest import CONFIGS, ROOT

import seq2seq_ctx
from seq2seq_ctx import load_config
from seq2seq_ctx.cli.main import main
from seq2seq_ctx.compat.metrics import bleu, rouge
from seq2seq_ctx.compat.token_files import postprocess, read_vocabulary
from seq2seq_ctx.errors import ConfigError
from seq2seq_ctx.inference.export import export
from seq2seq_ctx.storage.folder import ModelFolder
from seq2seq_ctx.text.verbatim import VerbatimVocabulary
from seq2seq_ctx.text.vocabulary import Word


def cell(name, layers=1, **more):
    return {
        "rnn_cell": {"cell_class": name, "cell_params": {"num_units": 32}, "num_layers": layers}
        | more
    }


SMALL = {"embedding.dim": 16, "encoder.params": cell("GRUCell"), "decoder.params": cell("GRUCell")}


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Lines to reverse. The token "7" is left out of the vocabulary."""
    root = tmp_path_factory.mktemp("toy")
    for seed, (split, count) in enumerate([("train", 2000), ("dev", 40)]):
        sizes = f"--vocab_size=9 --min_len=2 --max_len=6 --num_examples={count} --seed={seed}"
        main(
            ["generate_toy_data", "--type=reverse", *sizes.split(), f"--output_dir={root / split}"]
        )
    (root / "vocab").write_text("\n".join([*"0123456", "笑"]), encoding="utf-8")
    return root


def pipeline(folder):
    files = {f"{side}_files": [str(folder / f"{side}s.txt")] for side in ("source", "target")}
    return json.dumps({"class": "ParallelTextInputPipeline", "params": files})


def train_flags(toy, output, params, *more):
    vocabularies = dict.fromkeys(["vocab_source", "vocab_target"], str(toy / "vocab"))
    return [
        *("--model_params", json.dumps(vocabularies | params), f"--data_dir={toy}"),
        *("--input_pipeline_train", pipeline(toy / "train")),
        *("--input_pipeline_dev", pipeline(toy / "dev"), f"--output_dir={output}", *more),
    ]


@pytest.fixture(scope="module")
def reverser(toy):
    overlays = ["nmt_small", "train_seq2seq", "text_metrics_bpe"]
    params = SMALL | {
        "optimizer": {"learning_rate": 0.01, "decay_share": 0.6},
        "inference.beam_search.beam_width": 3,
    }
    hooks = (
        "[{class: PrintModelAnalysisHook}, {class: MetadataCaptureHook}, {class: DelayStartHook},"
    )
    hooks += " {class: seq2seq.training.hooks.TrainSampleHook, params: {every_n_steps: 300}}]"
    flags = ["--config_paths", ",\n  ".join(f"./example_configs/{name}.yml" for name in overlays)]
    flags += ["--batch_size", "32", "--train_steps", "400", "--save_checkpoints_steps", "20"]
    flags += ["--hooks", hooks, "--keep_checkpoint_max=20", "--gpu_allow_growth"]
    line = [sys.executable, "-m", "bin.train", *train_flags(toy, toy / "model", params, *flags)]
    done = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("has no effect") == 2
    return toy / "model"


def infer(capsys, model, *flags):
    capsys.readouterr()
    assert main(["infer", f"--model_dir={model}", *map(str, flags)]) == 0
    return capsys.readouterr().out.splitlines()


def test_logged_bleu_is_that_of_infers_output(toy, reverser, capsys):
    lines = infer(capsys, reverser, "--input_pipeline", pipeline(toy / "dev"))
    targets = (toy / "dev" / "targets.txt").read_text("utf-8").splitlines()
    assert np.mean(np.array(lines) == [target.replace("7", "UNK") for target in targets]) > 0.9
    logged = ModelFolder(reverser).read_summary()["dev_bleu"]
    assert logged == pytest.approx(sacrebleu.corpus_bleu(lines, [targets], tokenize="none").score)
    earlier = ["--checkpoint_path", reverser / "model.ckpt-20", toy / "dev" / "sources.txt"]
    assert infer(capsys, reverser, *earlier) != lines


@pytest.mark.parametrize("flags", [[], ["--batch_size=2"]])
def test_table_gives_infer_its_sources_alone(reverser, tmp_path, capsys, flags):
    (tmp_path / "pairs.csv").write_text("source,target\n1 2,5 5\n3 4 0,6\n")
    assert infer(capsys, reverser, tmp_path / "pairs.csv", *flags) == ["2 1", "0 4 3"]


def test_hooks_and_options_are_written(reverser):
    assert "decoder/kernel_candidate\t(32, 113)" in (reverser / "model_analysis.txt").read_text()
    assert [path.name for path in (reverser / "samples").iterdir()] == ["samples_000300.txt"]
    assert list((reverser / "logs").rglob("*.xplane.pb"))
    options = json.loads((reverser / "train_options.json").read_text())
    assert options["model_class"] == "AttentionSeq2Seq"
    assert options["model_params"]["attention.params"] == {"num_units": 128}


def test_every_task_works_under_beam_search(toy, reverser, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("1 dog\n2 3\ncat 4 笑\n5 6 0\n", encoding="utf-8")
    (tmp_path / "words.tsv").write_text("cat\tKatze\t0.9\n")
    replacing = {"unk_replace": True, "unk_mapping": str(tmp_path / "words.tsv")}
    tasks = [
        {"class": "DecodeText", "params": replacing},
        {"class": "DumpAttention", "params": {"output_dir": str(tmp_path)}},
        {"class": "DumpBeams", "params": {"file": str(tmp_path / "beams.npz")}},
    ]
    (tmp_path / "infer.yml").write_text(json.dumps({"tasks": tasks}))
    lines = infer(capsys, reverser, tmp_path / "in.txt", "--config_path", tmp_path / "infer.yml")
    assert lines == ["dog 1", "3 2", "笑 4 Katze", "0 6 5"]
    with np.load(tmp_path / "attention_scores.npz") as scores:
        assert [scores[f"arr_{n}"].shape for n in range(4)] == [(3, 3), (3, 3), (4, 4), (4, 4)]
    assert (tmp_path / "00003.png").read_bytes().startswith(b"\x89PNG")
    with np.load(tmp_path / "beams.npz") as beams:
        assert beams["predicted_ids"][0][:3, 0].tolist() == [8, 1, 10]  # UNK, "1" and END
        assert beams["beam_parent_ids"][0][0].tolist() == [0, 0, 0]
    flags = ["-d", tmp_path / "beams.npz", "-o", tmp_path / "pages", "-v", toy / "vocab"]
    assert main(["generate_beam_viz", *map(str, flags)]) == 0
    assert "<span>笑 " in (tmp_path / "pages" / "000002.html").read_text("utf-8")


def test_export_on_another_file_system_replies_as_the_folder_does(reverser, tmp_path):
    served = seq2seq_ctx.load(export(reverser, f"ram://{tmp_path.name}"))
    assert [reply.text for reply in served.reply_batch(["1 2 笑", "3 Four"])] == ["笑 2 1", "UNK 3"]
    with pytest.raises(ConfigError, match="has no tag"):
        served.tag("1")


RESIDUAL = {"residual_connections": True, "residual_dense": True, "dropout_input_keep_prob": 0.9}
CONV = {"attention_cnn": {"units": 8, "layers": 2}, "output_cnn": {"units": 4, "layers": 2}}
VARIANTS = {
    "nmt_medium": {"embedding.dim": 8},
    "nmt_large": {"encoder.params": cell("LSTMCell", 2), "decoder.params": cell("LSTMCell", 4)},
    "BasicSeq2Seq": {"bridge.params": {"activation_fn": "tensorflow.tanh"}},
    "seq2seq.models.BasicSeq2Seq": {
        "bridge.class": "seq2seq.models.bridges.PassThroughBridge",
        "encoder.params": cell("BasicLSTMCell", 2, **RESIDUAL),
        "decoder.params": cell("BasicLSTMCell", 2, residual_combiner="concat", **RESIDUAL),
        "embedding.share": True,
    },
    "AttentionSeq2Seq": {
        "encoder.class": "seq2seq.encoders.ConvEncoder",
        "encoder.params": CONV | {"position_embeddings.combiner_fn": "tensorflow.multiply"},
        "bridge.class": "InitialStateBridge",
    },
    "seq2seq.models.AttentionSeq2Seq": {
        "encoder.class": "PoolingEncoder",
        "attention.class": "AttentionLayerDot",
    },
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_trains_and_its_search_scores_as_teacher_forcing_does(name, toy, tmp_path):
    chosen = f"--config_paths={CONFIGS / name}.yml" if "nmt" in name else f"--model={name}"
    more = [f"--config_paths={CONFIGS}/text_metrics_sp.yml"] * (name == "BasicSeq2Seq")
    flags = train_flags(toy, tmp_path, VARIANTS[name], chosen, "--train_steps=2", *more)
    assert main(["train", *flags]) == 0
    params = {"decoder.params": {"max_decode_length": 4}, "inference.min_length": 2}
    bot = seq2seq_ctx.load(tmp_path, model_params=params | {"inference.beam_search.beam_width": 2})
    reply, _ = bot.reply_batch(["1 2", "3 4 5 6 0 1"])
    assert reply.score == pytest.approx(bot.score("1 2", reply.text), abs=1e-4)


def test_tfrecords_train_as_their_text_does_and_weights_can_be_restored(toy, reverser, tmp_path):
    sides = [(toy / "dev" / f"{s}s.txt").read_bytes().splitlines() for s in ("source", "target")]
    with tf.io.TFRecordWriter(str(tmp_path / "dev.records")) as writer:
        for pair in zip(*sides, strict=True):
            example = tf.train.Example()
            for field, text in zip(("in", "target"), pair, strict=True):
                example.features.feature[field].bytes_list.value.append(text)
            writer.write(example.SerializeToString())
    records = {"files": str(tmp_path / "dev.records"), "source_field": "in"}
    hook = {
        "class": "VariableRestoreHook",
        "params": {"checkpoint_path": f"{reverser}/model.ckpt-400"},
    }
    flags = [f"--config_paths={CONFIGS}/nmt_small.yml", "--train_steps=1", f"--hooks=[{hook}]"]
    flags += [
        "--input_pipeline_dev",
        json.dumps({"class": "TFRecordInputPipeline", "params": records}),
    ]
    params = SMALL | {"optimizer.learning_rate": 1e-12}
    assert main(["train", *train_flags(toy, tmp_path / "run", params, *flags)]) == 0
    ours, theirs = (ModelFolder(p).read_summary()["dev_loss"] for p in (tmp_path / "run", reverser))
    assert ours == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize(
    ("params", "flag", "message"),
    [
        ({}, "--model=Image2Seq", "Image captioning is not supported"),
        ({"encoder.class": "os.system"}, "", "must be one of BidirectionalRNNEncoder"),
        ({"context.window": 2}, "", "context.window is only for DialogueSeq2Seq"),
        ({"bridge.class": "PassThroughBridge"}, "", "state has widths [128, 128, 128, 128]"),
        ({}, "--hooks=[{class: TrainSample}]", "Did you mean TrainSampleHook?"),
        ({}, "--metrics=[{class: RougeMetricSpec}]", "rouge_type is missing"),
        ({}, "--input_pipeline_dev=UNEQUAL", "sources.txt has 40 lines, but"),
        ({}, "--output_dir=OLD", "is a TensorFlow 1 checkpoint"),
    ],
)
def test_mistake_is_named(toy, tmp_path, capsys, params, flag, message):
    (tmp_path / "model.ckpt-7.index").touch()
    unequal = pipeline(toy / "dev").replace("dev/targets", "train/targets")
    flag = flag.replace("UNEQUAL", unequal).replace("OLD", str(tmp_path)) or "--train_steps=1"
    flags = train_flags(toy, tmp_path / "new", params, "--model=AttentionSeq2Seq", flag)
    assert main(["train", *flags]) == 1
    assert message in capsys.readouterr().err


def test_config_in_tf_seq2seqs_idiom(tmp_path):
    (tmp_path / "a.yml").write_text("""
common: &common
  - separator: "|"
model: AttentionSeq2Seq
buckets: 10,20
metrics:
  - {class: BleuMetricSpec, params: {<<: *common}}
model_params: {source.max_seq_len: null, embedding.dim: null, source.reverse: "false"}
input_pipeline_train: {params: {source_files: one.txt, source_delimiter: ""}}
""")
    config = load_config(str(tmp_path / "a.yml"))
    params = config.params
    assert (config.buckets, config.metrics[0].separator) == ((10, 20), "|")
    assert (params.embedding_dim, params.reverse_source, params.source_delimiter) == (
        100,
        False,
        "",
    )
    assert params.source_max_len > 10**6
    assert config.train_pipeline.source_files == ("one.txt",)


def test_vocabulary_gives_tf_seq2seqs_vectors_however_it_is_saved(tmp_path):
    text = "\ufeffHello\t100\r\n\r\n.\t200\r\nUNK\t5\r\nHello\t1\r\n笑\t300\r\n"
    (tmp_path / "vocab").write_bytes(text.encode())
    counts = read_vocabulary(str(tmp_path / "vocab"))
    assert counts == {"Hello": 100, ".": 200, "笑": 300}
    vocabulary = VerbatimVocabulary([Word(*pair) for pair in counts.items()], " ")
    ids = vocabulary.encode(vocabulary.tokens(tf.constant(["Hello .  笑 hello ??"]))).values
    assert vocabulary.file_ids(ids.numpy()).tolist() == [0, 1, 2, 3, 3]
    assert vocabulary.file_ids(np.arange(3)).tolist() == [5, 4, 3]
    assert vocabulary.to_text(ids[None, None])[0, 0] == "Hello . 笑 UNK UNK"
    characters = VerbatimVocabulary(vocabulary.words, "").tokens(tf.constant(["笑 ."]))
    assert [each.decode() for each in characters.values.numpy()] == ["笑", " ", "."]


def test_generate_vocab_orders_and_cuts_as_tf_seq2seq_does(tmp_path, capsys):
    (tmp_path / "text").write_text("a b B c\nc A b d\n")
    main(["generate_vocab", str(tmp_path / "text"), "--downcase", "1", "--min_frequency", "1"])
    assert capsys.readouterr().out == "b\t3\nc\t2\na\t2\n"


FOX = "The brown fox jumps over the dog"


@pytest.mark.parametrize(
    ("outputs", "targets", "expected"),
    [
        (
            [f"{FOX} 笑", f"{FOX} 2 笑"],
            ["The quick brown fox jumps over the lazy dog 笑"] * 2,
            [46.51, 0.865, 0.548, 0.852],
        ),
        (["A B C D E F"], ["A B C D E F"], [100, 1, 1, 1]),
        (["A B C D E F"] * 2, ["A B C D E F", "A B A D E F"], [69.19, 0.954, 0.8, 0.916]),
        (["A"], ["B"], [0, 0, 0, 0]),
    ],
)
def test_metrics_give_tf_seq2seqs_vectors(outputs, targets, expected):
    assert bleu(outputs, targets) == pytest.approx(expected[0], abs=0.005)
    scores = [rouge(f"rouge_{size}/f_score", outputs, targets) for size in "12l"]
    assert scores == pytest.approx(expected[1:], abs=0.001)
    assert bleu([], []) == 0


def test_postprocessing():
    assert postprocess("SEQUENCE_START a@@ b c SEQUENCE_END d", "strip_bpe") == "ab c"
    assert postprocess("▁a b ▁c", "decode_sentencepiece") == "ab c"


@pytest.mark.parametrize(("schedule", "steps"), [("train", [4]), ("local_run", [2, 4])])
def test_schedule_says_when_the_dev_split_is_evaluated(toy, tmp_path, schedule, steps):
    flags = [f"--schedule={schedule}", "--train_steps=4", "--eval_every_n_steps=2"]
    assert not main(["train", "--model=BasicSeq2Seq", *train_flags(toy, tmp_path, SMALL, *flags)])
    assert [point["step"] for point in ModelFolder(tmp_path).read_summary()["curve"]] == steps
