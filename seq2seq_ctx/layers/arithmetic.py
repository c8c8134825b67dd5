"""The few operations that a device may do in a way of its own, and their plain forms.

A layer calls these through its `kernels`. The plain ones run on any backend, and no shape in them
depends on the data. `seq2seq_ctx.kernels` has faster ones for TensorFlow, with the same results.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

from keras import ops

from seq2seq_ctx.examples import Tensor

# From a state and the inputs of one time, to the next state and a [B, width] output.
Advance = Callable[[Any, Any], tuple[Any, Tensor]]


class Selection:
    """The rows that an [N] mask marks. In this plain form the others are computed too, in vain."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def take(self, values: Tensor) -> Tensor:
        return values

    def put(self, values: Tensor) -> Tensor:
        """Lays the results for the rows taken among zeros for the rest."""
        mask = ops.reshape(self.mask, [-1] + [1] * (len(values.shape) - 1))
        return ops.where(mask, values, 0.0)


def scan(advance: Advance, state: Any, inputs: list[Tensor], width: int) -> Tensor:
    """Carries `state` through some [T, B, I] `inputs`. Returns the [T, B, width] outputs."""
    # On TensorFlow, Keras's scan takes only one input of unknown length, and collects only what it
    # carries.
    bounds = list(itertools.accumulate(each.shape[2] for each in inputs[:-1]))

    def carry_output(carried: Any, now: Tensor) -> tuple[Any, Any]:
        carried = advance(carried[0], ops.split(now, bounds, axis=1) if bounds else [now])
        return carried, carried

    zeros = ops.zeros((ops.shape(inputs[0])[1], width))
    return ops.scan(carry_output, (state, zeros), ops.concatenate(inputs, axis=2))[1][1]


@dataclasses.dataclass(frozen=True)
class Kernels:
    dtype: str = "float32"  # of matrix products; all else stays in float32
    select: type[Selection] = Selection
    scan: Callable[[Advance, Any, list[Tensor], int], Tensor] = scan
    pool: Callable[..., list[Tensor]] | None = None  # stands in for `MultiWidthCNN.pool`
    lstm: Callable[..., Tensor] | None = None  # stands in for `scan`, in training an LSTM
    tiles: Callable[[Tensor, Any, bool], Tensor] | None = None  # stands in for `product`
    block: Callable[..., Any] | None = None  # stands in for calling a `LlamaBlock`

    @property
    def fixed_shapes(self) -> bool:
        """Whether XLA can compile a model that uses these."""
        return self.select is Selection and self.pool is None

    def product(self, rows: Tensor, kernel: Any, transposed: bool = False) -> Tensor:
        """[..., I] rows times an [I, O] kernel, or times a `transposed` [O, I] one."""
        if len(rows.shape) != 2:
            flat = self.product(ops.reshape(rows, (-1, rows.shape[-1])), kernel, transposed)
            return ops.reshape(flat, (*ops.shape(rows)[:-1], flat.shape[-1]))
        if self.tiles is not None:
            return self.tiles(rows, kernel, transposed)
        rows, kernel = ops.cast(rows, self.dtype), ops.cast(kernel, self.dtype)
        if not transposed:
            return ops.cast(ops.matmul(rows, kernel), "float32")
        # Turning the few rows, and turning them back, is much faster than turning the kernel.
        return ops.cast(ops.transpose(ops.matmul(kernel, ops.transpose(rows))), "float32")
