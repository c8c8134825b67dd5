"""What every format's reader yields, and what it is told. assembler.py does the rest."""

from typing import Literal, NamedTuple

LOG = ""  # the conversation of a message in a chat that has no ids, and is cut at long gaps


class Message(NamedTuple):
    place: str  # the file and line, for errors and reports
    # A number stands for a run of messages that lie together. Those with a name may lie anywhere.
    conversation: int | str
    text: str
    speaker: str = ""
    position: float | None = None
    time: str | float = ""  # as it is written, or in seconds
    until: float | None = None  # a message after this time starts a conversation
    id: str = ""
    reply_to: str | None = None  # is empty where the file says that it replies to nothing
    family: str = ""  # the file's own id of the conversation
    notice: str = ""  # why this is nobody's speech, if it is not
    learn: bool | None = None  # whether it is on the bot's side, if the file says
    weightless: bool = False  # the file says not to learn it, whatever its side
    answer: bool = False  # the file gives it as the reply to a prompt
    label: str = ""


class ReadOptions(NamedTuple):
    encoding: str = "utf-8"
    columns: str = ""  # as "prompt=Q,reply=A"
    speak_as: str = ""
    # To tag or to label, each message stays a turn. Only to train, a table's rows may be one chat.
    purpose: Literal["train", "reply", "tag", "label"] = "train"
