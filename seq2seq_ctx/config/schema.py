"""Every training setting, with its default and its range. Keys follow tf-seq2seq's."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from seq2seq_ctx.config.decoding import Decoding, resolve
from seq2seq_ctx.config.network import (
    ENOUGH_EPOCHS,
    RECURRENT_ENCODERS,
    CellConfig,
    ClassifierConfig,
    FaqConfig,
    FlatEncoderConfig,
    RankerConfig,
    kind,
    size,
)
from seq2seq_ctx.config.optimizer import OptimizerConfig
from seq2seq_ctx.config.settings import section, setting
from seq2seq_ctx.errors import ConfigError

FAQ = "FAQ"
TRANSLATION_MODELS = ("BasicSeq2Seq", "AttentionSeq2Seq")
LABELLED_CORPORA = ("swda", "dailydialog_emotions", "dailydialog_acts", "demo")


@dataclass(frozen=True)
class ModelConfig:
    vocab_size: int = size(31_000, "Most words in the reply vocabulary.")
    subwords: bool = setting(
        False, "Make the reply vocabulary of word pieces; 8,000 is a good vocab_size.", shapes=True
    )
    exact_text: bool = setting(
        False, "Tokens keep every capital, space and mark. It is true with your own dialogues."
    )
    vocab_source: str = setting("", "A file of the sources' tokens, one a line.")
    vocab_target: str = setting("", "The same for the targets.")
    source_delimiter: str | None = setting(
        None,
        "Set from input_pipeline_train. Null is our tokeniser.",
        "source.delimiter",
        shapes=True,
    )
    target_delimiter: str | None = setting(None, "The same.", "target.delimiter", shapes=True)
    embedding_dim: int = size(128, "Width of a word's vector.", "embedding.dim")
    share_embedding: bool = setting(
        True, "Encoder and decoder read one table.", "embedding.share", shapes=True
    )
    embedding_init_scale: float = setting(
        0.8,
        "Word vectors start uniform within plus or minus this.",
        "embedding.init_scale",
        above=0,
    )
    source_max_len: int = setting(
        50, "Most tokens encoded, END included; the oldest are cut.", "source.max_seq_len", least=1
    )
    reverse_source: bool = setting(False, "Encode it backwards.", "source.reverse", shapes=True)
    target_max_len: int = setting(
        50, "Most tokens of a reply trained on, END included.", "target.max_seq_len", least=2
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
    window: int = size(4, "Turns in the window, the one answered included.", "context.window")
    sentence_encoder: str = setting(
        "",
        "A pretrained BERT sentence encoder, by hub name or folder, as a further context encoder.",
        "context.sentence_encoder",
        shapes=True,
    )
    pretrained: str = setting(
        "",
        "A pretrained language model, by hub name or folder, in place of the encoder and decoder.",
        "decoder.pretrained",
        shapes=True,
    )
    adapter_rank: int = size(
        16, "Rank of the change that it learns for each of its matrices.", "decoder.adapter_rank"
    )
    history: int = setting(16, "Turns that it reads.", "decoder.history", least=1, most=100)
    copy_window: int = setting(
        0, "Turns whose words may be copied; 0 is no copying.", "copy.window", least=0, shapes=True
    )
    copy_max_len: int = setting(
        100, "Most tokens of those; the oldest are cut.", "copy.max_seq_len", least=1
    )
    copy_older: int = setting(
        0, "Turns before those that may be copied too.", "copy.older_turns", least=0, most=100
    )
    copy_units: int = size(128, "Width of their keys.", "copy.num_units")
    steering: bool = setting(
        False, "A reply can be asked to have a given act.", "steering.enabled", shapes=True
    )
    steering_share: float = setting(
        0.3, "Share of examples told their reply's act.", "steering.share", above=0, below=1
    )
    encoder_class: str = kind(
        "The encoder.", "encoder.class", *RECURRENT_ENCODERS, "ConvEncoder", "PoolingEncoder"
    )
    encoder: CellConfig = section(CellConfig(dropout_output_keep_prob=1.0), "encoder.params.")
    flat_encoder: FlatEncoderConfig = section(FlatEncoderConfig(), "encoder.params.")
    decoder_class: str = kind("The decoder.", "decoder.class", "AttentionDecoder", "BasicDecoder")
    decoder: CellConfig = section(CellConfig(), "decoder.params.")
    dropout_ramp_epochs: float = setting(
        2.0, "Epochs over which dropout rises from none: unseen text cannot be overfitted.", least=0
    )
    attention: str = kind(
        "How keys are scored.", "attention.class", "AttentionLayerDot", "AttentionLayerBahdanau"
    )
    fuse: bool = setting(
        True,
        "Attend over a dense layer of the encoder's states and any context.",
        "attention.params.fuse",
        shapes=True,
    )
    attention_units: int = size(256, "Width of keys and queries.", "attention.params.num_units")
    scale_attention: bool = setting(
        True,
        "Divide the scores by the root of that width.",
        "attention.params.scale",
        shapes=True,
    )
    bridge: str = kind(
        "The decoder starts from a dense layer over the encoder's end, zeros, or that end itself.",
        "bridge.class",
        "InitialStateBridge",
        "ZeroBridge",
        "PassThroughBridge",
    )
    bridge_input: str = kind(
        "The dense layer reads each direction's last output, or all of its state.",
        "bridge.params.bridge_input",
        "final_output",
        "final_state",
    )
    bridge_activation: str = kind(
        "What follows it.", "bridge.params.activation_fn", "identity", "tanh", "relu", "sigmoid"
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
    ranker: RankerConfig = section(RankerConfig(), "ranker.")
    faq: FaqConfig = section(FaqConfig(), "faq.")
    decoding: Decoding = section(Decoding(), "inference.")

    def __post_init__(self) -> None:
        rising = list(self.cutoffs) == sorted(set(self.cutoffs))
        if not rising or len(self.cutoffs) != len(self.tail_dims):
            raise ConfigError(
                f"softmax.cutoffs is {list(self.cutoffs)}, but must rise and be as long as "
                f"softmax.tail_dims, which is {list(self.tail_dims)}."
            )
        if self.use_context and not (self.fuse and self.decoder_class == "AttentionDecoder"):
            raise ConfigError(
                "context.enabled needs AttentionDecoder and attention.params.fuse, through which "
                "the context reaches the model."
            )
        if self.ranker.enabled and not self.sentence_encoder:
            raise ConfigError(
                "ranker.enabled needs context.sentence_encoder, whose vectors the ranker reads."
            )
        if self.pretrained and (self.copy_window or self.subwords or self.join_window):
            raise ConfigError(
                "decoder.pretrained reads the whole conversation in tokens of its own. Leave out "
                "copy.window, subwords and source.join_window."
            )

    @property
    def verbatim(self) -> bool:
        """Text comes tokenised and is left as it is, as in tf-seq2seq."""
        return self.source_delimiter is not None

    @property
    def copied_turns(self) -> int:
        return self.copy_window + self.copy_older if self.copy_window else 0

    @property
    def attends(self) -> bool:
        """Whether there is one set of attention weights on the prompt, which can be shown."""
        return self.decoder_class == "AttentionDecoder" and not self.pretrained

    def resolve_decoding(self, preset: str, model_params: Mapping[str, Any]) -> Decoding:
        """Lays a preset over the model's own settings, and dotted `inference.*` keys over both.

        The parts of the default decoding that this model was not trained for are left out.
        """
        own, knows_generic = self.decoding, self.blank_prompt_share and not self.pretrained
        if not knows_generic:
            own = replace(own, generic_penalty=0.0)
        if not self.ranker.enabled:
            own = replace(own, ranker_weight=0.0)
        decoding = resolve(own, preset, model_params)
        if decoding.generic_penalty and not knows_generic:
            raise ConfigError(
                f"inference.generic_penalty is {decoding.generic_penalty}, but this model was "
                "never trained with a blank prompt. Leave it out, or train with source.blank_share."
            )
        if decoding.ranker_weight and not self.ranker.enabled:
            raise ConfigError(
                f"inference.ranker_weight is {decoding.ranker_weight}, but this model has no "
                "ranker. Leave it out, or train with ranker.enabled."
            )
        return decoding


@dataclass(frozen=True)
class Config:
    model: str = setting(
        "DialogueSeq2Seq",
        "The act classifier and then the reply model, the classifier alone, approved answers, or "
        "tf-seq2seq's.",
        choices=("DialogueSeq2Seq", "ActClassifier", FAQ, *TRANSLATION_MODELS),
        shapes=True,
    )
    output_dir: str | None = setting(None, "The model folder. Training in it again resumes.")
    dialogue_corpus: str = setting(
        "cornell",
        "What the reply model learns from.",
        choices=("cornell", "chat", "dailydialog", "demo", "own"),
        shapes=True,
    )
    act_corpus: str = setting(
        "swda", "What the classifier learns from.", choices=(*LABELLED_CORPORA, "own"), shapes=True
    )
    dialogues: str | None = setting(
        None, "Your own conversations: a file, folder or glob. Sets dialogue_corpus to own."
    )
    dev_dialogues: str | None = setting(None, "The dev split, in place of a share of those.")
    test_dialogues: str | None = setting(None, "The test split, in the same way.")
    columns: str = setting("", "Which column or field is what, as prompt=Q,reply=A.")
    speak_as: str = setting("", "Learn only the turns of this speaker, or of these.")
    keep_private: bool = setting(False, "Learn even rare email addresses and long numbers.")
    decline: str | None = setting(None, "For an FAQ, a file of questions that it must not answer.")
    small_talk: str | None = setting(
        None, "For an FAQ, a model folder that replies when it declines."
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
    batch_tokens: int = setting(900, "Reply tokens in a batch, which all replicas share.", least=1)
    batch_size: int | None = setting(None, "Replies in a batch, in place of batch_tokens.", least=1)
    train_epochs: float | None = setting(
        None, f"Passes over the dialogues. {ENOUGH_EPOCHS}", above=0
    )
    train_steps: int | None = setting(None, "Steps to train, in place of train_epochs.", least=1)
    train_minutes: float | None = setting(
        None, "Minutes to train, in place of train_epochs. Evaluation is not counted.", above=0
    )
    eval_every_n_steps: int | None = setting(
        None,
        "Steps between dev evaluations. By default 1,000, or a tenth of the run on a small corpus.",
        least=1,
    )
    early_stopping_patience: int = setting(
        4, "Stop after this many evaluations with no new best; 0 never stops early.", least=0
    )
    save_checkpoints_secs: float = setting(60.0, "Seconds between checkpoints.", least=0)
    save_checkpoints_steps: int | None = setting(None, "Steps between them, instead.", least=1)
    tf_random_seed: int = setting(
        0, "Seeds the weights, the order and dropout.", least=0, below=2**31
    )
    strategy: str = setting(
        "auto",
        "Which devices train.",
        choices=("auto", "single", "mirrored", "multi_worker", "tpu"),
    )
    tpu: str | None = setting(None, "With local, auto chooses this machine's TPU.")
    precision: str = setting(
        "auto",
        "Of matrix products; auto suits the device and the model.",
        choices=("auto", "float32", "bfloat16", "float16"),
    )
    xla: bool = setting(False, "Train with fixed shapes under XLA, as JAX always does.")
    accumulation_steps: int = setting(1, "Batches whose gradients make one update.", least=1)
    params: ModelConfig = section(ModelConfig(), "model_params.")
    # The model_params that a file or a flag set. Training fits only the others to a user's data.
    chosen: frozenset[str] = field(default=frozenset(), compare=False)

    # The rest is for tf-seq2seq's models.
    buckets: tuple[int, ...] = setting((), "Source lengths that divide the batches.", least=1)
    keep_checkpoint_max: int = setting(5, "Files of model.ckpt-<step> kept; 0 is all.", least=0)
    schedule: str = setting(
        "continuous_train_and_eval",
        "With train, the dev split is evaluated only at the end.",
        choices=("continuous_train_and_eval", "train_and_evaluate", "local_run", "train"),
    )

    def __post_init__(self) -> None:
        if self.dialogue_corpus != "own" and (
            self.speak_as or self.dev_dialogues or self.test_dialogues
        ):
            raise ConfigError(
                "--speak_as, --dev_dialogues and --test_dialogues go with --dialogues."
            )
        if self.model != FAQ and (
            self.decline or self.small_talk or self.params.faq != FaqConfig()
        ):
            raise ConfigError("--decline, --small_talk and faq.* go with example_configs/faq.yml.")
        if self.tpu not in (None, "local"):
            raise ConfigError(
                f"tpu is {self.tpu!r}, but only this machine's own TPU can be used. Run the "
                "command on that TPU VM, with --strategy tpu."
            )

    @property
    def wants_tpu(self) -> bool:
        return self.strategy == "tpu" or (self.strategy == "auto" and self.tpu is not None)
