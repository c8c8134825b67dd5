"""The `seq2seq-ctx` command, which each script in bin/ forwards to."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from seq2seq_ctx import runtime
from seq2seq_ctx.cli import (
    chat,
    evaluate,
    export,
    generate_beam_viz,
    generate_toy_data,
    generate_vocab,
    infer,
    inspect,
    serve,
    tag,
    train,
)
from seq2seq_ctx.config.settings import suggestion
from seq2seq_ctx.errors import UserError

COMMANDS = {
    "train": train,
    "inspect": inspect,
    "chat": chat,
    "infer": infer,
    "tag": tag,
    "export": export,
    "serve": serve,
    "evaluate": evaluate,
    "generate_vocab": generate_vocab,
    "generate_toy_data": generate_toy_data,
    "generate_beam_viz": generate_beam_viz,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    flags = _parse(arguments)
    runtime.keep_freed_memory()
    if flags.command in ("chat", "infer", "tag", "serve"):
        runtime.one_thread_an_op()
    runtime.collect_garbage_seldom()
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    runtime.log_to_stderr()
    try:
        COMMANDS[flags.command].run(flags)
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}", file=sys.stderr)
        return 130
    return 0


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="seq2seq-ctx", description="Dialogue models that know their conversation."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        summary = module.__doc__
        module.add_flags(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    flags, unknown = parser.parse_known_args(arguments)
    if unknown:
        known = [f"--{name}" for name in vars(flags) if name != "command"]
        hint = suggestion(unknown[0].partition("=")[0], known)
        parser.exit(2, f"error: Unknown argument {unknown[0]}. {hint}\n")
    return flags
