"""The Llama transformer (Touvron et al. 2023), frozen, with low-rank adapters that are trained.

Axes: B prompts, K replies to each, N = B * K, T new tokens, S tokens of a prompt, D width,
G groups of heads that share a key and a value, R heads in a group, E the width of a head.
"""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from seq2seq_ctx.config.network import TransformerConfig
from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import HIDDEN, merge_rows, within


class Cache(NamedTuple):
    """What one block keeps of the tokens that it has read."""

    keys: Tensor  # [rows, G, tokens, E]
    values: Tensor


class Prefix(NamedTuple):
    """B prompts, already read. All the replies to one of them share it."""

    caches: Sequence[Cache]
    lengths: Tensor  # [B]


class Sight(NamedTuple):
    """Where the new tokens stand, and what each may see. It is the same in every block."""

    cosines: Tensor  # [N or 1, 1, T, E]
    sines: Tensor
    causal: Tensor  # [R * T, tokens so far], added to the scores
    real: Tensor  # [N * T], False for padding and for a reply that has ended
    padding: Tensor = None  # [B, 1, 1, 1, S], added to those of a prefix


@serializable
class AdaptedDense(Layer):
    """A frozen matrix plus the product of two thin ones (Hu et al. 2021), which starts as zero."""

    def __init__(self, inputs: int, units: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.add_weight((inputs, units), "zeros", trainable=False, name="kernel")
        self.down = self.add_weight((inputs, rank), "glorot_uniform", name="down")
        self.up = self.add_weight((rank, units), "zeros", name="up")
        self.built = True

    def call(self, rows: Tensor) -> Tensor:
        rows, kernel, down, up = (
            ops.cast(x, self.kernels.dtype) for x in (rows, self.kernel, self.down, self.up)
        )
        return ops.cast(rows @ kernel + (rows @ down) @ up, "float32")


@serializable
class RootMeanSquareNorm(Layer):
    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = config.norm_epsilon
        self.scale = self.add_weight((config.hidden_size,), "ones", trainable=False, name="scale")
        self.built = True

    def call(self, rows: Tensor) -> Tensor:
        squares = ops.mean(ops.square(rows), axis=-1, keepdims=True)
        return rows * ops.rsqrt(squares + self.epsilon) * self.scale


@serializable
class LlamaBlock(Layer):
    def __init__(self, config: TransformerConfig, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        width, wide, at = config.hidden_size, config.intermediate_size, self.name
        self.heads, self.groups = config.num_attention_heads, config.num_key_value_heads
        self.size = width // self.heads
        projected = (self.heads + 2 * self.groups) * self.size
        self.attention_norm = RootMeanSquareNorm(config, name=f"{at}_attention_norm")
        self.queries_keys_values = AdaptedDense(
            width, projected, rank, name=f"{at}_queries_keys_values"
        )
        self.attention_out = AdaptedDense(width, width, rank, name=f"{at}_attention_out")
        self.feed_norm = RootMeanSquareNorm(config, name=f"{at}_feed_norm")
        self.gates_and_widen = AdaptedDense(width, 2 * wide, rank, name=f"{at}_gates_and_widen")
        self.narrow = AdaptedDense(wide, width, rank, name=f"{at}_narrow")
        self.built = True

    def call(
        self, rows: Tensor, sight: Sight, own: Cache | None = None, prefix: Cache | None = None
    ) -> tuple[Tensor, Cache]:
        """Gives as many rows as it takes, and the `own` cache with these tokens added.

        The rows are those of [N * T, D] that `kernels` select by the real tokens.
        """
        heads, groups, size, length = self.heads, self.groups, self.size, ops.shape(sight.sines)[2]
        tokens = self.kernels.select(sight.real)
        projected = tokens.put(self.queries_keys_values(self.attention_norm(rows)))
        projected = ops.reshape(projected, (-1, length, heads + 2 * groups, size))
        turned, values = ops.split(ops.transpose(projected, (0, 2, 1, 3)), [heads + groups], 1)
        turned = turned * sight.cosines + ops.roll(turned, size // 2, axis=3) * sight.sines
        queries, keys = ops.split(turned, [heads], axis=1)
        if own is not None:
            keys = ops.concatenate([own.keys, keys], axis=2)
            values = ops.concatenate([own.values, values], axis=2)
        queries = ops.reshape(queries * size**-0.5, (-1, groups, heads // groups * length, size))
        readouts = _attend(queries, Cache(keys, values), prefix, sight)
        readouts = ops.transpose(ops.reshape(readouts, (-1, heads, length, size)), (0, 2, 1, 3))
        rows += self.attention_out(tokens.take(ops.reshape(readouts, (-1, heads * size))))
        gates, wide = ops.split(self.gates_and_widen(self.feed_norm(rows)), 2, axis=1)
        return rows + self.narrow(gates * ops.sigmoid(gates) * wide), Cache(keys, values)


def _attend(queries: Tensor, own: Cache, prefix: Cache | None, sight: Sight) -> Tensor:
    """From [N, G, R * T, E] queries to as many readouts. One softmax spans both caches."""
    scores = ops.einsum("ngqe,ngte->ngqt", queries, own.keys) + sight.causal
    if prefix is None:
        return ops.softmax(scores) @ own.values
    prompts, _, tokens, _ = ops.shape(prefix.keys)
    count, groups, asking, size = ops.shape(queries)
    by_prompt = ops.reshape(queries, (prompts, -1, groups, asking, size))
    earlier = ops.einsum("bkgqe,bgse->bkgqs", by_prompt, prefix.keys) + sight.padding
    earlier = ops.reshape(earlier, (count, groups, asking, tokens))
    weights = ops.softmax(ops.concatenate([earlier, scores], axis=3))
    earlier = ops.reshape(weights[..., :tokens], (prompts, -1, groups, asking, tokens))
    readouts = ops.einsum("bkgqs,bgse->bkgqe", earlier, prefix.values)
    return ops.reshape(readouts, (count, groups, asking, size)) + weights[..., tokens:] @ own.values


@serializable
class Llama(Layer):
    def __init__(self, config: TransformerConfig, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, shape = config, (config.vocab_size, config.hidden_size)
        self.words = self.add_weight(shape, "zeros", trainable=False, name="words")
        self.blocks = [
            LlamaBlock(config, rank, name=f"block{n}") for n in range(config.num_hidden_layers)
        ]
        self.output_norm = RootMeanSquareNorm(config, name="output_norm")
        self.head = self.add_weight(shape[::-1], "zeros", trainable=False, name="head")
        self.built = True

    def empty_caches(self, rows: Tensor) -> list[Cache]:
        nothing = ops.zeros((rows, self.config.num_key_value_heads, 0, self.blocks[0].size))
        return [Cache(nothing, nothing) for _ in self.blocks]

    def call(
        self,
        inputs: Tensor,
        real: Tensor,
        own: Sequence[Cache] | None = None,
        prefix: Prefix | None = None,
    ) -> tuple[Tensor, list[Cache]]:
        """Reads [N, T, D] inputs, which follow any `prefix` and then any tokens of their `own`.

        Returns the [N, T, D] states, and the own caches with these tokens added. Both mean nothing
        where [N, T] `real` is False, as it may be only at the end of a row.
        """
        sight = self._sight(real, 0 if own is None else ops.shape(own[0].keys)[2], prefix)
        tokens, run = self.kernels.select(sight.real), self.kernels.block or operator.call
        rows, caches = tokens.take(merge_rows(inputs)), []
        for n, block in enumerate(self.blocks):
            earlier = None if own is None else own[n], None if prefix is None else prefix.caches[n]
            rows, cache = run(block, rows, sight, *earlier)
            caches.append(cache)
        return ops.reshape(tokens.put(rows), ops.shape(inputs)), caches

    def logits(self, states: Tensor) -> Tensor:
        return self.kernels.product(self.output_norm(states), self.head)

    def _sight(self, real: Tensor, done: Tensor, prefix: Prefix | None) -> Sight:
        count, length = ops.shape(real)
        block, so_far = self.blocks[0], ops.arange(done + length, dtype="int32")
        times = so_far[done:]
        causal = ops.where(
            so_far <= ops.tile(times, block.heads // block.groups)[:, None], 0.0, HIDDEN
        )
        positions, padding = times[None], None
        if prefix is not None:
            positions += ops.repeat(prefix.lengths, count // ops.shape(prefix.lengths)[0])[:, None]
            seen = within(prefix.lengths, prefix.caches[0].keys[:, 0])
            padding = ops.where(seen, 0.0, HIDDEN)[:, None, None, None]
        # Rotary positions (Su et al. 2021): places i and i + E / 2 of a head turn as one point.
        rates = self.config.rope_theta ** -np.linspace(
            0, 1, block.size // 2, False, dtype="float32"
        )
        angles = ops.cast(positions, "float32")[:, None, :, None] * np.concatenate([-rates, rates])
        return Sight(ops.cos(angles), ops.sin(angles), causal, merge_rows(real), padding)
