"""Makes the encoder that a config names."""

from seq2seq_ctx.config.schema import ModelConfig
from seq2seq_ctx.layers.encoder import RecurrentEncoder, ReversedEncoder
from seq2seq_ctx.layers.flat_encoders import ConvEncoder, PoolingEncoder
from seq2seq_ctx.layers.interfaces import Encoder


def choose_encoder(config: ModelConfig, given: Encoder | None = None) -> Encoder:
    """One that is `given` takes the place of `encoder.class`."""
    encoder = given or _named(config)
    return ReversedEncoder(encoder, name="reversed") if config.reverse_source else encoder


def _named(config: ModelConfig) -> Encoder:
    kind, width = config.encoder_class, config.embedding_dim
    if kind == "ConvEncoder":
        return ConvEncoder(width, config.flat_encoder, name="encoder")
    if kind == "PoolingEncoder":
        return PoolingEncoder(config.flat_encoder, name="encoder")
    whole_state = config.bridge == "PassThroughBridge" or (
        config.bridge == "InitialStateBridge" and config.bridge_input == "final_state"
    )
    return RecurrentEncoder(kind, width, config.encoder, whole_state, name="encoder")
