"""Every training setting, with its default and its range. Keys follow tf-seq2seq's."""

from dataclasses import dataclass

from seq2seq_ctx.config.decoding import Decoding
from seq2seq_ctx.config.settings import section, setting
from seq2seq_ctx.errors import ConfigError

LABELLED_CORPORA = ("swda", "dailydialog_emotions", "dailydialog_acts", "demo")
_ENOUGH = "By default 2, or up to 100 if that is needed to make 600 steps."


def _size(default: int, help: str, key: str | None = None) -> int:
    return setting(default, help, key, least=1, shapes=True)


@dataclass(frozen=True)
class OptimizerConfig:
    name: str = setting(
        "LazyAdam",
        "LazyAdam updates only the embedding rows in the batch; Adam updates all.",
        choices=("LazyAdam", "Adam"),
    )
    learning_rate: float = setting(2.5e-3, "Peak learning rate.", above=0)
    beta2: float = setting(
        0.999, "Decay of the mean squared gradient.", "params.beta2", least=0, below=1
    )
    epsilon: float = setting(1e-8, "Added to Adam's denominator.", "params.epsilon", above=0)
    weight_decay: float = setting(
        0.1, "Share of each matrix removed per step, times the learning rate.", least=0
    )
    clip_gradients: float = setting(1.0, "Largest global norm of a gradient.", above=0)
    warmup_steps: int = setting(30, "Steps over which the rate rises from zero.", least=0)
    decay_share: float = setting(
        0.8, "Last share of the run, over which the rate falls to zero.", least=0, most=1
    )


@dataclass(frozen=True)
class ClassifierConfig:
    act_mapping: str = setting(
        "default",
        "How Switchboard's tags become the ten acts.",
        choices=("default", "paper"),
        shapes=True,
    )
    vocab_size: int = _size(10_000, "Most words in the classifier's vocabulary.")
    max_seq_len: int = setting(
        25, "Most tokens read; a longer turn loses its middle.", least=2, shapes=True
    )
    embedding_dim: int = _size(128, "Width of a word's vector.", "embedding.dim")
    filter_widths: tuple[int, ...] = setting(
        (3, 4, 5, 6, 8), "Tokens that each convolution spans.", least=1, shapes=True
    )
    num_filters: int = _size(128, "Filters of each width.")
    hidden_units: int = _size(512, "Width of the hidden layer, and so of the context vector.")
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
    train_epochs: float | None = setting(None, f"Passes over its corpus. {_ENOUGH}", above=0)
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
class CellConfig:
    num_units: int = _size(256, "Width of the LSTM, in each direction.", "cell_params.num_units")
    dropout_input_keep_prob: float = setting(0.85, "Share of its input kept.", above=0, most=1)
    dropout_output_keep_prob: float = setting(0.8, "Share of its output kept.", above=0, most=1)


@dataclass(frozen=True)
class ModelConfig:
    vocab_size: int = _size(31_000, "Most words in the reply vocabulary.")
    subwords: bool = setting(
        False, "Make the reply vocabulary of word pieces; 8,000 is a good vocab_size.", shapes=True
    )
    embedding_dim: int = _size(128, "Width of the shared word vectors.", "embedding.dim")
    embedding_init_scale: float = setting(
        0.8,
        "Word vectors start uniform within plus or minus this.",
        "embedding.init_scale",
        above=0,
    )
    source_max_len: int = _size(
        50, "Most tokens encoded, END included; the oldest are cut.", "source.max_seq_len"
    )
    target_max_len: int = setting(
        50, "Most tokens of a reply trained on, END included.", "target.max_seq_len", least=1
    )
    join_window: bool = setting(
        False, "Encode the window's turns joined (Baseline 2).", "source.join_window", shapes=True
    )
    blank_prompt_share: float = setting(
        0.02,
        "Share of examples trained with no prompt, which teaches what a generic reply is.",
        "source.blank_share",
        least=0,
        below=1,
    )
    use_context: bool = setting(
        True, "Join the act context to every encoder state.", "context.enabled", shapes=True
    )
    window: int = _size(4, "Turns in the window, the one answered included.", "context.window")
    copy_window: int = setting(
        0, "Turns whose words may be copied; 0 is no copying.", "copy.window", least=0, shapes=True
    )
    copy_max_len: int = _size(100, "Most tokens of those; the oldest are cut.", "copy.max_seq_len")
    copy_units: int = _size(128, "Width of their keys.", "copy.num_units")
    steering: bool = setting(
        False, "A reply can be asked to have a given act.", "steering.enabled", shapes=True
    )
    steering_share: float = setting(
        0.3, "Share of examples told their reply's act.", "steering.share", above=0, below=1
    )
    encoder: CellConfig = section(
        CellConfig(dropout_output_keep_prob=1.0), "encoder.params.rnn_cell."
    )
    decoder: CellConfig = section(CellConfig(), "decoder.params.rnn_cell.")
    dropout_ramp_epochs: float = setting(
        2.0, "Epochs over which dropout rises from none: unseen text cannot be overfitted.", least=0
    )
    attention_units: int = _size(256, "Width of keys and queries.", "attention.params.num_units")
    scale_attention: bool = setting(
        True,
        "Divide the scores by the root of that width.",
        "attention.params.scale",
        shapes=True,
    )
    bridge: str = setting(
        "InitialStateBridge",
        "The decoder starts from a dense layer over the encoder's final state, or from zeros.",
        "bridge.class",
        choices=("InitialStateBridge", "ZeroBridge"),
        shapes=True,
    )
    softmax: str = setting(
        "adaptive", "The output layer.", "softmax.type", choices=("adaptive", "full"), shapes=True
    )
    cutoffs: tuple[int, ...] = setting(
        (2000, 8000), "First id of each adaptive tail.", "softmax.cutoffs", least=4, shapes=True
    )
    tail_dims: tuple[int, ...] = setting(
        (128, 64), "Width of each adaptive tail.", "softmax.tail_dims", least=1, shapes=True
    )
    optimizer: OptimizerConfig = section(OptimizerConfig(), "optimizer.")
    classifier: ClassifierConfig = section(ClassifierConfig(), "classifier.")
    decoding: Decoding = section(Decoding(), "inference.")

    def __post_init__(self) -> None:
        rising = list(self.cutoffs) == sorted(set(self.cutoffs))
        if not rising or len(self.cutoffs) != len(self.tail_dims):
            raise ConfigError(
                f"softmax.cutoffs is {list(self.cutoffs)}, but must rise and be as long as "
                f"softmax.tail_dims, which is {list(self.tail_dims)}."
            )


@dataclass(frozen=True)
class Config:
    model: str = setting(
        "DialogueSeq2Seq",
        "What to train: the act classifier and then the reply model, or the classifier alone.",
        choices=("DialogueSeq2Seq", "ActClassifier"),
        shapes=True,
    )
    output_dir: str | None = setting(None, "The model folder. Training in it again resumes.")
    dialogue_corpus: str = setting(
        "cornell",
        "What the reply model learns from.",
        choices=("cornell", "dailydialog", "demo", "own"),
        shapes=True,
    )
    act_corpus: str = setting(
        "swda", "What the classifier learns from.", choices=(*LABELLED_CORPORA, "own"), shapes=True
    )
    dialogues: str | None = setting(
        None, "Your own conversations: a file, folder or glob. Sets dialogue_corpus to own."
    )
    labels: str | None = setting(None, "Your own table of text and label. Sets act_corpus to own.")
    encoding: str = setting("utf-8", "The encoding of your own files.")
    init_from: str | None = setting(None, "A model folder to fine-tune.")
    extra_contexts: tuple[str, ...] = setting(
        (),
        "Further context encoders: each a value of act_corpus, a labelled table or a model folder.",
    )
    data_dir: str | None = setting(
        None, "Where prepared corpora are kept; by default TFDS_DATA_DIR or ~/tensorflow_datasets."
    )
    manual_dir: str | None = setting(None, "A folder with the corpus archives, packed or unpacked.")
    context_model: str | None = setting(None, "A model folder whose act classifier is reused.")
    batch_tokens: int = setting(900, "Reply tokens in a batch, on each replica.", least=1)
    batch_size: int | None = setting(None, "Replies in a batch, in place of batch_tokens.", least=1)
    train_epochs: float | None = setting(None, f"Passes over the dialogues. {_ENOUGH}", above=0)
    train_steps: int | None = setting(None, "Steps to train, in place of train_epochs.", least=1)
    train_minutes: float | None = setting(
        None, "Minutes to train, in place of train_epochs. Evaluation is not counted.", above=0
    )
    eval_every_n_steps: int = setting(1000, "Steps between dev evaluations.", least=1)
    early_stopping_patience: int = setting(
        4, "Stop after this many evaluations with no new best; 0 never stops early.", least=0
    )
    save_checkpoints_secs: float = setting(60.0, "Seconds between checkpoints.", least=0)
    tf_random_seed: int = setting(
        0, "Seeds the weights, the order and dropout.", least=0, below=2**31
    )
    params: ModelConfig = section(ModelConfig(), "model_params.")
