"""The settings of the networks' parts: cells, encoders and the classifier."""

from dataclasses import dataclass

from seq2seq_ctx.config.optimizer import OptimizerConfig
from seq2seq_ctx.config.settings import section, setting
from seq2seq_ctx.errors import ConfigError

RECURRENT_ENCODERS = (
    "BidirectionalRNNEncoder",
    "UnidirectionalRNNEncoder",
    "StackBidirectionalRNNEncoder",
)
ENOUGH_EPOCHS = "By default 2, or up to 100 if that is needed to make 600 steps."


def size(default: int, help: str, key: str | None = None) -> int:
    return setting(default, help, key, least=1, shapes=True)


def kept(default: float, help: str, key: str | None = None) -> float:
    return setting(default, help, key, above=0, most=1)


def kind(help: str, key: str | None, *choices: str) -> str:
    """The first choice is the default."""
    return setting(choices[0], help, key, choices=choices, shapes=True)


@dataclass(frozen=True)
class CellConfig:
    cell: str = kind("The cell.", "rnn_cell.cell_class", "LSTMCell", "GRUCell", "BasicRNNCell")
    num_units: int = size(256, "Its width, in each direction.", "rnn_cell.cell_params.num_units")
    num_layers: int = size(1, "Cells, one above the other.", "rnn_cell.num_layers")
    dropout_input_keep_prob: float = kept(
        0.85, "Share of each one's input kept.", "rnn_cell.dropout_input_keep_prob"
    )
    dropout_output_keep_prob: float = kept(
        0.8, "Share of each one's output kept.", "rnn_cell.dropout_output_keep_prob"
    )
    residual_connections: bool = setting(
        False,
        "With two layers or more, each one's output gains its input.",
        "rnn_cell.residual_connections",
        shapes=True,
    )
    residual_combiner: str = kind("How.", "rnn_cell.residual_combiner", "add", "mean", "concat")
    residual_dense: bool = setting(
        False, "It gains every earlier layer's input too.", "rnn_cell.residual_dense", shapes=True
    )
    init_scale: float | None = setting(
        None, "Kernels start uniform within plus or minus this; by default, Glorot's.", above=0
    )


@dataclass(frozen=True)
class FlatEncoderConfig:
    """Of the two encoders that are not recurrent."""

    key_units: int = size(512, "ConvEncoder: width of the keys' tower.", "attention_cnn.units")
    key_span: int = size(3, "Tokens that each of its layers spans.", "attention_cnn.kernel_size")
    key_layers: int = size(15, "Its layers.", "attention_cnn.layers")
    value_units: int = size(256, "ConvEncoder: width of the values' tower.", "output_cnn.units")
    value_span: int = size(3, "Tokens that each of its layers spans.", "output_cnn.kernel_size")
    value_layers: int = size(5, "Its layers.", "output_cnn.layers")
    embedding_dropout_keep_prob: float = kept(0.8, "ConvEncoder: share of its input kept.")
    pooling_fn: str = kind("PoolingEncoder: how.", None, "average_pooling1d", "max_pooling1d")
    pool_size: int = size(5, "PoolingEncoder: tokens pooled.")
    strides: int = setting(1, "Only 1 leaves a key for each value.", least=1, most=1)
    dropout_keep_prob: float = kept(0.8, "PoolingEncoder: share of its input kept.")
    positions: bool = setting(
        True, "Mark each word with its position.", "position_embeddings.enable", shapes=True
    )
    combiner: str = kind("How.", "position_embeddings.combiner_fn", "multiply", "add")
    num_positions: int = size(
        100, "Positions told apart; later ones share the last.", "position_embeddings.num_positions"
    )


@dataclass(frozen=True)
class ClassifierConfig:
    act_mapping: str = setting(
        "default",
        "How Switchboard's tags become the ten acts.",
        choices=("default", "paper"),
        shapes=True,
    )
    vocab_size: int = size(10_000, "Most words in the classifier's vocabulary.")
    max_seq_len: int = setting(
        25, "Most tokens read; a longer turn loses its middle.", least=2, shapes=True
    )
    embedding_dim: int = size(128, "Width of a word's vector.", "embedding.dim")
    filter_widths: tuple[int, ...] = setting(
        (3, 4, 5, 6, 8), "Tokens that each convolution spans.", least=1, shapes=True
    )
    num_filters: int = size(128, "Filters of each width.")
    hidden_units: int = size(512, "Width of the hidden layer, and so of the context vector.")
    history: int = setting(
        0,
        "Earlier turns read when tagging a conversation; 0 tags each alone.",
        least=0,
        shapes=True,
    )
    dropout_keep_prob: float = setting(0.6, "Share of the hidden layer kept.", above=0, most=1)
    class_balance: float = setting(
        0.025,
        "An act's odds are multiplied by 1 + this / its share. 0 is best for accuracy alone.",
        least=0,
    )
    batch_size: int = setting(128, "Utterances in a batch.", least=1)
    train_epochs: float | None = setting(None, f"Passes over its corpus. {ENOUGH_EPOCHS}", above=0)
    optimizer: OptimizerConfig = section(
        OptimizerConfig(learning_rate=2e-3, decay_share=1.0), "optimizer."
    )

    def __post_init__(self) -> None:
        if not self.filter_widths or len(set(self.filter_widths)) < len(self.filter_widths):
            raise ConfigError(
                f"classifier.filter_widths is {list(self.filter_widths)}, "
                "but must list one or more different widths."
            )


@dataclass(frozen=True)
class RankerConfig:
    enabled: bool = setting(
        False, "Train a ranker, which chooses among the replies found.", shapes=True
    )
    window: int = size(3, "Turns that it reads, the one answered included.")
    hidden_units: int = size(512, "Width of each tower's hidden layer.")
    dropout_keep_prob: float = kept(0.8, "Share of that layer kept.")
    batch_size: int = setting(
        512, "Replies in a batch, each a wrong answer for the others.", least=2
    )
    train_epochs: float | None = setting(
        None, f"Passes over the dialogues. {ENOUGH_EPOCHS}", above=0
    )
    optimizer: OptimizerConfig = section(
        OptimizerConfig(learning_rate=1e-3, decay_share=1.0), "optimizer."
    )


@dataclass(frozen=True)
class FaqConfig:
    fallback: str = setting("I'm sorry, I don't know the answer to that.", "Said when it declines.")
    threshold: float | None = setting(
        None,
        "It declines below this confidence. By default it is set from the data.",
        least=0,
        most=1,
    )


@dataclass(frozen=True)
class TransformerConfig:
    """The sizes of a pretrained network, as its own config.json gives them."""

    vocab_size: int = size(1, "Tokens.")
    hidden_size: int = size(1, "Width of a token's state.")
    intermediate_size: int = size(1, "Width inside each feed-forward layer.")
    num_hidden_layers: int = size(1, "Blocks.")
    num_attention_heads: int = size(1, "Heads.")
    num_key_value_heads: int = size(1, "Keys and values, each shared by a group of heads.")
    max_position_embeddings: int = size(1, "Most tokens read.")
    norm_epsilon: float = setting(1e-5, "Keeps normalisation from dividing by zero.")
    rope_theta: float = setting(10_000.0, "Base of the rotary positions' wavelengths.")
