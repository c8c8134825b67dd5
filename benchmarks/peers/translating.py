"""OpenNMT-tf searches each batch of token lists by beam 3, through a SavedModel.

The model has the size of the paper's Baseline 1. Every reply is made 13 tokens long, END included,
so the weights need no training. The argument is a folder with words.txt, dev.src and dev.tgt.
"""

import json
import os
import sys

import opennmt
import tensorflow as tf
from tensorflow_addons.seq2seq import LuongAttention


def runner():
    decoder = opennmt.decoders.AttentionalRNNDecoder(
        num_layers=1,
        num_units=256,
        bridge_class=opennmt.layers.DenseBridge,
        attention_mechanism_class=LuongAttention,
    )
    model = opennmt.models.SequenceToSequence(
        *(opennmt.inputters.WordEmbedder(128) for _ in range(2)),
        opennmt.encoders.LSTMEncoder(num_layers=1, num_units=256, bidirectional=True),
        decoder,
        share_embeddings=opennmt.models.EmbeddingsSharingLevel.SOURCE_TARGET_INPUT,
    )
    data = dict.fromkeys(["source_vocabulary", "target_vocabulary"], "words.txt")
    data |= {"train_features_file": "dev.src", "train_labels_file": "dev.tgt"}
    params = {"beam_width": 3, "minimum_decoding_length": 12, "maximum_decoding_length": 13}
    params |= {"optimizer": "SGD", "learning_rate": 0.0}
    once = {"max_step": 1, "batch_size": 8}
    return opennmt.Runner(
        model, {"model_dir": "run", "data": data, "params": params, "train": once}
    )


os.chdir(sys.argv[1])
runner().train()
runner().export("export")
loaded = tf.saved_model.load("export")
for line in sys.stdin:
    rows = tf.ragged.constant(json.loads(line), tf.string)
    lengths = tf.cast(rows.row_lengths(), tf.int32)
    found = loaded.signatures["serving_default"](tokens=rows.to_tensor(), length=lengths)
    print(int(found["length"].numpy().sum()), flush=True)
