"""Dialogue models that know their conversation.

>>> bot = seq2seq_ctx.load("runs/css")
>>> bot.reply(["Hi.", "Hello.", "How are you?"]).text
"""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from seq2seq_ctx import runtime

if TYPE_CHECKING:
    from seq2seq_ctx.inference.bot import Bot


def load(
    path: str | os.PathLike[str],
    decoding: str = "default",
    model_params: Mapping[str, Any] | None = None,
) -> "Bot":
    """Opens a model folder or an export.

    `decoding` is what `reply` uses when given none, and `model_params` may set `inference.*` keys.
    """
    runtime.import_tensorflow()
    from seq2seq_ctx.inference import loading

    return loading.load(path, decoding, model_params or {})
