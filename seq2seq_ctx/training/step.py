"""What one update is, on any backend. It is the same however its batch is shared out."""

from typing import Any, NamedTuple

import keras

from seq2seq_ctx.examples import Tensor
from seq2seq_ctx.layers.dropout import Dropout
from seq2seq_ctx.training.objectives import Objective
from seq2seq_ctx.training.optimizer import Optimizer


class StepNumbers(NamedTuple):
    """The scalars that change from step to step. The first is an int32, and the rest float32."""

    step: Any
    units: Any  # in the whole batch: dividing by them makes the shares' gradients sum to the mean
    rate: Any
    dropout_strength: Any
    loss_scale: Any


class Update(NamedTuple):
    """All that stays the same."""

    model: keras.Model
    objective: Objective
    optimizer: Optimizer
    passes: int = 1  # whose gradients are added up
    seed: int = 0

    @property
    def scales_loss(self) -> bool:
        """float16 has too little range for small gradients. bfloat16 has that of float32."""
        return self.model.kernels.dtype == "float16"

    def loss(self, examples: Any, key: Tensor, numbers: StepNumbers) -> Tensor:
        """Summed over one pass on one replica, whose own int32 `key` decides every mask."""
        for number, variable in enumerate(self.model.variables):
            if variable.name == "seed_generator_state":  # of a Keras layer in a caller's own part
                variable.assign(Dropout(key, first_use=-(number + 1) * 1024).next_seed())
        return self.objective(self.model, examples, Dropout(key, numbers.dropout_strength))
