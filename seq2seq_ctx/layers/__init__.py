"""Keras layers, written in `keras.ops` so that they run on TensorFlow and on JAX."""

from seq2seq_ctx.layers.interfaces import ContextEncoder, Decoder, Encoded, Encoder, Memory

__all__ = ["ContextEncoder", "Decoder", "Encoded", "Encoder", "Memory"]
