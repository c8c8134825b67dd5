"""The Keras models. Start with css.py, which is the paper.

Importing this package lets `keras.saving.load_model` find their classes.
"""

from seq2seq_ctx.models.answers import AnswerIndex
from seq2seq_ctx.models.chat import ChatModel
from seq2seq_ctx.models.conversation import ConversationClassifier
from seq2seq_ctx.models.css import CSS, ActClassifier
from seq2seq_ctx.models.css_plus import CSSPlus
from seq2seq_ctx.models.ranker import Ranker

__all__ = [
    "CSS",
    "ActClassifier",
    "AnswerIndex",
    "CSSPlus",
    "ChatModel",
    "ConversationClassifier",
    "Ranker",
]
