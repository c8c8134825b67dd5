"""One update in JAX, data-parallel over some devices. Nothing here needs TensorFlow.

Each tensor of the examples has a first axis with one share for each device.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from seq2seq_ctx.training.optimizer import Gradient, global_norm
from seq2seq_ctx.training.step import StepNumbers, Update

_REPLICAS = "replicas"
_COPIED, _SHARED_OUT = PartitionSpec(), PartitionSpec(_REPLICAS)


def mesh_of(devices: Sequence[Any]) -> Mesh:
    return Mesh(np.array(devices), (_REPLICAS,))


class JaxStep:
    """`function` is pure: from the values of `variables` to their next, the loss and the norm."""

    def __init__(self, update: Update, mesh: Mesh) -> None:
        self._update, self._trained = update, update.optimizer.weights
        self._others = [weight for weight in update.model.weights if not weight.trainable]
        self.variables = [*self._trained, *self._others, *update.optimizer.variables.values()]
        for variable in self.variables:
            variable.assign(jax.device_put(variable.numpy(), NamedSharding(mesh, _COPIED)))
        self.function = jax.jit(_on_each(self._on_replica, mesh), donate_argnums=0)

    def __call__(self, examples: Any, numbers: StepNumbers) -> tuple[float, float]:
        """Returns the whole batch's summed loss, and the norm of its gradient."""
        values, loss, norm = self.function([v.value for v in self.variables], examples, numbers)
        for variable, value in zip(self.variables, values, strict=True):
            variable.assign(value)
        return float(loss), float(norm)

    def _on_replica(self, values: list[Any], examples: Any, numbers: StepNumbers) -> Any:
        trained, others = len(self._trained), len(self._trained) + len(self._others)
        key = jax.random.fold_in(jax.random.key(self._update.seed), numbers.step)
        key = jax.random.fold_in(key, jax.lax.axis_index(_REPLICAS))

        def add_pass(totals: Any, given: Any) -> tuple[Any, None]:
            sums, state = totals
            differentiate = jax.grad(self._scaled_loss, has_aux=True)
            gradients, (loss, state) = differentiate(values[:trained], state, *given, numbers)
            return (jax.tree.map(jnp.add, sums, (loss, gradients)), state), None

        keys = jax.random.randint(key, [self._update.passes], 0, 2**31 - 1)
        totals = jax.tree.map(jnp.zeros_like, (0.0, values[:trained])), values[trained:others]
        if self._update.passes == 1:
            (sums, state), _ = add_pass(totals, (examples, keys[0]))
        else:
            (sums, state), _ = jax.lax.scan(add_pass, totals, (examples, keys))
        loss, summed = jax.lax.psum(sums, _REPLICAS)
        gradients = [Gradient(each) for each in summed]
        norm = global_norm(gradients)

        # A caller's own part may have changed a weight as it ran, as batch normalisation does.
        published = set(map(id, self._update.model.published_weights))
        state = [
            value if id(weight) in published else _first_replicas(value)
            for weight, value in zip(self._others, state, strict=True)
        ]
        before = [*values[:trained], *state, *values[others:]]
        with keras.StatelessScope(zip(self.variables, before, strict=True)) as scope:
            self._update.optimizer.apply(
                gradients, norm, numbers.step, numbers.rate, numbers.loss_scale
            )
        after = [scope.get_current_value(variable) for variable in self.variables]
        if self._update.scales_loss:  # gradients that overflowed are not used
            after = [jnp.where(jnp.isfinite(norm), *x) for x in zip(after, values, strict=True)]
        return after, loss, norm / numbers.loss_scale

    def _scaled_loss(
        self, trained: list[Any], others: list[Any], examples: Any, key: Any, numbers: StepNumbers
    ) -> Any:
        mapping = zip([*self._trained, *self._others], [*trained, *others], strict=True)
        with keras.StatelessScope(mapping) as scope:
            loss = self._update.loss(examples, key, numbers)
        others = [scope.get_current_value(weight) for weight in self._others]
        return loss * (numbers.loss_scale / numbers.units), (loss, others)


def measurer(model: keras.Model, measure: Callable[[Any], Any], mesh: Mesh) -> Callable[[Any], Any]:
    """Returns a function from examples to what `measure` gives, summed over their shares."""

    def on_replica(values: list[Any], examples: Any, _: None) -> Any:
        with keras.StatelessScope(zip(model.weights, values, strict=True)):
            return jax.lax.psum(measure(examples), _REPLICAS)

    function = jax.jit(_on_each(on_replica, mesh))
    return lambda examples: function([weight.value for weight in model.weights], examples, None)


def _on_each(on_replica: Callable[..., Any], mesh: Mesh) -> Callable[..., Any]:
    def run(values: Any, shares: Any, numbers: Any) -> Any:
        return on_replica(values, jax.tree.map(lambda share: share[0], shares), numbers)

    specs = _COPIED, _SHARED_OUT, _COPIED
    return jax.shard_map(run, mesh=mesh, in_specs=specs, out_specs=_COPIED, check_vma=False)


def _first_replicas(value: Any) -> Any:
    """A mean would be no better, and would round a frozen weight anew at each step."""
    return jax.lax.all_gather(value, _REPLICAS)[0]
