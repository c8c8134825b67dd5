"""What training fits to a user's dialogues: limits, decoding and the budget."""

import json

import pytest
from conftest import CONFIGS
from untrained import numbered_words

from seq2seq_ctx import load_config
from seq2seq_ctx.config.settings import as_dict
from seq2seq_ctx.data import corpus
from seq2seq_ctx.training.progress import Progress
from seq2seq_ctx.training.tailoring import budget_for, fitted


def config_and_split(tmp_path, name, conversations=3, words=200, **flags):
    pairs = ({"prompt": f"Ask {n}", "reply": f"{n} {'w1 ' * words}"} for n in range(conversations))
    (path := tmp_path / "talks.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    config = load_config(str(CONFIGS / name), dialogues=path, data_dir=tmp_path, **flags)
    return config, corpus.load_dialogues(config)["train"]


@pytest.mark.parametrize(
    ("name", "key", "shipped", "fit"),
    [
        ("chat.yml", "target.max_seq_len", 128, 210),
        ("chat.yml", "inference.min_length", 5, 1),
        ("chat.yml", "inference.beam_search.beam_width", 12, 4),
        ("css_plus.yml", "inference.generic_penalty", 0.3, 0),
        ("css.yml", "inference.max_length", 40, 210),
    ],
)
def test_setting_is_fitted_unless_the_user_gave_it_even_as_it_was(
    tmp_path, name, key, shipped, fit
):
    def value(**flags):
        config, train = config_and_split(tmp_path, name, **flags)
        assert as_dict(config.params)[key] == shipped
        return as_dict(fitted(config, train, numbered_words(9)).params)[key]

    assert (value(), value(model_params={key: shipped})) == (fit, shipped)


@pytest.mark.parametrize(
    ("name", "conversations", "steps_an_epoch", "flags", "steps"),
    [
        ("css.yml", 3, 1, {}, 500),
        ("css.yml", 3, 8, {}, 800),
        ("css.yml", 3, 50, {}, 2000),
        ("css.yml", 3, 1, {"train_steps": 7}, 7),
        ("css.yml", 2500, 100, {}, 1000),
        ("css.yml", 2500, 1000, {}, 3000),
        ("css.yml", 2500, 2000, {}, 4000),
        ("chat.yml", 3, 1, {}, 100),
        ("chat.yml", 3, 10, {}, 300),
    ],
)
def test_budget_suits_the_size_of_the_corpus(
    tmp_path, name, conversations, steps_an_epoch, flags, steps
):
    budget = budget_for(*config_and_split(tmp_path, name, conversations, 1, **flags))
    ended = (n for n in range(9999) if Progress(n, epochs=n / steps_an_epoch).share_of(budget) >= 1)
    assert next(ended) == steps
