"""Dropout whose masks follow from a key alone, so that a resumed run repeats the original."""

import itertools

import keras
from keras import ops

from seq2seq_ctx.examples import Tensor

_MOST_USES = 1 << 10  # in one pass through a model, or through the body of a loop


class Dropout:
    """Is passed down through a model. With no key it drops nothing, as outside training."""

    def __init__(self, key: Tensor = None, strength: Tensor = 1.0, first_use: Tensor = 0) -> None:
        """`key` is an int32 scalar. `strength`, from 0 to 1, scales every share that is dropped."""
        self._key, self._strength, self._first_use = key, strength, first_use
        self._uses = itertools.count()
        self.training = key is not None

    @classmethod
    def drawn(cls, seeds: keras.random.SeedGenerator, training: bool) -> "Dropout":
        """For a model that Keras's own `fit` trains."""
        return cls(keras.random.randint((), 0, 2**31 - 1, seed=seeds) if training else None)

    def __call__(self, values: Tensor, keep: float) -> Tensor:
        if not self.training or keep == 1:
            return values
        keep = 1 - (1 - keep) * self._strength
        seed = _GivenSeed(self.next_seed())
        draws = keras.random.uniform(ops.shape(values), dtype="float32", seed=seed)
        return values * (ops.cast(draws < keep, "float32") * (1 / keep))

    def at(self, time: Tensor) -> "Dropout":
        """For the body of a loop, which is traced once but must draw anew at each `time`."""
        return Dropout(self._key, self._strength, (time + 1) * _MOST_USES)

    def next_seed(self) -> Tensor:
        use = ops.cast(self._first_use + next(self._uses), "int32")
        # JAX's keys are unsigned.
        dtype = "uint32" if keras.backend.backend() == "jax" else "int32"
        return ops.cast(ops.stack([self._key, use]), dtype)


class _GivenSeed(keras.random.SeedGenerator):
    """Keras takes no tensor as a seed, but it asks a generator for one."""

    def __init__(self, seed: Tensor) -> None:
        self._seed = seed

    def next(self, ordered: bool = True) -> Tensor:
        return self._seed


NO_DROPOUT = Dropout()
