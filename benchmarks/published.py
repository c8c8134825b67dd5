"""Holds our token ids, sentence vectors and logits equal to transformers', on the real models.

Usage: published.py expect TEXTS FOLDER, with torch and transformers in an environment of their own;
then published.py check TEXTS FOLDER, in ours. TEXTS has a turn on each line.
"""

import json
import sys
from pathlib import Path

import numpy as np

ENCODERS = ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"]
ENCODERS = [f"sentence-transformers/{name}" for name in ENCODERS]
DECODERS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"]
COMPUTED, PIECES = 100, 64  # the texts that get a vector, and the most pieces of each that are read
TRANSCRIPT = "A: Hi, I'm 12!\nB: Hello. How are you?\nA:"


def read(path):
    lines = Path(path).read_text("utf-8").splitlines()
    return [" ".join(line.split()) for line in lines if line.strip()]


def expect(texts, folder):
    del sys.path[0]  # or transformers would take our kernels.py for a package that it knows
    import torch
    from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

    torch.set_grad_enabled(False)
    texts, folder = read(texts), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    ids, arrays, cut = {}, {}, {"truncation": True, "max_length": PIECES}
    for name in ENCODERS:
        tokenizer = AutoTokenizer.from_pretrained(name)
        ids[name] = tokenizer(texts, **cut)["input_ids"]
        inputs = tokenizer(texts[:COMPUTED], padding=True, return_tensors="pt", **cut)
        states = AutoModel.from_pretrained(name)(**inputs).last_hidden_state
        sums = (states * inputs["attention_mask"][..., None]).sum(1)
        arrays[name] = torch.nn.functional.normalize(sums).numpy()
    for name in DECODERS:
        tokenizer = AutoTokenizer.from_pretrained(name)
        ids[name] = tokenizer([f" {text}" for text in texts])["input_ids"]
        inputs = tokenizer(TRANSCRIPT, return_tensors="pt")
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        arrays[name], arrays[f"{name} ids"] = model(**inputs).logits[0], inputs["input_ids"][0]
    (folder / "ids.json").write_text(json.dumps(ids))
    np.savez(folder / "arrays.npz", **arrays)


def check(texts, folder):
    from seq2seq_ctx import runtime

    runtime.import_tensorflow()
    import tensorflow as tf

    from seq2seq_ctx.assembly.contexts import Contexts
    from seq2seq_ctx.assembly.generator import Generator
    from seq2seq_ctx.assembly.published import sentence_encoder
    from seq2seq_ctx.config.schema import ModelConfig
    from seq2seq_ctx.storage import pretrained

    texts, arrays = tf.constant(read(texts)), np.load(Path(folder, "arrays.npz"))
    expected = json.loads(Path(folder, "ids.json").read_text())

    def report(name, ids, values):
        differing = sum(ours != theirs for ours, theirs in zip(ids, expected[name], strict=True))
        gap = float(np.abs(values - arrays[name]).max())
        print(
            f"{name}: {differing} of {len(ids):,} texts differ in ids; the largest gap is {gap:.1e}"
        )
        return not differing and gap < 1e-3

    passed = []
    for name in ENCODERS:
        with pretrained.opened(pretrained.fetch(name, "the encoder")) as files:
            sentences = sentence_encoder(files)
        ids = tf.RaggedTensor.from_tensor(*sentences.featurize(texts)).to_list()
        passed.append(report(name, ids, sentences.vectors(texts[:COMPUTED])))
    for name in DECODERS:
        with pretrained.opened(pretrained.fetch(name, "the decoder")) as files:
            contexts = Contexts(ModelConfig(pretrained=name, use_context=False))
            generator = Generator.from_published(contexts, files)
        vocabulary, language = generator.vocabulary, generator.model.language
        ids, ours = (
            vocabulary.encode(vocabulary.tokens(texts)),
            np.argsort(vocabulary.published_ids),
        )
        ids = ids.with_values(vocabulary.published_ids[ids.values]).to_list()
        inputs = tf.gather(language.words, ours[arrays[f"{name} ids"]])[None]
        states, _ = language(inputs, tf.ones(inputs.shape[:2], tf.bool))
        passed.append(report(name, ids, language.logits(states[0]).numpy()[:, ours]))
    sys.exit(not all(passed))


if __name__ == "__main__":
    {"expect": expect, "check": check}[sys.argv[1]](*sys.argv[2:])
