import pytest

from seq2seq_ctx import load_config
from seq2seq_ctx.config.decoding import Decoding, resolve
from seq2seq_ctx.errors import ConfigError


def written(tmp_path, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.yml").write_bytes(text.encode())
    return ",\n ".join(str(tmp_path / f"{number}.yml") for number in range(len(texts)))


def test_later_files_win_leaf_by_leaf_and_flags_beat_files(tmp_path):
    paths = written(
        tmp_path,
        "train_steps: 5\nbatch_size: 3\nmodel_params: {embedding.dim: 7, context.window: 2}",
        "batch_size: 4\nmodel_params: {embedding: {dim: 9}, vocab_size: 50}",
    )
    config = load_config(paths, train_steps="6", model_params={"vocab_size": 60})
    assert (config.train_steps, config.batch_size) == (6, 4)
    assert (config.params.embedding_dim, config.params.window, config.params.vocab_size) == (
        9,
        2,
        60,
    )


def test_file_saved_on_windows_with_an_exponent_reads_as_meant(tmp_path):
    paths = written(tmp_path, "\ufeffmodel_params:\r\n  optimizer.learning_rate: 1e-4\r\n")
    assert load_config(paths).params.optimizer.learning_rate == 0.0001


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "model_params: {embeding.dim: 3}",
            r"Unknown key embeding.dim. Did you mean embedding.dim\?",
        ),
        ("train_step: 3", r"Did you mean train_steps\?"),
        ("embedding.dim: 3", "belongs under model_params"),
        ("model_params: {batch_size: 3}", "belongs outside model_params"),
        ("model: Seq2Seq", "one of DialogueSeq2Seq, ActClassifier"),
        ("train_steps: 0", "train_steps is 0, but must be at least 1"),
        ("train_steps: 2.5", "a whole number"),
        ("train_steps: true", "a whole number"),
        ("train_minutes: .nan", "a number"),
        ("model_params: {context.enabled: 'maybe'}", "true or false"),
        ("model_params: {softmax.cutoffs: 2000}", "must be a list"),
        ("model_params: {softmax.cutoffs: [9, 5]}", "must rise"),
        ("model_params: {inference.beam_search.chosen_beam: 99}", "chosen_beam is 99"),
        ("a: 1\nb: [", r"0.yml, line 2: invalid YAML"),
        ("model_params: &loop {a: *loop}", "nested too deeply"),
        ("- 1", "key: value"),
        ("model: !!python/name:os.getcwd", "invalid YAML"),
    ],
)
def test_mistake_is_named(tmp_path, text, message):
    with pytest.raises(ConfigError, match=message):
        load_config(written(tmp_path, text))


def test_preset_beats_the_models_settings_and_params_beat_both():
    saved = Decoding(beam_width=9, blocked_words=("tea",))
    decoding = resolve(saved, "paper_beam", {"inference.beam_search.chosen_beam": 2})
    assert (decoding.beam_width, decoding.chosen_beam, decoding.blocked_words) == (3, 2, ("tea",))
    with pytest.raises(ConfigError, match="only inference"):
        resolve(saved, "default", {"embedding.dim": 3})


@pytest.mark.parametrize(
    ("masking", "key", "value"),
    [
        ("batch_size", "batch_tokens", 500),
        ("train_steps", "train_epochs", 3),
        ("train_minutes", "train_epochs", 3),
        ("save_checkpoints_steps", "save_checkpoints_secs", 0),
        ("dialogues", "dialogue_corpus", "demo"),
        ("labels", "act_corpus", "demo"),
    ],
)
def test_flag_is_not_masked_by_a_files_other_key(tmp_path, masking, key, value):
    paths = written(tmp_path, f"{masking}: '7'")
    config = load_config(paths, **{key: value})
    assert (getattr(config, key), getattr(config, masking)) == (value, None)
    assert getattr(load_config(paths), masking) in (7, "7")


def test_folder_with_image_in_its_name_is_no_captioning_model():
    assert load_config(context_model="runs/ImageChat").context_model == "runs/ImageChat"


def test_model_that_never_saw_a_blank_prompt_does_not_rerank_by_one():
    css, recipe = (load_config(f"example_configs/{n}.yml").params for n in ("css", "paper_recipe"))
    assert css.resolve_decoding("default", {}).generic_penalty == 0.8
    assert recipe.resolve_decoding("default", {}).generic_penalty == 0
    with pytest.raises(ConfigError, match="never trained with a blank prompt"):
        recipe.resolve_decoding("default", {"inference.generic_penalty": 0.5})


def test_ranker_is_needed_for_its_weight_and_needs_a_sentence_encoder():
    with pytest.raises(ConfigError, match="this model has no ranker"):
        load_config().params.resolve_decoding("default", {"inference.ranker_weight": 2})
    with pytest.raises(ConfigError, match=r"needs context\.sentence_encoder"):
        load_config(model_params={"ranker.enabled": True})


def test_model_params_beat_adjustable_ones_and_alone_count_as_chosen():
    config = load_config("example_configs/chat.yml", model_params={"source.max_seq_len": 9})
    assert (config.params.source_max_len, config.params.target_max_len) == (9, 128)
    assert {"source.max_seq_len", "target.max_seq_len"} & config.chosen == {"source.max_seq_len"}


@pytest.mark.parametrize(
    ("key", "value", "allowed"),
    [
        ("encoder.params.rnn_cell.cell_class", "LayerNormBasicLSTMCell", "one of LSTMCell"),
        ("decoder.params.rnn_cell.cell_class", "tf.contrib.rnn.LayerNormBasicLSTMCell", "one of"),
        ("bridge.params.bridge_input", "outputs", "one of .*final_state"),
        ("encoder.params.strides", 2, "at most 1"),
    ],
)
def test_what_tf_seq2seq_had_and_we_lack_is_refused(key, value, allowed):
    with pytest.raises(ConfigError, match=f"{key} is .*, but must be {allowed}"):
        load_config(model="AttentionSeq2Seq", model_params={key: value})
