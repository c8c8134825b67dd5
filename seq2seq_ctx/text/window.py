"""The context window: which turns a reply may depend on."""

from typing import NamedTuple

import tensorflow as tf


class Window(NamedTuple):
    """For each of B replies, the last H turns of its conversation, oldest first."""

    turns: tf.Tensor  # [B, H] indices into a flat list of turns; the last is being answered
    mask: tf.Tensor  # [B, H], False where the conversation is shorter than the window


def context_window(first_turn: tf.Tensor, answered_turn: tf.Tensor, size: int) -> Window:
    """Takes the [B] indices of each conversation's first turn and of the turn being answered.

    Slots before the start of a conversation repeat its first turn, and are masked out.
    """
    turns = answered_turn[:, None] + tf.range(1 - size, 1, dtype=answered_turn.dtype)
    return Window(tf.maximum(turns, first_turn[:, None]), turns >= first_turn[:, None])


def window_vectors(turn_vectors: tf.Tensor, window: Window) -> tf.Tensor:
    """From [N, C] vectors to the [B, H, C] of each window, with zeros for its missing turns."""
    return tf.gather(turn_vectors, window.turns) * tf.cast(window.mask, tf.float32)[..., None]


def average_context(turn_vectors: tf.Tensor, window: Window) -> tf.Tensor:
    """Averages [N, C] vectors over each window's real turns. Returns [B, C]."""
    counts = tf.reduce_sum(tf.cast(window.mask, tf.float32), axis=1, keepdims=True)
    return tf.reduce_sum(window_vectors(turn_vectors, window), axis=1) / counts
