"""Tiny random models in the layout of the Hugging Face hub, and what they compute, in NumPy."""

import atexit
import functools
import json
import math
import re
import shutil
import string
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import tokenizers
from safetensors.numpy import load_file, save_file

from seq2seq_ctx.corpora.demo import read_demo
from seq2seq_ctx.text.bytepairs import byte_letters

WIDTH, WIDE, HEADS, GROUPS = 24, 32, 4, 2
SIZES = {"hidden_size": WIDTH, "intermediate_size": WIDE, "num_attention_heads": HEADS}
SIZES |= {"max_position_embeddings": 128}
THETA = 1000.0


def common_words(count):
    text = " ".join(turn for dialogue in read_demo() for turn in dialogue.turns)
    return [word for word, _ in Counter(re.findall("[A-Za-z]+", text)).most_common(count)]


def added(names):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return [{"id": n, "content": name, "special": True} | flags for n, name in enumerate(names)]


@functools.cache
def published(kind, layers=1):
    """The folder of a "bert" or a "llama". Tests must not change it."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    tokenizer, config, shapes = {"bert": _bert, "llama": _llama}[kind](layers)
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.2, shape) for name, shape in shapes.items()}
    weights |= {name: 1 + x for name, x in weights.items() if name.lower().endswith("norm.weight")}
    if kind == "llama":  # or it could never be sure of a token
        weights["model.norm.weight"] *= 4
    save_file(
        {name: x.astype("float32") for name, x in weights.items()}, folder / "model.safetensors"
    )
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0"} | tokenizer))
    config |= SIZES | {"model_type": kind, "num_hidden_layers": layers}
    (folder / "config.json").write_text(
        json.dumps(config | {"vocab_size": len(tokenizer["model"]["vocab"])})
    )
    return folder


def in_place_of_the_hubs(params):
    """The model_params that give these tiny models for those that `params` names."""
    named = {
        "decoder.pretrained": params.pretrained,
        "context.sentence_encoder": params.sentence_encoder,
    }
    return {
        key: str(published(kind))
        for (key, name), kind in zip(named.items(), ("llama", "bert"), strict=True)
        if name
    }


def _bert(layers):
    special, letters = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"], string.ascii_lowercase + "19.,?'"
    names = [*special, *letters, *(f"##{x}" for x in [*letters, "et", "ing"])]
    names = list(dict.fromkeys([*names, *map(str.lower, common_words(200))]))
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {x: n for n, x in enumerate(names)}}
    normalizer = dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True)
    tokenizer = {
        "added_tokens": added(special),
        "normalizer": normalizer | {"type": "BertNormalizer", "strip_accents": None},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": model,
    }
    shapes = {
        f"embeddings.{name}_embeddings.weight": (rows, WIDTH)
        for name, rows in (
            ("word", len(names)),
            ("position", 128),
            ("token_type", 2),
        )
    }
    parts = {f"attention.self.{x}": (WIDTH, WIDTH) for x in ("query", "key", "value")}
    parts |= {"attention.output.dense": (WIDTH, WIDTH), "attention.output.LayerNorm": (WIDTH,)}
    parts |= {"intermediate.dense": (WIDE, WIDTH), "output.dense": (WIDTH, WIDE)}
    parts |= {"output.LayerNorm": (WIDTH,)}
    parts = {f"encoder.layer.{n}.{name}": x for n in range(layers) for name, x in parts.items()}
    for name, shape in (parts | {"embeddings.LayerNorm": (WIDTH,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return tokenizer, {"hidden_act": "gelu", "layer_norm_eps": 1e-12}, shapes


def _llama(layers):
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    merges = [("t", "t"), ("e", "a"), ("tt", "t"), ("Ã", "©"), ("'", "s"), (".", ".")]
    for word in common_words(120):
        merges += [(f"Ġ{word[:end]}", word[end]) for end in range(len(word))]
    merges = list(dict.fromkeys(merges))
    names = [*special, *byte_letters(), *map("".join, merges)]
    model = {"type": "BPE", "vocab": {x: n for n, x in enumerate(names)}}
    steps = [{"type": "Digits", "individual_digits": True}]
    steps += [
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    ]
    tokenizer = {
        "added_tokens": added(special),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": model | {"merges": [" ".join(pair) for pair in merges]},
    }
    shared = WIDTH // HEADS * GROUPS
    parts = {f"self_attn.{x}_proj": (shared if x in "kv" else WIDTH, WIDTH) for x in "qkvo"}
    parts |= {"mlp.gate_proj": (WIDE, WIDTH), "mlp.up_proj": (WIDE, WIDTH)}
    parts |= {"mlp.down_proj": (WIDTH, WIDE)}
    parts |= {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    parts = {f"layers.{n}.{name}": shape for n in range(layers) for name, shape in parts.items()}
    parts |= {"embed_tokens": (len(names), WIDTH), "norm": (WIDTH,)}
    config = {"hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": THETA}
    shapes = {f"model.{name}.weight": shape for name, shape in parts.items()}
    return tokenizer, config | {"num_key_value_heads": GROUPS}, shapes


@functools.cache
def tokenizer_of(folder):
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()


def bert_ids(folder, text):
    tokenizer = tokenizer_of(folder)
    pieces = tokenizer.encode(text, add_special_tokens=False).ids
    return [tokenizer.token_to_id("[CLS]"), *pieces, tokenizer.token_to_id("[SEP]")]


def _softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def bert_vector(folder, text, layers):
    w, ids = load_file(folder / "model.safetensors"), bert_ids(folder, text)

    def dense(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return x * w[f"{name}.LayerNorm.weight"] + w[f"{name}.LayerNorm.bias"]

    words, places, kinds = (
        w[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    x = norm(words[ids] + places[: len(ids)] + kinds[0], "embeddings")
    for at in (f"encoder.layer.{n}" for n in range(layers)):
        parts = (dense(x, f"{at}.attention.self.{part}") for part in ("query", "key", "value"))
        heads = zip(*(np.split(part, HEADS, 1) for part in parts), strict=True)
        read = np.hstack([_softmax(q @ k.T / math.sqrt(q.shape[1])) @ v for q, k, v in heads])
        x = norm(x + dense(read, f"{at}.attention.output.dense"), f"{at}.attention.output")
        wide = dense(x, f"{at}.intermediate.dense")
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = norm(x + dense(wide, f"{at}.output.dense"), f"{at}.output")
    return x.mean(0) / np.linalg.norm(x.mean(0))


def llama_log_prob(folder, prompt, reply, layers):
    """Of the text `reply` after the text `prompt`."""
    weights, tokenizer = load_file(folder / "model.safetensors"), tokenizer_of(folder)
    w = {name.removeprefix("model.").removesuffix(".weight"): x for name, x in weights.items()}
    ids, start = tokenizer.encode(prompt + reply).ids, len(tokenizer.encode(prompt).ids)
    half, places = WIDTH // HEADS // 2, np.arange(len(ids))
    turns = np.exp(1j * np.outer(places, THETA ** (-np.arange(half) / half)))

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * w[name]

    def turned(head):
        return (head[:, :half] + 1j * head[:, half:]) * turns

    x = w["embed_tokens"][ids]
    for at in (f"layers.{n}" for n in range(layers)):
        normed = norm(x, f"{at}.input_layernorm")
        q, k, v = (
            np.split(normed @ w[f"{at}.self_attn.{part}_proj"].T, count, 1)
            for part, count in zip("qkv", (HEADS, GROUPS, GROUPS), strict=True)
        )
        read = []
        for head in range(HEADS):
            group = head // (HEADS // GROUPS)
            scores = (turned(q[head]) @ turned(k[group]).conj().T).real / math.sqrt(2 * half)
            read.append(_softmax(np.where(places <= places[:, None], scores, -np.inf)) @ v[group])
        x = x + np.hstack(read) @ w[f"{at}.self_attn.o_proj"].T
        normed = norm(x, f"{at}.post_attention_layernorm")
        gate, up = (normed @ w[f"{at}.mlp.{part}_proj"].T for part in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w[f"{at}.mlp.down_proj"].T
    log_probs = np.log(_softmax(norm(x, "norm") @ w["embed_tokens"].T))
    return sum(log_probs[place - 1, ids[place]] for place in range(start, len(ids)))
