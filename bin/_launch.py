"""Runs a command from this checkout, in its .venv unless another environment is active."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def launch(command: str) -> None:
    python = ROOT / ".venv" / "bin" / "python"
    if sys.prefix == sys.base_prefix and python.exists():
        os.execv(python, [python, *sys.orig_argv[1:]])
    sys.path.insert(0, str(ROOT))
    from seq2seq_ctx.cli.main import main

    sys.exit(main([command, *sys.argv[1:]]))
