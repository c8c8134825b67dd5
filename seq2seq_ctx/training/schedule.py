"""The learning rate of each step."""

import math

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
    times = (min(step, decay.stop) - decay.start) / decay.steps
    times = math.floor(times) if decay.staircase else times
    if decay.kind == "exponential_decay":
        share = decay.rate**times
    elif decay.kind == "natural_exp_decay":
        share = math.exp(-decay.rate * times)
    else:
        share = 1 / (1 + decay.rate * times)
    return max(rate * share, decay.floor)
