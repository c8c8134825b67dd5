"""The paper's idea: the conversation's context vector joins every state of the encoder."""

from typing import Any

import numpy as np
from keras import ops

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.base import Layer, serializable
from seq2seq_ctx.layers.basic import Dense


@serializable
class ContextJoin(Layer):
    """tanh(dense([state; context])), or with a context of width 0 the same over the state alone.

    The dense layer is kept as two halves, so that the context's half is multiplied once for each
    input and not once for each token.
    """

    def __init__(
        self, states: int, context: int, units: int, sentence: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.from_states = Dense(states, units, name="memory_states")
        self.from_context = (
            ContextProjection(context, units, sentence, name="memory_context") if context else None
        )
        self.built = True

    def call(self, states: Tensor, context: Tensor) -> Tensor:
        """From [B, S, E] states and the [B, C] context to [B, S, units]."""
        sums = self.from_states(states)
        if self.from_context is not None:
            sums += ops.expand_dims(self.from_context(context), 1)
        # Without tanh, context shifts all attention scores equally and softmax cancels it.
        return ops.tanh(sums)


@serializable
class ContextProjection(Layer):
    """A dense layer whose input is first centred and scaled by fixed amounts.

    Act vectors come from a ReLU and share a large mean. Left in, it lets each update shift every
    state at once, and the model learns more slowly than one with no context.
    """

    def __init__(self, inputs: int, units: int, sentence: int = 0, **kwargs: Any) -> None:
        """The last `sentence` inputs are a sentence vector, which is scaled by itself."""
        super().__init__(**kwargs)
        self._sentence, spreads = sentence, (inputs,) if sentence else ()
        self.mean = self.add_weight((inputs,), "zeros", trainable=False, name="mean")
        self.spread = self.add_weight(spreads, "ones", trainable=False, name="spread")
        self.kernel = self.add_weight((inputs, units), "glorot_uniform", name="kernel")
        self.built = True

    def adapt(self, contexts: np.ndarray) -> None:
        """Fits the fixed amounts to a [B, C] sample. Each part then has a length of about 1."""
        self.mean.assign(contexts.mean(axis=0))
        parts = np.split(contexts.var(axis=0), [contexts.shape[1] - self._sentence])
        spreads = np.concatenate([np.full_like(x, np.sqrt(x.sum() + 1e-3)) for x in parts])
        self.spread.assign(spreads if self._sentence else spreads[0])

    def call(self, contexts: Tensor) -> Tensor:
        return self.kernels.product((contexts - self.mean) / self.spread, self.kernel)
