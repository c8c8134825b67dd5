"""BERT (Devlin et al. 2019), pooled into one vector for a sentence (Reimers and Gurevych 2019).

It is never trained here, so it has no dropout. Axes: B batch, L length, N real tokens, D width.
"""

from typing import Any

from keras import ops

from seq2seq_ctx.config.network import TransformerConfig
from seq2seq_ctx.examples import Sequences, Tensor
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import HIDDEN, Dense, Embedding, merge_rows, unit_length, within


@serializable
class LayerNorm(Layer):
    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = config.norm_epsilon
        self.scale = self.add_weight((config.hidden_size,), "ones", name="scale")
        self.bias = self.add_weight((config.hidden_size,), "zeros", name="bias")
        self.built = True

    def call(self, states: Tensor) -> Tensor:
        centred = states - ops.mean(states, axis=-1, keepdims=True)
        variance = ops.mean(ops.square(centred), axis=-1, keepdims=True)
        return centred * ops.rsqrt(variance + self.epsilon) * self.scale + self.bias


@serializable
class BertBlock(Layer):
    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, width = config.num_attention_heads, config.hidden_size
        self.queries_keys_values = Dense(width, 3 * width, name="queries_keys_values")
        self.attention_out = Dense(width, width, name="attention_out")
        self.attention_norm = LayerNorm(config, name="attention_norm")
        self.widen = Dense(width, config.intermediate_size, name="widen")
        self.narrow = Dense(config.intermediate_size, width, name="narrow")
        self.output_norm = LayerNorm(config, name="output_norm")
        self.built = True

    def call(self, states: Tensor, real: Tensor) -> Tensor:
        """`states` are the [N, D] rows that `kernels` select by the [B, L] `real` places."""
        tokens, width = self.kernels.select(merge_rows(real)), states.shape[1]
        size = width // self.heads
        shape = (*ops.shape(real), 3, self.heads, size)
        projected = ops.reshape(tokens.put(self.queries_keys_values(states)), shape)
        queries, keys, values = ops.unstack(ops.transpose(projected, (2, 0, 3, 1, 4)), 3)
        scores = ops.einsum("bhqd,bhkd->bhqk", queries, keys) * size**-0.5
        weights = ops.softmax(scores + ops.where(real, 0.0, HIDDEN)[:, None, None])
        readouts = ops.reshape(ops.transpose(weights @ values, (0, 2, 1, 3)), (-1, width))
        states = self.attention_norm(states + self.attention_out(tokens.take(readouts)))
        wide = ops.gelu(self.widen(states), approximate=False)
        return self.output_norm(states + self.narrow(wide))


@serializable
class SentenceEncoder(Layer):
    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(**{"name": "sentences"} | kwargs)
        self.width = width = config.hidden_size
        self.words = Embedding(config.vocab_size, width, 0.02, name="words")
        self.positions = Embedding(config.max_position_embeddings, width, 0.02, name="positions")
        self.input_norm = LayerNorm(config, name="input_norm")
        self.blocks = [BertBlock(config, name=f"block{n}") for n in range(config.num_hidden_layers)]
        self.built = True

    def call(self, pieces: Sequences) -> Tensor:
        """The [B, D] mean of each row's last states, with a length of 1."""
        real = within(pieces.lengths, pieces.ids)
        tokens = self.kernels.select(merge_rows(real))
        places = ops.arange(ops.shape(real)[1], dtype="int32")
        states = self.words(pieces.ids) + self.positions(places)
        states = self.input_norm(tokens.take(merge_rows(states)))
        for block in self.blocks:
            states = block(states, real)
        states = ops.reshape(tokens.put(states), (*ops.shape(real), self.width))
        return unit_length(ops.sum(states, axis=1))
