"""The settings of an optimiser and of its learning rate."""

from dataclasses import dataclass

from seq2seq_ctx.config.settings import section, setting


@dataclass(frozen=True)
class Decay:
    kind: str = setting(
        "",
        "A fall by steps, as in tf-seq2seq.",
        "decay_type",
        choices=("", "exponential_decay", "inverse_time_decay", "natural_exp_decay"),
    )
    rate: float = setting(0.99, "Its rate.", "decay_rate", above=0)
    steps: int = setting(100, "Steps in which that rate applies once.", "decay_steps", least=1)
    start: int = setting(0, "Step at which it starts.", "start_decay_at", least=0)
    stop: int = setting(2**31 - 1, "Step at which it stops.", "stop_decay_at", least=0)
    floor: float = setting(1e-12, "It goes no lower.", "min_learning_rate", least=0)
    staircase: bool = setting(False, "It falls only once in each lr_decay_steps.")


@dataclass(frozen=True)
class Coefficients:
    beta1: float = setting(0.9, "Adam: decay of the mean gradient.", least=0, below=1)
    beta2: float = setting(0.999, "Adam: decay of the mean squared gradient.", least=0, below=1)
    epsilon: float = setting(1e-8, "Adam and RMSProp: added to the denominator.", above=0)
    momentum: float = setting(0.0, "Momentum and RMSProp.", least=0, below=1)
    use_nesterov: bool = setting(False, "Momentum.")
    decay: float = setting(0.9, "RMSProp.", least=0, below=1)
    initial_accumulator_value: float = setting(0.1, "Adagrad and Ftrl.", above=0)
    learning_rate_power: float = setting(-0.5, "Ftrl.", most=0)
    l1_regularization_strength: float = setting(0.0, "Ftrl.", least=0)
    l2_regularization_strength: float = setting(0.0, "Ftrl.", least=0)


@dataclass(frozen=True)
class OptimizerConfig:
    name: str = setting(
        "LazyAdam",
        "LazyAdam updates only the embedding rows in the batch; Adam updates all.",
        choices=("LazyAdam", "Adam", "Adagrad", "Ftrl", "Momentum", "RMSProp", "SGD"),
    )
    learning_rate: float = setting(2.5e-3, "Peak learning rate.", above=0)
    weight_decay: float = setting(
        0.1, "Share of each matrix removed per step, times the learning rate.", least=0
    )
    clip_gradients: float = setting(1.0, "Largest global norm of a gradient.", above=0)
    clip_embed_gradients: float | None = setting(
        None, "Then, largest norm of an embedding's rows, before repeats are summed.", above=0
    )
    warmup_steps: int = setting(30, "Steps over which the rate rises from zero.", least=0)
    decay_share: float = setting(
        0.8, "Last share of the run, over which the rate falls to zero.", least=0, most=1
    )
    params: Coefficients = section(Coefficients(), "params.")
    decay: Decay = section(Decay(), "lr_")
