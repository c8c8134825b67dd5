"""The learning rate of each step."""

import math

import keras

from seq2seq_ctx.config.optimizer import Decay, OptimizerConfig


def learning_rate(config: OptimizerConfig, step: int, progress: float) -> float:
    """Rises over the first steps, holds, then falls to zero as `progress` reaches 1."""
    rising = (step + 1) / (config.warmup_steps + 1)
    falling = (1 - progress) / config.decay_share if config.decay_share else 1
    peak = _decayed(config.learning_rate, config.decay, step)
    return peak * max(0, min(rising, 1) * min(falling, 1))


def _decayed(rate: float, decay: Decay, step: int) -> float:
    if not decay.kind or step <= decay.start:
        return rate
    schedules = keras.optimizers.schedules
    kind, factor = {
        "exponential_decay": (schedules.ExponentialDecay, decay.rate),
        "natural_exp_decay": (schedules.ExponentialDecay, math.exp(-decay.rate)),
        "inverse_time_decay": (schedules.InverseTimeDecay, decay.rate),
    }[decay.kind]
    schedule = kind(rate, decay.steps, factor, decay.staircase)
    return max(float(schedule(min(step, decay.stop) - decay.start)), decay.floor)
