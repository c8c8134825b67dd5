"""Dialogue models that know their conversation.

>>> bot = seq2seq_ctx.load("runs/css")
>>> bot.reply(["Hi.", "Hello.", "How are you?"]).text
"""

from seq2seq_ctx.api import curves, export, load, load_config, train

__all__ = ["curves", "export", "load", "load_config", "train"]
