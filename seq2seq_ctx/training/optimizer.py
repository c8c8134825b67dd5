"""Clips the gradients and updates the weights, on either backend.

Keras's optimisers would clip each replica's gradient before the replicas' are summed. Here clipping
follows the sum, so that more replicas make the same update.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from seq2seq_ctx.config.optimizer import OptimizerConfig
from seq2seq_ctx.examples import Tensor


class Gradient(NamedTuple):
    values: Tensor  # for the whole weight, or for its `rows`
    rows: Tensor = None  # only with LazyAdam's kernels
    squares: Tensor = None  # an embedding's squared norm before a repeated word's rows were summed


def is_table(weight: keras.Variable) -> bool:
    return weight.name == "table"


class Optimizer:
    def __init__(
        self, config: OptimizerConfig, weights: Mapping[str, keras.Variable], kernels: Any = None
    ) -> None:
        """Trains the trainable ones among the named `weights`. `kernels` may be `kernels.adam`."""
        self.config, self._kernels = config, kernels
        trained = {name: weight for name, weight in weights.items() if weight.trainable}
        self.weights = list(trained.values())
        self._stock, self._slots = None, {}
        if config.name in ("Adam", "LazyAdam"):
            for slot in ("mean", "square"):
                self._slots[slot] = [
                    keras.Variable("zeros", w.shape, w.dtype, trainable=False) for w in self.weights
                ]
        else:
            self._stock, self._slots = _stock_optimizer(config, self.weights)
        kind = config.name.removeprefix("Lazy").lower()
        self.variables = {
            f"{kind}/{slot}/{name}": variable
            for slot, variables in self._slots.items()
            for name, variable in zip(trained, variables, strict=True)
        }

    def takes_rows(self, weight: keras.Variable) -> bool:
        return self._kernels is not None and self._is_lazy(weight)

    def apply(
        self, gradients: Sequence[Gradient], norm: Tensor, step: Tensor, rate: Tensor, scale: Tensor
    ) -> None:
        """Makes update number `step`, from 0, on this replica.

        The gradients, and their `norm`, were multiplied by the loss's `scale`.
        """
        config, limit = self.config, self.config.clip_embed_gradients
        clipped = config.clip_gradients / ops.maximum(norm, config.clip_gradients * scale)
        decay = rate * config.weight_decay if config.weight_decay else None
        if self._stock is None:  # this allows for the zeros that both of Adam's means start from
            count = ops.cast(step + 1, "float32")
            rate *= ops.sqrt(1 - config.params.beta2**count) / (1 - config.params.beta1**count)
        for place, (weight, gradient) in enumerate(zip(self.weights, gradients, strict=True)):
            values, rows, squares = gradient
            factor = clipped
            if limit and is_table(weight):
                squares = ops.sum(ops.square(values)) if squares is None else squares
                factor = ops.minimum(factor, limit / ops.sqrt(squares))
            decays = len(weight.shape) == 2 and not self._is_lazy(weight)
            self._update(place, values * factor, rows, rate, decay if decays else None)

    def _update(
        self, place: int, values: Tensor, rows: Tensor, rate: Tensor, decay: Tensor
    ) -> None:
        """`decay`, unless it is None, is the share of the weight that is removed first."""
        weight, given = self.weights[place], self.config.params
        if self._stock is not None:
            if decay is not None:
                weight.assign(weight * (1 - decay))
            self._stock.update_step(values, weight, rate)
            return

        def adam(old: Sequence[Tensor]) -> list[Tensor]:
            mean = given.beta1 * old[1] + (1 - given.beta1) * values
            square = given.beta2 * old[2] + (1 - given.beta2) * ops.square(values)
            kept = old[0] if decay is None else old[0] * (1 - decay)
            new = [kept - rate * mean / (ops.sqrt(square) + given.epsilon), mean, square]
            if not self._is_lazy(weight):
                return new
            used = ops.any(ops.not_equal(values, 0), axis=1, keepdims=True)
            return [ops.where(used, *pair) for pair in zip(new, old, strict=True)]

        held = [weight, self._slots["mean"][place], self._slots["square"][place]]
        if rows is not None:
            self._kernels.update_rows(held, rows, adam)
        elif self._kernels is not None and not self._is_lazy(weight):
            self._kernels.update_whole(held, values, rate, decay, given)
        else:
            for variable, value in zip(held, adam([each.value for each in held]), strict=True):
                variable.assign(value)

    def _is_lazy(self, weight: keras.Variable) -> bool:
        """Whether only the rows that have a gradient are touched."""
        return self.config.name == "LazyAdam" and is_table(weight)


def global_norm(gradients: Sequence[Gradient]) -> Tensor:
    return ops.sqrt(sum(ops.sum(ops.square(gradient.values)) for gradient in gradients))


def _stock_optimizer(
    config: OptimizerConfig, weights: list[keras.Variable]
) -> tuple[keras.optimizers.Optimizer, dict[str, list[keras.Variable]]]:
    """Keras's form of one of tf-seq2seq's optimisers, and its state by the checkpoint's names."""
    given, kinds = config.params, keras.optimizers
    if config.name == "Adagrad":
        stock = kinds.Adagrad(1.0, given.initial_accumulator_value, 0.0)
        names = {"accumulator": "sum"}
    elif config.name == "Ftrl":
        strengths = given.l1_regularization_strength, given.l2_regularization_strength
        stock = kinds.Ftrl(
            1.0, given.learning_rate_power, given.initial_accumulator_value, *strengths
        )
        names = {"accumulator": "sum", "linear": "linear"}
    elif config.name == "RMSProp":
        stock = kinds.RMSprop(1.0, given.decay, given.momentum, given.epsilon)
        names = {"velocity": "square", "momentum": "velocity"}
    else:
        momentum = given.momentum if config.name == "Momentum" else 0.0
        stock, names = kinds.SGD(1.0, momentum, given.use_nesterov), {"momentum": "step"}
    stock.build(weights)
    slots = {
        ours: [v for v in stock.variables if v.name.endswith(f"_{its}")]
        for its, ours in names.items()
    }
    for variable in slots.get("square", ()):  # where tf-seq2seq's starts
        variable.assign(ops.ones(variable.shape))
    return stock, {name: variables for name, variables in slots.items() if variables}
