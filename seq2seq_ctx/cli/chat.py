"""Talk to a model."""

import argparse
import sys

from seq2seq_ctx.cli import common


def add_flags(parser: argparse.ArgumentParser) -> None:
    common.add_reply_flags(parser)


def run(flags: argparse.Namespace) -> None:
    bot = common.load_bot(flags)
    bot.reply("", seed=flags.seed)  # a faulty model fails now, and the first reply is quick
    typing = sys.stdin.isatty()
    if typing:
        import readline  # noqa: F401  Gives input() line editing.

        print("/reset starts a new conversation; /quit or Ctrl-D leaves.")
    turns: list[str] = []
    while (line := _next_line("you: " if typing else "")) != "/quit":
        if line == "/reset":
            turns.clear()
            print()
        elif line:
            act = bot.tag([line])[0].act
            print(f"     [{act}]" if typing else f"you: {line}  [{act}]")
            reply = bot.reply([*turns, line], seed=flags.seed)
            print(f"bot: {reply.text}  [{reply.act}]", flush=True)
            turns += [line, reply.text]


def _next_line(prompt: str) -> str:
    try:
        return input(prompt).strip()
    except EOFError:
        return "/quit"
