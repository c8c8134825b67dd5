"""Prints seq2seq_ctx/inference/serving_ops.txt. Run it under TensorFlow 2.20."""

import re
import textwrap

import tensorflow as tf

HEADER = """\
# The ops that an export may use: those of TensorFlow 2.20, which Serving 2.20 is built on, less
# the ones that need Python, cuDNN, XLA, a TPU or tf.data, plus tensorflow-text's WordPiece.
# Written by benchmarks/list_serving_ops.py."""
UNFIT = re.compile(r"PyFunc|Cudnn|Xla|TPU|Dataset|Iterator|Nccl|Collective")
# Serving links NormalizeUTF8 and CaseFoldUTF8 too, but not the ICU data that they read.
TEXT_OPS = ("WordpieceTokenizeWithOffsets",)

assert tf.__version__.startswith("2.20."), tf.__version__
names = [name for name in dir(tf.raw_ops) if name[0].isupper() and not UNFIT.search(name)]
print(HEADER, textwrap.fill(" ".join(sorted([*names, *TEXT_OPS])), 100), sep="\n")
