"""Makes our layers and tokenisers from a model as it is published on the Hugging Face hub."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from seq2seq_ctx.assembly.contexts import Sentences
from seq2seq_ctx.config.network import TransformerConfig
from seq2seq_ctx.config.settings import as_dict, updated
from seq2seq_ctx.errors import ModelError
from seq2seq_ctx.examples import START
from seq2seq_ctx.layers.bert import SentenceEncoder
from seq2seq_ctx.layers.llama import Llama
from seq2seq_ctx.text.bytepairs import BytePairVocabulary
from seq2seq_ctx.text.unigrams import Unigrams
from seq2seq_ctx.text.wordpieces import WordPieces

_TOKENIZERS: Mapping[str, Any] = {"WordPiece": WordPieces, "Unigram": Unigrams}
_BYTE_LEVEL = repr(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")


class Published(NamedTuple):
    """The contents of its files."""

    name: str  # for messages
    config: Mapping[str, Any]
    tokenizer: Mapping[str, Any]
    weights: Mapping[str, np.ndarray]
    digest: str

    def sizes(self) -> TransformerConfig:
        found = {"num_key_value_heads": self.config["num_attention_heads"]}
        found |= {**self.config, **(self.config.get("rope_parameters") or {})}
        found["norm_epsilon"] = found.get("rms_norm_eps") or found["layer_norm_eps"]
        known = as_dict(TransformerConfig())
        return updated(TransformerConfig(), {key: found[key] for key in known if key in found})

    def require(self, role: str, **facts: tuple[Any, Any]) -> None:
        """Each fact is a value that this model has, and the one that our layers compute with."""
        for fact, (found, needed) in facts.items():
            if found != needed:
                raise ModelError(
                    f"{self.name} cannot be {role}: its {fact} is {found}, and must be {needed}."
                )


def check_sentence_encoder(published: Published) -> None:
    config, kind = published.config, published.tokenizer["model"].get("type")
    published.require(
        "context.sentence_encoder",
        model_type=(config.get("model_type"), "bert"),
        hidden_act=(config.get("hidden_act"), "gelu"),
        positions=(config.get("position_embedding_type", "absolute"), "absolute"),
        tokenizer=(kind, kind if kind in _TOKENIZERS else " or ".join(_TOKENIZERS)),
        pooling_mode_mean_tokens=(config.get("pooling_mode_mean_tokens", True), True),
    )


def sentence_encoder(published: Published) -> Sentences:
    model = SentenceEncoder(published.sizes())
    weights = {key.removeprefix("bert."): value for key, value in published.weights.items()}

    def fill(layer: keras.layers.Layer, *names: str) -> None:
        for weight, kind in zip(layer.weights, ("weight", "bias"), strict=True):
            weight.assign(_joined(weights, [f"{name}.{kind}" for name in names]))

    model.words.table.assign(_joined(weights, ["embeddings.word_embeddings.weight"]).T)
    first_segment = _joined(weights, ["embeddings.token_type_embeddings.weight"]).T[0]
    positions = _joined(weights, ["embeddings.position_embeddings.weight"]).T
    model.positions.table.assign(positions + first_segment)
    fill(model.input_norm, "embeddings.LayerNorm")
    for number, block in enumerate(model.blocks):
        at = f"encoder.layer.{number}."
        parts = (f"{at}attention.self.{part}" for part in ("query", "key", "value"))
        fill(block.queries_keys_values, *parts)
        fill(block.attention_out, f"{at}attention.output.dense")
        fill(block.attention_norm, f"{at}attention.output.LayerNorm")
        fill(block.widen, f"{at}intermediate.dense")
        fill(block.narrow, f"{at}output.dense")
        fill(block.output_norm, f"{at}output.LayerNorm")
    tokenizer = _TOKENIZERS[published.tokenizer["model"]["type"]]
    return Sentences(model, tokenizer(published.tokenizer))


def check_language_model(published: Published) -> None:
    """Refuses a language model that is not built as SmolLM2 is."""
    config, tokenizer = published.config, published.tokenizer
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    # Version 2 of tokenizer.json spells out the pattern that ByteLevel stands for.
    kinds = ["ByteLevel" if _BYTE_LEVEL in str(step) else step["type"] for step in steps]
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    published.require(
        "decoder.pretrained",
        model_type=(config.get("model_type"), "llama"),
        hidden_act=(config.get("hidden_act"), "silu"),
        bias=(bool(config.get("attention_bias") or config.get("mlp_bias")), False),
        rope_type=(rope.get("rope_type", rope.get("type", "default")), "default"),
        tokenizer=(tokenizer["model"].get("type"), "BPE"),
        pre_tokenizer=(kinds, ["Digits", "ByteLevel"]),
    )


def fill_language_model(model: Llama, published: Published, vocabulary: BytePairVocabulary) -> None:
    weights, rows = published.weights, vocabulary.published_ids

    def fill(weight: keras.Variable, *names: str) -> None:
        weight.assign(_joined(weights, [f"model.{name}.weight" for name in names]))

    words = weights["model.embed_tokens.weight"]
    model.head.assign(weights.get("lm_head.weight", words)[rows].T.astype("float32", order="C"))
    words = words[rows].astype("float32")
    words[START] = words[vocabulary.ids[":"]]
    model.words.assign(words)
    fill(model.output_norm.scale, "norm")
    for number, block in enumerate(model.blocks):
        at = f"layers.{number}."
        fill(block.attention_norm.scale, f"{at}input_layernorm")
        fill(block.queries_keys_values.kernel, *(f"{at}self_attn.{x}_proj" for x in "qkv"))
        fill(block.attention_out.kernel, f"{at}self_attn.o_proj")
        fill(block.feed_norm.scale, f"{at}post_attention_layernorm")
        fill(block.gates_and_widen.kernel, f"{at}mlp.gate_proj", f"{at}mlp.up_proj")
        fill(block.narrow.kernel, f"{at}mlp.down_proj")


def _joined(weights: Mapping[str, np.ndarray], names: list[str]) -> np.ndarray:
    """PyTorch keeps a matrix with its outputs first. Ours has them last, several side by side."""
    return np.concatenate([weights[name] for name in names]).T.astype("float32", order="C")
