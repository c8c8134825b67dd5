"""Talk to a model."""

import argparse
import sys

from seq2seq_ctx.cli import common

_TAGGED_TURNS = 16


def add_flags(parser: argparse.ArgumentParser) -> None:
    common.add_reply_flags(parser)


def run(flags: argparse.Namespace) -> None:
    bot = common.load_bot(flags)
    # A faulty model fails now, and the first reply is quick.
    bot.reply("", seed=flags.seed, act=flags.act)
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
            heard = [*turns[-_TAGGED_TURNS:], line]
            act = f"  [{bot.tag_conversation(heard)[-1].act}]" if bot.acts else ""
            if act or not typing:
                print(f"   {act}" if typing else f"you: {line}{act}")
            reply = bot.reply([*turns, line], seed=flags.seed, act=flags.act)
            note = reply.act if reply.answered else "not answered"
            print(f"bot: {reply.text}" + (f"  [{note}]" if note else ""), flush=True)
            turns += [line, reply.text]


def _next_line(prompt: str) -> str:
    try:
        return input(prompt).strip()
    except EOFError:
        return "/quit"
