"""How replies are searched for: the settings, and the named ways of decoding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from seq2seq_ctx.config.settings import as_dict, setting, suggestion, updated
from seq2seq_ctx.errors import ConfigError


@dataclass(frozen=True)
class Decoding:
    beam_width: int = setting(
        8, "Replies kept, or sampled; 0 or 1 is greedy.", "beam_search.beam_width", least=0
    )
    length_penalty: float = setting(
        0.0,
        "w in score / ((5 + tokens) / 6) ^ w; higher favours long replies.",
        "beam_search.length_penalty_weight",
        least=0,
    )
    chosen_beam: int = setting(1, "Rank of the reply given.", "beam_search.chosen_beam", least=1)
    top_k: int = setting(
        20, "Sample each token from this many best; 0 is beam search.", "sampling.top_k", least=0
    )
    top_p: float = setting(
        1.0,
        "Of those, keep the fewest that hold this probability.",
        "sampling.top_p",
        above=0,
        most=1,
    )
    temperature: float = setting(0.7, "Below 1 is more careful.", "sampling.temperature", above=0)
    awaited: float = setting(
        1.0,
        "Once this share of the samples have ended, the rest are dropped.",
        "sampling.awaited",
        above=0,
        most=1,
    )
    min_length: int = setting(1, "Fewest tokens in a reply, END not counted.", least=0)
    max_length: int = setting(40, "Most tokens in a reply, END not counted.", least=1)
    block_ngrams: int = setting(
        4, "No run of this many tokens occurs twice in a reply; 0 is off.", least=0
    )
    generic_penalty: float = setting(
        0.8,
        "Reranks by subtracting this much of a reply's log-probability with no prompt.",
        least=0,
    )
    ranker_weight: float = setting(
        1.5, "Reranks by adding this much of the ranker's score, if the model has one.", least=0
    )
    said_before_penalty: float = setting(
        20.0, "Reranks by charging a reply that repeats a turn, or a question of its own.", least=0
    )
    allow_unknown: bool = setting(False, "The unknown-word token may be written.")
    block_profanity: bool = setting(True, "Never write a slur or strong profanity.")
    blocked_words: tuple[str, ...] = setting((), "Further words or phrases never to write.")

    def __post_init__(self) -> None:
        if self.chosen_beam > self.width:
            raise ConfigError(
                f"inference.beam_search.chosen_beam is {self.chosen_beam}, but only {self.width} "
                f"beams are kept. Choose 1 to {self.width}, or raise "
                "inference.beam_search.beam_width."
            )
        if self.min_length > self.max_length:
            raise ConfigError(
                f"inference.min_length is {self.min_length}, which is above "
                f"inference.max_length, {self.max_length}."
            )

    @property
    def width(self) -> int:
        return max(1, self.beam_width)

    @property
    def reranks(self) -> bool:
        return bool(self.generic_penalty or self.ranker_weight or self.said_before_penalty)


LIKELIHOOD_ALONE = {
    "beam_search.beam_width": 1,
    "beam_search.length_penalty_weight": 0,
    "beam_search.chosen_beam": 1,
    "sampling.top_k": 0,
    "sampling.top_p": 1,
    "sampling.temperature": 1,
    "sampling.awaited": 1,
    "min_length": 1,
    "max_length": 50,
    "block_ngrams": 0,
    "generic_penalty": 0,
    "ranker_weight": 0,
    "said_before_penalty": 0,
}

PRESETS: Mapping[str, Mapping[str, Any]] = {
    "default": {},
    "greedy": LIKELIHOOD_ALONE,
    "paper_beam": LIKELIHOOD_ALONE | {"beam_search.beam_width": 3, "beam_search.chosen_beam": 3},
    "sample": LIKELIHOOD_ALONE
    | {"sampling.top_k": 40, "sampling.top_p": 0.9, "sampling.temperature": 0.8, "block_ngrams": 3},
}

# Search takes memory, or time to trace, in proportion to each of these.
_MOST = {
    "beam_search.beam_width": 1024,
    "sampling.top_k": 100_000,
    "max_length": 10_000,
    "block_ngrams": 100,
}


def check_preset(name: str) -> str:
    if name not in PRESETS:
        raise ConfigError(f"There is no decoding called {name!r}. {suggestion(str(name), PRESETS)}")
    return name


def reply_signature(decoding: str, steered: bool) -> str:
    """The name of the function, live or exported, that replies in this way."""
    if decoding == "default":
        return "steer" if steered else "nbest"
    return f"steer_{decoding}" if steered else decoding


def resolve(base: Decoding, name: str, model_params: Mapping[str, Any]) -> Decoding:
    """Lays a preset over a model's own settings, and dotted `inference.*` keys over both."""
    for key in model_params:
        if not key.startswith("inference."):
            raise ConfigError(f"{key} cannot be set on a trained model; only inference.* keys can.")
    preset = {f"inference.{key}": value for key, value in PRESETS[check_preset(name)].items()}
    decoding = updated(base, preset | dict(model_params), prefix="inference.")
    for key, value in as_dict(decoding).items():
        if key in _MOST and value > _MOST[key]:
            raise ConfigError(f"inference.{key} is {value}, but must be at most {_MOST[key]:,}.")
    return decoding
